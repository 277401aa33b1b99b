package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func configMapWith(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: a}, data: {key: %q}}`, name, value)
}

func specOfA(fields string, manifests ...string) edit {
	return editNamespace("a", func(n *v1alpha1.FederatedNamespace) { decodeSpec(&n.Spec, fields, manifests...) })
}

// setZone sets a label, or removes it if zone is empty.
func setZone(member, zone string) edit {
	return editCluster(member, func(c *v1alpha1.Cluster) {
		c.Labels["zone"] = zone
		if zone == "" {
			delete(c.Labels, "zone")
		}
	})
}

func TestMemberThatLacksAValue(t *testing.T) {
	const on, zone = "variables: true", "${cluster.labels.zone}"
	manifests := []string{configMapWith("it", zone), configMapWith("other", "same")}
	sources := map[string]edit{
		"a":     specOfA(on, manifests...),
		"a/web": putWeb(withMaps(on, "it="+zone, "other=same")),
		"x":     putAddon("x", on, manifests...),
	}
	for key, source := range sources {
		check := func(name string, setup, proposal []edit, want ...string) {
			t.Run(key+" "+name, func(t *testing.T) {
				cs := estimateEdits(newWorkloadHost(), append(setup, source, setZone("us", "b")), proposal)
				got := strings.NewReplacer(key+": ", "", "/a/", "/").Replace(strings.Join(describeInEU(cs), "\n"))
				expect.Equal(t, "plan", strings.Join(want, "\n"), got)
				expect.Equal(t, "warnings", []string{}, cs.Warnings)
			})
		}
		hasZone := edits(setZone("eu", "a"))
		check("a changed label", hasZone, edits(setZone("eu", "c")), "Change ConfigMap/it")
		check("a removed label", hasZone, edits(setZone("eu", "")), "ApplyFailed")
		check("a label that stays missing", nil, nil)
		const unless = "; unless the member has it from an earlier revision"
		want := []string{"Create ConfigMap/it" + unless, "Create ConfigMap/other" + unless}
		if key == "a" {
			want = slices.Insert(want, 0, "Create the namespace"+unless)
		}
		check("an added label", nil, hasZone, want...)
	}

	t.Run("is neither no change nor a success", func(t *testing.T) {
		s := newWorkloadHost()
		sources["x"](s)
		setZone("us", "b")(s)
		cs := newChangeSet()
		cs.compare(s, s.Clone(), []*inputObject{updateOf(model.KindAddon, s.Addons["x"])})
		expect.Equal(t, "refusing", []string{"eu"}, cs.refusingMembers())
		expect.Equal(t, "summary", "not delivered to eu", cs.memberSummary(false))
	})
	t.Run("is not one that waits for a first rollout", func(t *testing.T) {
		strategy := &v1alpha1.RolloutStrategy{ObjectMeta: metav1.ObjectMeta{Name: "canary"}}
		strategy.Spec.Stages = []v1alpha1.RolloutStage{{Name: "first", Placement: v1alpha1.Placement{ClusterNames: []string{"us"}}}}
		cs := estimateEdits(newWorkloadHost(), edits(func(s *snapshot.Snapshot) { s.Put(strategy) }),
			edits(putAddon("x", "rolloutStrategy: canary", priority)))
		expect.Equal(t, "plan", []string{"x: Create PriorityClass/high"}, describeInEU(cs))
		expect.Equal(t, "rollout", "fedaddon/x [us] [eu]",
			fmt.Sprint(cs.Rollouts[0].Of, " ", cs.Rollouts[0].Stages[0].Members, cs.Rollouts[0].Stages[1].Members))
	})
	t.Run("keeps the labels that the namespace's workloads read", func(t *testing.T) {
		setup := edits(setZone("eu", "a"), setZone("us", "b"), specOfA(on+`, labels: {zone: "`+zone+`"}`),
			putWeb(withMaps(on, "it=${namespace.labels.zone:-none}")))
		cs := estimateEdits(newWorkloadHost(), setup, edits(setZone("eu", "")))
		expect.Equal(t, "plan", []string{"a: ApplyFailed"}, append(describeInEU(cs), cs.Warnings...))
	})
}

func TestValues(t *testing.T) {
	check := func(name, value string, setup, proposal []edit, want string) {
		t.Run(name, func(t *testing.T) {
			profile := &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: "p", Generation: 1}}
			decodeSpec(&profile.Spec, "variables: true", strings.Replace(configMapWith("it", value), ", namespace: a", "", 1))
			useProfile := func(s *snapshot.Snapshot) {
				s.Put(profile)
				for name := range s.Namespaces {
					editNamespace(name, func(n *v1alpha1.FederatedNamespace) { n.Spec.Profiles = []string{"p"} })(s)
				}
			}
			if proposal == nil {
				proposal = edits(useProfile)
			} else {
				setup = append(setup, useProfile)
			}
			cs, _, _ := compareEdits(newTestHost(), setup, proposal)
			var out strings.Builder
			cs.writeValues(&out, false)
			expect.Equal(t, "text", want, strings.TrimSpace(out.String()))
		})
	}
	annotate := func(value string) []edit {
		return edits(editCluster("eu", func(c *v1alpha1.Cluster) { c.Annotations = map[string]string{"note": value} }))
	}
	const note, heading = "${cluster.annotations.note:-none}", "Values of ${cluster.annotations.note:-none}\n"
	const others = "\n  \"none\" for a, b in us"

	check("shared", "${cluster.labels.env}", nil, nil, "Values of ${cluster.labels.env}\n  \"prod\" for a, b in eu, us")
	check("names", "${cluster.name}", nil, nil, "Values of ${cluster.name}\n  each member's own name")
	check("untrusted", note, annotate("\x1b[2J\n\"${cluster.name}"), nil,
		heading+`  "\x1b[2J\n\"${cluster.name}" for a, b in eu`+others)
	check("long", note, annotate(strings.Repeat("x", 5000)), nil,
		heading+`  "`+strings.Repeat("x", 100)+`"... (5000 bytes) for a, b in eu`+others)
	check("changed by a Cluster", note, nil, annotate("new"), heading+`  "new" (was "none") for a, b in eu`)
	check("unchanged by a Cluster", note, nil, edits(setZone("eu", "a")), "")
}

func TestProfileWithoutVariablesGetsOneWarning(t *testing.T) {
	const warning = "spec.variables is not true, so the members get this as it is written: ${cluster.name}"
	for _, profiles := range [][]string{nil, {"p"}} {
		s := newTestHost()
		profile := &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
		profile.Spec.Annotations = map[string]string{"in": "${cluster.name}"}
		s.Put(profile)
		for _, namespace := range s.Namespaces {
			namespace.Spec.Profiles = profiles
		}
		cs := newChangeSet()
		cs.compare(s, s.Clone(), []*inputObject{updateOf("NamespaceProfile", profile)})
		if len(cs.Warnings) != 1 || !strings.HasSuffix(cs.Warnings[0], warning) {
			t.Errorf("with the profiles %v in each namespace, the warnings are %q", profiles, cs.Warnings)
		}
	}
}

func TestVariablesInATeamsPlan(t *testing.T) {
	check := func(name, before, after string, want ...string) {
		t.Run(name, func(t *testing.T) {
			cs := newChangeSet()
			cs.compareForTeam(snapshot.New(fixtures.Now, teamWorkload(before)), []*inputObject{asInput(teamWorkload(after))}, true)
			got := describeInEU(cs)
			for _, c := range cs.Changes {
				for line := range strings.Lines(c.Diff) {
					if line[0] == '+' {
						got = append(got, strings.TrimSpace(line[1:]))
					}
				}
			}
			expect.Equal(t, "plan", want, append(got, cs.Warnings...))
			expect.Equal(t, "invalid", false, cs.hasInvalidSource)
		})
	}
	with := func(it, old string) string { return withMaps("variables: true", "it="+it, "old="+old) }
	const all = "${cluster.name} ${cluster.region} ${cluster.labels.a} ${cluster.annotations.b} ${namespace.labels.c}"
	const changeIt = "a/web: Change ConfigMap/it"

	check("no change", with(all, "1"), with(all, "1"))
	check("another object", with("1", all), with("2", all), changeIt, `key: "2"`)
	check("a new variable", with("1", "1"), with("${cluster.name}.${cluster.labels.a}", "1"), changeIt, "key: eu.${cluster.labels.a}",
		"fedwl/a/web: not checked: whether each member has a value for cluster.labels.a; one that lacks any keeps what it has")
	check("another default", with("${cluster.region:-a}", "1"), with("${cluster.region:-b}", "1"),
		changeIt+"; only if the member gets the default of a variable", "key: b")
	check("not turned on", withMaps("", "it=1", "old=1"), withMaps("", "it=${cluster.name}", "old=1"), changeIt, "key: ${cluster.name}",
		"fedwl/a/web: spec.variables is not true, so the members get this as it is written: ${cluster.name}")

	const omit = "overrides: [{placement: {clusterSelector: {matchLabels: {env: dev}}}, target: {kind: ConfigMap, name: old}, omit: true}]"
	check("omitted by labels", withMaps("", "it=1", "old=1"), withMaps(omit, "it=1", "old=1"),
		"a/web: Delete ConfigMap/old, after the deletion delay; only if the member has labels that match env=dev")
}
