package render

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestRevocation(t *testing.T) {
	role := func(verbs string) string {
		return "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, " +
			"rules: [{apiGroups: [''], resources: [pods], verbs: [" + verbs + "]}]}"
	}
	roles := func(verbs string) string { return "manifests: [" + role(verbs) + "]" }
	override := func(patch string) string {
		return ", overrides: [{target: {kind: Role, name: r}, patch: " + patch + "}]"
	}
	overridden := func(verbs string) string {
		return roles("get, list") + override("{rules: [{apiGroups: [''], resources: [pods], verbs: ["+verbs+"]}]}")
	}
	setRules := func(rules string) string {
		return roles("get, list") + ", overrides: [{target: {kind: Role, name: r}, set: {/rules: [" + rules + "]}}]"
	}
	set := func(verbs string) string {
		return setRules("{apiGroups: [''], resources: [pods], verbs: [" + verbs + "]}")
	}
	const binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: r}}"
	subjects := func(users, more string) string {
		return "manifests: [" + binding + "], overrides: [{target: {kind: RoleBinding, name: b}, set: {/subjects: [" + users + "]}" + more + "}]"
	}
	const ann, bob, eve = "{kind: User, name: ann},", "{kind: User, name: bob},", "{kind: User, name: eve},"
	const byIndex = ", remove: [/subjects/1]"
	const omitRole = "{target: {kind: Role, name: r}, placement: {regions: [eu]}, omit: true}"
	const omit = ", overrides: [" + omitRole + "]"
	const config = "manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]"
	revision := func(spec string) *Revision {
		var fields map[string]any
		if err := yaml.Unmarshal([]byte("{"+spec+"}"), &fields); err != nil {
			t.Fatal(err)
		}
		return encodeRevision(string(model.WorkloadRef("team-a", "web")), fields)
	}
	profiles := map[string]*Profile{}
	for name, spec := range map[string]string{"access": roles("get"), "mixed": roles("get") + ", labels: {a: b}"} {
		var profile v1alpha1.NamespaceProfile
		if err := yaml.Unmarshal([]byte("{"+spec+"}"), &profile.Spec); err != nil {
			t.Fatal(err)
		}
		profiles[name] = NewProfile(&profile, nil)
	}

	for name, test := range map[string]struct {
		from, to string
		// other is another revision in use. want is what the change makes of it, or "staged" if it is no revocation.
		other, want string
	}{
		"a verb":                     {roles("get, list"), roles("get"), roles("get, list") + ", labels: {a: b}", roles("get") + ", labels: {a: b}"},
		"a verb under a wildcard":    {roles("get, list"), roles("get"), roles("'*'"), roles("get")},
		"other verbs stay":           {roles("get, list"), roles("get"), roles("list, delete"), roles("delete")},
		"an unrelated rule is whole": {roles("get, list"), roles("get"), roles("create, delete"), roles("create, delete")},
		"nothing is granted":         {roles("get, list, watch"), roles("get, watch"), roles("get, list"), roles("get")},
		"a Role and its override":    {overridden("get"), "", overridden("list") + ", labels: {a: b}", "labels: {a: b}"},
		"a verb in an override":      {overridden("get, delete"), overridden("get"), overridden("get, delete"), overridden("get")},
		"a profile that only binds":  {"profiles: [mixed, access]", "profiles: [mixed]", "profiles: [access]", ""},

		"a verb in a set":              {set("get, list"), set("get"), set("list, delete"), set("delete")},
		"a set narrows a patch":        {set("get, list"), set("get"), overridden("list, delete"), overridden("delete")},
		"the last rule of a set":       {set("get, list"), set("get"), set("list"), setRules("")},
		"the last rule of a patch":     {set("get, list"), set("get"), overridden("list"), roles("get, list") + override("{rules: []}")},
		"a subject in a set":           {subjects(ann+bob, ""), subjects(bob, ""), subjects(ann+eve, ""), subjects(eve, "")},
		"no index shifts":              {subjects(ann+bob, ""), subjects(bob, ""), subjects(ann+eve+bob, byIndex), subjects(ann+eve+bob, byIndex)},
		"an omitted Role":              {roles("get"), roles("get") + omit, roles("list"), roles("list") + omit},
		"an omitted Role of a profile": {"profiles: [mixed]", "profiles: [mixed]" + omit, "profiles: [access]", "profiles: [access]" + omit},
		"no omit without its target":   {roles("get"), roles("get") + omit, config, config},
		"no binding without its Role": {
			roles("get"), roles("get") + omit, "manifests: [" + role("get") + "," + binding + "]",
			"manifests: [" + role("get") + "," + binding + "], overrides: [" + omitRole +
				", {target: {kind: RoleBinding.rbac.authorization.k8s.io, name: b}, placement: {regions: [eu]}, omit: true}]",
		},

		"a grant in a set":                {from: subjects(ann, ""), to: subjects(ann+bob, ""), want: "staged"},
		"an omit that ends":               {from: roles("get") + omit, to: roles("get"), want: "staged"},
		"another omitted kind":            {from: config, to: config + ", overrides: [{target: {kind: ConfigMap, name: c}, omit: true}]", want: "staged"},
		"a grant":                         {from: roles("get"), to: roles("get, list"), want: "staged"},
		"with another change":             {from: roles("get, list"), to: roles("get") + ", labels: {a: b}", want: "staged"},
		"another kind":                    {from: config, to: "", want: "staged"},
		"a profile that does more":        {from: "profiles: [mixed]", to: "", want: "staged"},
		"an override that stops limiting": {from: overridden("get"), to: roles("get, list") + override("{}"), want: "staged"},
	} {
		t.Run(name, func(t *testing.T) {
			r, found := FindRevocation(revision(test.from), revision(test.to), func(name string) *Profile { return profiles[name] })
			expect.Equal(t, "is a revocation", test.want != "staged", found)
			if found {
				expect.Equal(t, "the other revision", revision(test.want).spec.Value(), r.Apply(revision(test.other)).spec.Value())
			}
		})
	}
}
