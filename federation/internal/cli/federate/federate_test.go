package federate

import (
	"io"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/test/expect"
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
		"a|--member=eu, us|--member=ap|--region=west":                 `placement: {clusterNames: [eu, us, ap], regions: [west]}`,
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
		"a|--member=":                "--member has an empty value...",
		"a|--member=eu,":             "--member has an empty value...",
		"a|--region= ":               "--region has an empty value...",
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

func TestCompareSaysWhatDiffers(t *testing.T) {
	source := scene.Source("team", "Synced", 2, 2, `spec: {profiles: [p, q], labels: {a: "1"}, placement: {clusterNames: [eu, us], clusterSelector: {}}, deletionPolicy: Delete}`)
	for _, wish := range []string{
		`{}`, `{profiles: [q], conflictPolicy: Adopt}`,
		`{profiles: [p, q], labels: {a: "1"}, placement: {clusterNames: [us, eu]}, deletionPolicy: Delete, deselectPolicy: Retain}`,
	} {
		expect.Equal(t, wish, nil, compare(&source, specOf(t, wish), cli.Program))
	}
	for _, test := range [][2]string{
		{`profiles: [p, q, r]`, "its profiles are p,q, not p,q,r"},
		{`profiles: [q, p]`, "its profiles are p,q, not q,p"},
		{`{labels: {a: "2"}, annotations: {b: ""}}`, `its label a is "1", not "2"; it has no annotation b`},
		{`placement: {clusterNames: [eu]}`, "it is placed in the members named eu,us, not in the members named eu"},
		{`placement: {regions: [west], clusterSelector: {matchLabels: {a: b}}}`, "it is placed in the members named eu,us, not in the members of west and matching a=b"},
		{`{deletionPolicy: Retain, deselectPolicy: Delete}`, "its deletionPolicy is Delete, not Retain; its deselectPolicy is Retain, not Delete"},
	} {
		expect.Error(t, "it exists, and was not changed: "+test[1]+"\nTo change it...", func() error { return compare(&source, specOf(t, test[0]), cli.Program) })
	}

	owned := scene.Source("team", "Synced", 2, 2, `metadata: {ownerReferences: [{apiVersion: v1, kind: Namespace, name: team, controller: true}]}`)
	expect.Error(t, "it has no label a; its labels, annotations and profiles follow...", func() error { return compare(&owned, specOf(t, `labels: {a: b}`), cli.Program) })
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

func TestJudgeOfPullMembers(t *testing.T) {
	const justNow = `metadata: {creationTimestamp: "2030-01-01T11:59:30Z"}`
	standby := scene.PullMember("a", "Healthy", "NotElectedLeader", scene.Standby)
	for name, test := range map[string]struct {
		a v1alpha1.Cluster
		// inA and inB are the reasons of the problems there, and b is a Push member.
		b, reason, inA, inB string
		want                outcome
		words               string
	}{
		"a standby":                         {standby, "Healthy", "NotElectedLeader", "NotElectedLeader", "", succeeded, "in 1 of 2 members; this host is the standby"},
		"a standby, and a slow member":      {standby, "Healthy", "NotElectedLeader", "NotElectedLeader", "Progressing", waiting, ""},
		"a standby, and one that is down":   {standby, "Unreachable", "ClusterNotReady", "NotElectedLeader", "ClusterNotReady", failed, ""},
		"a host about to be elected again":  {scene.PullMember("a", "Healthy", "NotElectedLeader"), "Healthy", "NotElectedLeader", "NotElectedLeader", "", waiting, ""},
		"an agent that may be starting":     {scene.PullMember("a", "NeverConnected", "NeverConnected", justNow), "Healthy", "ClusterNotReady", "ClusterNotReady", "", waiting, "is the agent running in a?"},
		"an agent that was never installed": {scene.PullMember("a", "NeverConnected", "NeverConnected"), "Healthy", "ClusterNotReady", "ClusterNotReady", "", failed, "is the agent running in a?"},
		"an agent that has stopped":         {scene.PullMember("a", "LeaseUpdateStopped", "Disconnected"), "Healthy", "ClusterNotReady", "ClusterNotReady", "", failed, "is the agent running in a?"},
	} {
		problems := []v1alpha1.Problem{{Cluster: "a", Reason: test.inA}}
		if test.inB != "" {
			problems = append(problems, v1alpha1.Problem{Cluster: "b", Reason: test.inB})
		}
		source := scene.Source("team", test.reason, 2-len(problems), 2)
		source.Status.Problems = problems
		got, words := judge(standing.Assess(scene.Of([]v1alpha1.Cluster{test.a, scene.Member("b", test.b)}, source)), "team", cli.Program)
		if got != test.want || !strings.Contains(words, test.words) {
			t.Errorf("%s: got %d and %q, want %d and %q", name, got, words, test.want, test.words)
		}
	}
}
