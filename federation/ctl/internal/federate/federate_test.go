package federate

import (
	"io"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/ctl/internal/standing"
	"github.com/atoll-federation/atoll/federation/ctl/internal/standing/scene"
	"github.com/atoll-federation/atoll/federation/internal/expect"
)

func specOf(t *testing.T, text string) (s spec) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

// printed runs the command with -o yaml, which needs no host. Its arguments are separated by bars.
func printed(args string) (spec, error) {
	var out strings.Builder
	cmd := Command(&cli.Env{Out: &out, Namespace: "atoll-system"})
	cmd.SetArgs(append(strings.Split(args, "|"), "-o", "yaml"))
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	var source v1alpha1.FederatedNamespace
	err := cmd.Execute()
	if err == nil {
		err = yaml.UnmarshalStrict([]byte(out.String()), &source)
	}
	return source.Spec, err
}

func TestFlagsMakeASpec(t *testing.T) {
	for args, want := range map[string]string{
		"a":                                   `{}`,
		"a|--profile=p,q|--profile=r|--adopt": `{profiles: [p, q, r], conflictPolicy: Adopt}`,
		"a|--label=k=v,empty=|--annotation=note=a, b=c":               `{labels: {k: v, empty: ""}, annotations: {note: "a, b=c"}}`,
		"a|--members=eu, us|--regions=west":                           `placement: {clusterNames: [eu, us], regions: [west]}`,
		"a|--deletion-policy=delete|--deselect-policy=DeleteContents": `{deletionPolicy: Delete, deselectPolicy: DeleteContents}`,
		"a|--member-selector=a=1,b!=2,!c": `placement: {clusterSelector: {matchLabels: {a: "1"},
			matchExpressions: [{key: b, operator: NotIn, values: ["2"]}, {key: c, operator: DoesNotExist}]}}`,
		"a|--member-selector=a=1,a=2": `placement: {clusterSelector: {matchLabels: {a: "1"}, matchExpressions: [{key: a, operator: In, values: ["2"]}]}}`,
	} {
		got, err := printed(args)
		expect.Equal(t, args, nil, err)
		expect.Equal(t, args, specOf(t, strings.ReplaceAll(want, "\t", " ")), got)
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"a|--members=":               "--members has an empty value...",
		"a|--members=eu,":            "--members has an empty value...",
		"a|--regions= ":              "--regions has an empty value...",
		"a|--member-selector=":       "--member-selector has an empty value...",
		"a|--member-selector= ":      "--member-selector has an empty value...",
		"a|--member-selector=,":      "--member-selector: ...",
		"a|--member-selector=n>1":    "--member-selector: a placement can't compare numbers...",
		"a|--profile=p,p":            "--profile has a name twice",
		"a|--label=k":                `--label "k": give key=value...`,
		"a|--label=k=1,k=2":          `--label "k=2": give key=value, and each key once`,
		"a|--label=atoll.dev/x=y":    "spec.labels[atoll.dev/x]: Forbidden...",
		"a|--deletion-policy=Orphan": `--deletion-policy "Orphan": give one of Retain, DeleteContents, Delete`,
		"a|--timeout=0":              "--timeout must be more than 0...",
		"a.b":                        `"a.b" can't be the name of a namespace...`,
		"atoll-system":               "atoll-system is the controller-manager's own namespace...",
		"--adopt":                    "give the name of a namespace",
	} {
		t.Run(args, func(t *testing.T) { expect.Error(t, want, func() error { _, err := printed(args); return err }) })
	}
}

func TestExtendOnlyAdds(t *testing.T) {
	const have = `spec: {profiles: [p, q], labels: {a: "1"}, placement: {clusterNames: [eu, us]}, deletionPolicy: Delete}`
	source := scene.Source("team", "Synced", 2, 2, have)
	for wish, change := range map[string]string{
		`{}`: ``,
		`{profiles: [p, q], labels: {a: "1"}, placement: {clusterNames: [us, eu]}, deletionPolicy: Delete, deselectPolicy: Retain}`: ``,
		`{profiles: [p, q, r], labels: {b: "2"}, conflictPolicy: Adopt}`:                                                            `spec: {profiles: [p, q, r], labels: {b: "2"}, conflictPolicy: Adopt}`,
	} {
		got, err := extend(&source, specOf(t, wish))
		expect.Equal(t, wish, nil, err)
		expect.Equal(t, wish, scene.Source("team", "Synced", 2, 2, have, change).Spec, got)
	}
	for wish, clash := range map[string]string{
		`profiles: [p]`:                   "the profiles p,q",
		`profiles: [q, p, r]`:             "the profiles p,q",
		`labels: {a: "2"}`:                "the label a=1",
		`placement: {clusterNames: [eu]}`: "another placement",
		`placement: {clusterNames: [eu, us], clusterSelector: {matchLabels: {a: b}}}`: "another placement",
		`{deletionPolicy: Retain, deselectPolicy: Delete}`:                            "deletionPolicy: Delete and deselectPolicy: Retain",
	} {
		expect.Error(t, "it exists with "+clash+", and federate only adds", func() error { _, err := extend(&source, specOf(t, wish)); return err })
	}

	owned := scene.Source("team", "Synced", 2, 2, `metadata: {ownerReferences: [{apiVersion: v1, kind: Namespace, name: team, controller: true}]}`)
	expect.Error(t, errShortWay.Error(), func() error { _, err := extend(&owned, specOf(t, `labels: {a: b}`)); return err })
	_, err := extend(&owned, specOf(t, `conflictPolicy: Adopt`))
	expect.Equal(t, "adopting for the short way", nil, err)
}

func TestJudgeWaitsOnlyForWhatMendsItself(t *testing.T) {
	troubled := func(reason string) v1alpha1.FederatedNamespace {
		return scene.Source("team", reason, 0, 1, scene.Problem("a", reason, ""))
	}
	for name, test := range map[string]struct {
		member string
		source v1alpha1.FederatedNamespace
		want   outcome
	}{
		"in sync":                   {"Healthy", scene.Source("team", "Synced", 1, 1), succeeded},
		"no members yet":            {"", scene.Source("team", "NoClusters", 0, 0), succeeded},
		"invalid with no members":   {"", scene.Source("team", "Invalid", 0, 0), failed},
		"a conflict":                {"Healthy", troubled("Conflict"), failed},
		"a pause":                   {"Healthy", troubled("Paused"), failed},
		"deleted":                   {"Healthy", scene.Source("other", "Synced", 1, 1), failed},
		"a conflict before --adopt": {"Healthy", scene.Source("team", "Conflict", 0, 1, `metadata: {generation: 2}`), waiting},
		"on its way":                {"Healthy", troubled("Progressing"), waiting},
		"a new member":              {"NeverConnected", troubled("ClusterNotReady"), waiting},
		"a member that is back":     {"Healthy", troubled("ClusterNotReady"), waiting},
		"a member that is down":     {"Unreachable", troubled("ClusterNotReady"), failed},
	} {
		s := scene.Of(nil, test.source)
		if test.member != "" {
			s.Clusters = append(s.Clusters, scene.Member("a", test.member))
		}
		got, _ := judge(standing.Assess(s), "team", cli.Program)
		expect.Equal(t, name, test.want, got)
	}
}
