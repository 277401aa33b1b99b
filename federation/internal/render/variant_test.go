package render

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

const inProduction = "placement: {clusterSelector: {matchLabels: {env: prod}}}"

func withValue(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}", name, value)
}

// describeVariant returns the Namespace's labels, each ConfigMap's value and the copies, or the error.
func describeVariant(c *Contents, member model.Member) string {
	rendered, err := c.Render(c.Variant(member, nil))
	if err != nil {
		return fmt.Sprintf("%t: %v", IsMemberError(err), err)
	}
	words := []string{fmt.Sprint(rendered.Objects[0].Labels)}
	for _, o := range rendered.Objects[1:] {
		words = append(words, fmt.Sprint(o.Name, "=", o.Content["data"].(fields)["value"]))
	}
	for _, copied := range rendered.Copies {
		words = append(words, copied.OriginNamespace+"/"+copied.Name)
	}
	return strings.Join(words, " ")
}

func TestMembersThatDiffer(t *testing.T) {
	for name, test := range map[string]struct {
		specs      []string
		inEU, inUS string
	}{
		"a profile's placement": {
			[]string{"{" + inProduction + ", labels: {a: b}, copies: [{kind: Secret, name: s}], manifests: [" + withValue("a", "1") + "]}", "{}"},
			"map[a:b] a=1 team-a/s", "map[]",
		},
		"it hides an earlier object only where it applies": {
			[]string{"manifests: [" + withValue("a", "1") + "]", "{" + inProduction + ", manifests: [" + withValue("a", "2") + "]}", "{}"},
			"map[] a=2", "map[] a=1",
		},
		"it limits the profile's overrides": {
			[]string{
				"{" + inProduction + ", overrides: [{target: {kind: ConfigMap, name: a}, set: {/data/value: '2'}}]}",
				"manifests: [" + withValue("a", "1") + "]",
			},
			"map[] a=2", "map[] a=1",
		},
		"an override of an object that a member lacks": {
			[]string{
				"{" + inProduction + ", manifests: [" + withValue("a", "1") + "]}",
				"overrides: [{target: {kind: ConfigMap, name: a}, set: {/data/value: '2'}}]",
			},
			"map[] a=2", "map[]",
		},
		"omit": {
			[]string{"{copies: [{kind: Secret, name: s}], manifests: [" + withValue("a", "1") + "], overrides: [" +
				"{" + inProduction + ", omit: true, target: {kind: ConfigMap, name: a}}," +
				"{" + inProduction + ", omit: true, target: {kind: Secret, name: s}}," +
				"{target: {kind: ConfigMap, name: a}, set: {/data/value: '2'}}]}"},
			"map[]", "map[] a=2 team-a/s",
		},
		"variables are for one layer": {
			[]string{
				"{variables: true, labels: {r: '${cluster.region}'}, manifests: [" + withValue("a", "${namespace.name}-${namespace.labels.r}") + "]}",
				"manifests: [" + withValue("b", "${cluster.name}") + "]",
			},
			"map[r:eu] a=team-a-eu b=${cluster.name}", "map[r:us] a=team-a-us b=${cluster.name}",
		},
		"an override doesn't expand its target again": {
			[]string{"{variables: true, manifests: [" + withValue("a", "$${cluster.name}") + "], overrides: [" +
				"{target: {kind: ConfigMap, name: a}, set: {/data/other: '${cluster.name}'}}, {patch: {metadata: {labels: {a: '${cluster.name}'}}}}]}"},
			"map[a:eu-1] a=${cluster.name}", "map[a:us-1] a=${cluster.name}",
		},
		"a missing label": {
			[]string{"{variables: true, manifests: [" + withValue("a", "${cluster.labels.env}") + "]}"},
			"map[] a=prod",
			"true: spec.manifests[0] (ConfigMap/a): ${cluster.labels.env} has no value, because the Cluster has no label env; " +
				"set that, or give a default as in ${cluster.labels.env:-VALUE}",
		},
		"a label that only other members need": {
			[]string{"{variables: true, " + inProduction + ", manifests: [" + withValue("a", "${cluster.labels.env}") + "]}", "{}"},
			"map[] a=prod", "map[]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			contents := mustCompose(t, test.specs...)
			expect.Equal(t, "in eu", test.inEU, describeVariant(contents, eu))
			expect.Equal(t, "in us", test.inUS, describeVariant(contents, us))
		})
	}
}

