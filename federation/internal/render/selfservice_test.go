package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

// lookUpProfile finds every profile but "missing". Those whose names start with "guard" are not self-service.
func lookUpProfile(name string) *v1alpha1.NamespaceProfile {
	profile := &v1alpha1.NamespaceProfile{ObjectMeta: meta{Name: name}}
	switch {
	case name == "missing":
		return nil
	case strings.HasPrefix(name, "guard"):
		profile.Spec.Labels = entries{enforce: "restricted"}
		return profile
	case name == "broken":
		profile.Spec.Labels = entries{"atoll.dev/reserved": ""}
	}
	profile.Spec.SelfService = true
	return profile
}

func requested(list string) func(*meta) {
	return func(m *meta) { m.Annotations = entries{v1alpha1.AnnotationRequestedProfiles: list} }
}

// describeProfiles lists a source's profiles, with a star after each that its Namespace requested.
func describeProfiles(source *v1alpha1.FederatedNamespace) string {
	names, _ := recordedRequests(source)
	var words []string
	for _, name := range source.Spec.Profiles {
		if len(without([]string{name}, names)) == 0 {
			name += "*"
		}
		words = append(words, name)
	}
	return strings.Join(words, " ")
}

// withProfiles is the inverse of describeProfiles.
func withProfiles(description string) *v1alpha1.FederatedNamespace {
	var all, starred []string
	for word := range strings.FieldsSeq(description) {
		name, hasStar := strings.CutSuffix(word, "*")
		all = append(all, name)
		if hasStar {
			starred = append(starred, name)
		}
	}
	return owned(spec{Profiles: all}, requested(strings.Join(starred, ",")))
}

func TestTheAnnotationControlsOnlySelfServiceProfiles(t *testing.T) {
	var sixteen []string
	for i := range maxProfiles {
		sixteen = append(sixteen, fmt.Sprint("p", i))
	}
	for _, test := range []struct {
		name, annotation string
		unlabelled       bool
		source           *v1alpha1.FederatedNamespace
		want, wantErr    string
	}{
		{name: "a new source", annotation: "a", want: "a*"},
		{
			name: "others are refused", annotation: "guard,a,missing", source: withProfiles(""),
			want: "a*", wantErr: "can't add guard, missing,",
		},
		{name: "a typo removes none", annotation: "missing", source: withProfiles("a*"), want: "a*", wantErr: "can't add"},
		{name: "add, remove and reorder", annotation: "c,b", source: withProfiles("a* b*"), want: "c* b*"},
		{name: "an administrator's stay", source: withProfiles("a* guard b"), want: "guard b"},
		{
			name: "and stay last, in their order", annotation: "b,guard,a", source: withProfiles("guard b"),
			want: "a* guard b",
		},
		{
			name: "one that is no longer self-service stays", annotation: "a", source: withProfiles("guard* missing*"),
			want: "a* guard* missing*", wantErr: "can't remove guard, missing,",
		},
		{
			name: "a source of the last release keeps what is in use", annotation: "guard2,guard1,a",
			source: owned(spec{Profiles: []string{"guard2", "guard1", "a"}}), want: "a* guard2* guard1*",
		},
		{
			name: "even if the annotation has changed since", source: owned(spec{Profiles: []string{"guard", "a"}}),
			want: "guard a",
		},
		{name: "the order is fixed without the label", unlabelled: true, source: withProfiles("guard a*"), want: "a* guard"},
		{name: "and with a bad annotation", annotation: "A", source: withProfiles("guard a*"), want: "a* guard", wantErr: `"A"`},
		{
			name: "too many in total", annotation: strings.Join(sixteen, ","), source: withProfiles("guard"),
			want: "guard", wantErr: "more than 16",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			namespace := team(nil, entries{profiles: test.annotation})
			cfg := autoFederationConfig(!test.unlabelled)
			source := test.source
			for range 2 {
				source, _ = AutoFederate(cfg, namespace, source, lookUpProfile)
			}
			again, err := AutoFederate(cfg, namespace, source, lookUpProfile)
			expect.Equal(t, "two steps are enough", true, again == source)
			expect.Equal(t, "profiles", test.want, describeProfiles(source))
			if (err != nil) != (test.wantErr != "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got error %v, want %q", err, test.wantErr)
			}
		})
	}
}

func TestAssignProfiles(t *testing.T) {
	for _, test := range []struct{ before, names, want string }{
		{"a* guard", "", "a* guard"},
		{"a* guard b", "guard", "a* guard b"},
		{"a* b* guard", "a c", "b* guard a c"},
	} {
		source := withProfiles(test.before)
		AssignProfiles(source, strings.Fields(test.names))
		expect.Equal(t, test.before+" with "+test.names, test.want, describeProfiles(source))
	}
}

func TestSelfServiceOverridesLeaveAnAdministratorsLayersAlone(t *testing.T) {
	const (
		limits    = "manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {pods: few}}]\n"
		guardrail = limits + "labels: {level: strict}\n"
		chosen    = limits + `overrides:
			- {target: {kind: ConfigMap, name: limits}, patch: {data: {pods: many}}}
			- {patch: {metadata: {labels: {level: lax}}}}
			- {patch: {metadata: {labels: {own: set}}}}
			`
		selfService = "selfService: true\n"
	)
	for name, test := range map[string]struct {
		layers      []string
		pods, level string
	}{
		"alone":                       {[]string{chosen + selfService, ""}, "many", "lax"},
		"before a profile":            {[]string{chosen + selfService, guardrail, ""}, "few", "strict"},
		"before the source":           {[]string{chosen + selfService, guardrail}, "few", "strict"},
		"before another self-service": {[]string{chosen + selfService, guardrail + selfService, ""}, "many", "lax"},
		"not self-service":            {[]string{chosen, guardrail, ""}, "many", "lax"},
	} {
		objects := objectsIn(t, mustCompose(t, test.layers...), eu)
		expect.Equal(t, name, entries{"level": test.level, "own": "set"}, objects[0].Labels)
		expect.Equal(t, name, configMap("limits", fields{"pods": test.pods}), objects[1])
	}
}

func TestSelfServiceOverridesLeaveLabelsThatDifferAmongMembersAlone(t *testing.T) {
	chosen := func(labels string) string {
		return "{selfService: true, variables: true, overrides: [{patch: {metadata: {labels: {" + labels + "}}}}]}"
	}
	const strict = "labels: {level: strict}"
	for name, test := range map[string]struct {
		layers []string
		inUS   string
	}{
		"the value of another member": {
			[]string{chosen("level: lax"), strict, "{" + inProduction + ", labels: {level: lax}}", "{}"}, "map[level:strict]",
		},
		"the value of the placeholder": {
			[]string{chosen("level: '1000'"), "{variables: true, labels: {level: '${cluster.region}'}}"}, "map[level:us]",
		},
		"a variable":                  {[]string{chosen("level: '${cluster.region}'"), "labels: {level: '1000'}"}, "map[level:1000]"},
		"a variable in another label": {[]string{chosen("own: '${cluster.region}'"), strict}, "map[level:strict own:us]"},
		"the same value everywhere":   {[]string{chosen("level: strict, own: set"), strict}, "map[level:strict own:set]"},
	} {
		expect.Equal(t, name, test.inUS, describeVariant(mustCompose(t, test.layers...), us))
	}
}