func TestMembersWithEqualValuesShareABundle(t *testing.T) {
	n := mustNamespace(t, newSource(t, "{variables: true, manifests: ["+withValue("a", "${cluster.region}")+","+withValue("b", "")+"]}"))
	other := model.Member{Name: "eu-2", Region: "eu", Labels: entries{"unused": "label"}}
	inEU, inUS := mustBundle(t, n, eu, false), mustBundle(t, n, us, false)
	expect.Equal(t, "the bundle is shared", true, inEU == mustBundle(t, n, other, false))
	expect.Equal(t, "the digest without variables", inEU.Objects[2].MetadataDigest, inUS.Objects[2].MetadataDigest)
	expect.Equal(t, "the values", entries{"${cluster.region}": "us"}, n.Values(us, false))
}

func TestVariablesDoNotReadTheHostsNamespace(t *testing.T) {
	source := newSource(t, `{profiles: [base], variables: true, labels: {tier: gold, team: mine}, annotations: {a: "${cluster.name}"}}`)
	source.OwnerReferences = GeneratedMeta(&corev1.Namespace{ObjectMeta: source.ObjectMeta}).OwnerReferences
	profile := newProfile(t, "base",
		"{variables: true, labels: {team: set}, manifests: ["+withValue("a", "${namespace.labels.tier:-none} ${namespace.labels.team}")+"]}")
	n, specErr := NewNamespace(source, []*Profile{NewProfile(profile, kinds)}, testConfig())
	expect.Equal(t, "error", nil, specErr)
	expect.Equal(t, "the objects", "map[team:set tier:gold] a=none set", describeVariant(n.Contents, eu))
	b := mustBundle(t, n, eu, false)
	expect.Equal(t, "the labels for workloads", entries{"team": "set"}, b.NamespaceLabels)
	expect.Equal(t, "the tenant's annotation", "${cluster.name}", b.Objects[0].Annotations["a"])
}

func TestTheHostsNamespaceHidesNoLabelFromVariables(t *testing.T) {
	profile := newProfile(t, "base", "{labels: {empty: ''}, overrides: [{patch: {metadata: {labels: {tier: small}}}}]}")
	for _, fromHost := range []string{"{}", "{tier: large}", "{tier: small}", "{other: a}"} {
		source := newSource(t, "{profiles: [base], labels: "+fromHost+"}")
		source.OwnerReferences = GeneratedMeta(&corev1.Namespace{ObjectMeta: source.ObjectMeta}).OwnerReferences
		n, specErr := NewNamespace(source, []*Profile{NewProfile(profile, kinds)}, testConfig())
		expect.Equal(t, "error", nil, specErr)
		expect.Equal(t, fromHost, entries{"empty": "", "tier": "small"}, mustBundle(t, n, eu, false).NamespaceLabels)
	}
}

func TestValuesThatExceedASizeAffectOneMember(t *testing.T) {
	large := model.Member{Name: "large", Annotations: entries{"a": strings.Repeat("a", manifest.MaxValueBytes)}}
	repeated := func(times int) string { return strings.Repeat("${cluster.annotations.a:-}", times) }
	override := "overrides: [{target: {kind: ConfigMap, name: a}, set: {/data/more: " + strings.Repeat("b", 20<<10) + "}}]"
	for name, spec := range map[string]string{
		"the Namespace's annotations": "annotations: {a: '" + repeated(9) + "'}",
		"together with an override":   "manifests: [" + withValue("a", repeated(15)) + "], " + override,
	} {
		c := mustCompose(t, "{variables: true, "+spec+"}")
		objectsIn(t, c, eu)
		_, err := c.Render(c.Variant(large, nil))
		expect.Equal(t, fmt.Sprint(name, ": ", err), true, IsMemberError(err))
	}
}

func TestLimitsOfVariables(t *testing.T) {
	var many []string
	for i := range manifest.MaxVariables + 1 {
		many = append(many, fmt.Sprintf("${cluster.labels.k%d}", i))
	}
	for want, spec := range map[string]string{
		"with its profiles, the namespace has 101 different variables, and may have 100": "manifests: [" +
			withValue("a", strings.Join(many, "")) + "]",
		"spec (Namespace/team-a): the labels and annotations of the Namespace can't use ${namespace.labels.KEY}": "labels: " +
			"{a: '${namespace.labels.a}'}",
	} {
		expect.Error(t, want, func() error {
			_, err := Compose("team-a", layersOf(t, "{variables: true, "+spec+"}")...)
			return err
		})
	}
}
