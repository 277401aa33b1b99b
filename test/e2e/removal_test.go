package e2e

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// Each case has its own source in eu and us. All cases act while the deletion delay is long, and are checked after a
// restart with no delay.
func testRemovalPolicies(e *framework.Env) {
	m := e.StartManager(framework.LongDeletionDelay, framework.LargeDeletionBudget)
	e.Join(eu, us)
	e.SetMemberLabel("mistyped", "yes", "eu", "us")
	e.SetMemberLabel("vanishing", "yes", "eu", "us")
	for _, name := range []string{"deleted-first", "lost"} {
		e.SetProfile(name, profileSpec{Manifests: e.Manifests(framework.SettingsConfigMap, framework.DenyAllPolicy)})
	}

	type step func(e *framework.Env, name string)
	patch := func(patch string) step { return func(e *framework.Env, name string) { e.PatchSource(name, patch) } }
	await := func(reason string, mentions ...string) step {
		return func(e *framework.Env, name string) { e.AwaitSourceReason(name, reason, mentions...) }
	}
	relabel := func(key, value, member string) step {
		return func(e *framework.Env, _ string) { e.SetMemberLabel(key, value, member) }
	}
	dropProfile := func(profile string) step {
		return func(e *framework.Env, name string) {
			e.NoError(e.Profiles.Delete(e.Ctx, profile, metav1.DeleteOptions{}))
			e.AwaitSourceReason(name, "MissingReference", profile)
		}
	}
	var (
		remove, gone step = (*framework.Env).DeleteSource, (*framework.Env).AwaitSourceGone

		deselect        = patch(`{"spec":{"placement":{"clusterNames":["eu"]}}}`)
		badPlacement    = patch(`{"spec":{"placement":{"clusterSelector":{"matchLabels":{"not a key":"x"}}}}}`)
		synced          = await("Synced")
		deletionWaits   = await("DeletionPending", "the source was deleted", "will be deleted at", "deletionPolicy: Retain")
		deselectedWaits = await("DeletionPending", "us: the member left the placement", "will be deleted at",
			"deselectPolicy: Retain")
	)
	cases := []*struct {
		what       string
		spec       spec
		steps      []step
		end        step
		inEU, inUS framework.NamespaceState

		source *v1alpha1.FederatedNamespace
		eu, us framework.TeamNamespace
	}{
		{what: "deleted with no policy", spec: e.SampleSpec("", ""),
			steps: []step{remove, gone}, end: gone, inEU: framework.Intact, inUS: framework.Intact},
		{what: "deleted under Retain, whatever deselectPolicy says", spec: e.SampleSpec("Retain", "Delete"),
			steps: []step{remove, gone}, end: gone, inEU: framework.Intact, inUS: framework.Intact},
		{what: "deleted under DeleteContents", spec: e.SampleSpec("DeleteContents", "Delete"),
			steps: []step{remove, deletionWaits}, end: gone, inEU: framework.Emptied, inUS: framework.Emptied},
		{what: "deleted under Delete", spec: e.SampleSpec("Delete", ""),
			steps: []step{remove, deletionWaits}, end: gone, inEU: framework.Deleted, inUS: framework.Deleted},
		{what: "deleted after its profile", spec: spec{Profiles: []string{"deleted-first"}, DeletionPolicy: "DeleteContents"},
			steps: []step{dropProfile("deleted-first"), remove, deletionWaits}, end: gone, inEU: framework.Emptied,
			inUS: framework.Emptied},
		{what: "deleted, and switched to Retain", spec: e.SampleSpec("Delete", ""),
			steps: []step{remove, deletionWaits, patch(`{"spec":{"deletionPolicy":"Retain"}}`), gone}, end: gone,
			inEU: framework.Intact, inUS: framework.Intact},
		{what: "deleted, and switched to DeleteContents", spec: e.SampleSpec("Delete", ""),
			steps: []step{remove, deletionWaits, patch(`{"spec":{"deletionPolicy":"DeleteContents"}}`), deletionWaits},
			end:   gone, inEU: framework.Emptied, inUS: framework.Emptied},
		{what: "deleted while its placement is invalid", spec: e.SampleSpec("Delete", "Delete"),
			steps: []step{badPlacement, await("Invalid"), remove}, end: await("Invalid", "its deletion waits"),
			inEU: framework.Intact, inUS: framework.Intact},

		{what: "deselected under Retain, whatever deletionPolicy says", spec: e.SampleSpec("Delete", ""),
			steps: []step{deselect, synced}, end: synced, inEU: framework.Intact, inUS: framework.Intact},
		{what: "deselected under DeleteContents", spec: e.SampleSpec("Delete", "DeleteContents"),
			steps: []step{deselect, deselectedWaits}, end: synced, inEU: framework.Intact, inUS: framework.Emptied},
		{what: "deselected under Delete", spec: e.SampleSpec("", "Delete"),
			steps: []step{deselect, deselectedWaits}, end: synced, inEU: framework.Intact, inUS: framework.Deleted},
		{what: "deselected, and selected again", spec: e.SampleSpec("", "Delete"),
			steps: []step{
				deselect, deselectedWaits, patch(`{"spec":{"placement":{"clusterNames":null,"clusterSelector":{}}}}`), synced,
			},
			end: synced, inEU: framework.Intact, inUS: framework.Intact},
		{what: "deselected, switched to Retain, and back", spec: e.SampleSpec("", "Delete"),
			steps: []step{
				deselect, deselectedWaits, patch(`{"spec":{"deselectPolicy":"Retain"}}`), synced,
				patch(`{"spec":{"deselectPolicy":"Delete"}}`), synced,
			},
			end: synced, inEU: framework.Intact, inUS: framework.Intact},
		{what: "what was left under Retain is beyond later policies", spec: e.SampleSpec("", ""),
			steps: []step{
				deselect, synced, patch(`{"spec":{"deletionPolicy":"Delete","deselectPolicy":"Delete"}}`), synced,
				remove, deletionWaits,
			},
			end: gone, inEU: framework.Deleted, inUS: framework.Intact},
		{what: "deselected while its profile is missing", spec: spec{Profiles: []string{"lost"}, DeselectPolicy: "Delete"},
			steps: []step{dropProfile("lost"), deselect}, end: await("MissingReference"), inEU: framework.Intact,
			inUS: framework.Intact},
		{what: "deselected by an edit whose overrides clash in another member", spec: e.SampleSpec("", "Delete"),
			steps: []step{patch(`{"spec":{"placement":{"clusterNames":["eu"]},"overrides":[
				{"placement":{"clusterNames":["eu","us"]},"target":{"kind":"ConfigMap","name":"settings"},"remove":["/data/level"]},
				{"placement":{"clusterNames":["eu","ap"]},"target":{"kind":"ConfigMap","name":"settings"},"remove":["/data/level"]}]}}`)},
			end: await("Invalid", "for member eu"), inEU: framework.Intact, inUS: framework.Intact},
		{what: "a member's label is mistyped and restored",
			spec:  framework.SelectingLabel("mistyped", e.SampleSpec("", "Delete")),
			steps: []step{relabel("mistyped", "yse", "us"), deselectedWaits, relabel("mistyped", "yes", "us"), synced},
			end:   synced, inEU: framework.Intact, inUS: framework.Intact},
		{what: "its selector is mistyped and matches nothing", spec: e.SampleSpec("", "Delete"),
			steps: []step{patch(`{"spec":{"placement":{"clusterSelector":{"matchLabels":{"no":"such"}}}}}`), await("NoClusters")},
			end:   await("NoClusters", "nothing is removed"), inEU: framework.Intact, inUS: framework.Intact},
		{what: "every member loses the label, one after another",
			spec: framework.SelectingLabel("vanishing", e.SampleSpec("", "Delete")),
			steps: []step{
				relabel("vanishing", "no", "us"), deselectedWaits, relabel("vanishing", "no", "eu"), await("NoClusters"),
			},
			end: await("NoClusters", "nothing is removed"), inEU: framework.Intact, inUS: framework.Intact},
	}

	var names []string
	for _, c := range cases {
		names = append(names, framework.UniqueName("policy"))
		e.Federate(names[len(names)-1], c.spec)
	}
	for i, c := range cases {
		c.source = e.AwaitSource(names[i], "Synced", 2, 2)
		c.eu, c.us = e.AddTeamObject(eu, names[i]), e.AddTeamObject(us, names[i])
		var finalizers []string
		if strings.HasPrefix(string(c.spec.DeletionPolicy), "Delete") {
			finalizers = []string{"atoll.dev/cleanup"}
		}
		e.WantEqual(c.what+": finalizers", finalizers, c.source.Finalizers)
	}
	a := e.StartAudit()
	for _, c := range cases {
		for _, step := range c.steps {
			step(e, c.source.Name)
		}
	}
	m.Stop()
	a.WantNoWrites(eu, us)

	e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget)
	// Waiting for the namespaces that terminate gives any wrong removal the time to happen.
	for _, c := range cases {
		c.end(e, c.source.Name)
	}
	for _, c := range cases {
		e.Run(c.what, func(e *framework.Env) {
			c.end(e, c.source.Name)
			var events []string
			for t, want := range map[*framework.TeamNamespace]framework.NamespaceState{&c.eu: c.inEU, &c.us: c.inUS} {
				e.WantState(want, *t)
				for _, object := range map[framework.NamespaceState][]string{
					framework.Emptied: {"ConfigMap/settings", "NetworkPolicy/deny"}, framework.Deleted: {"Namespace/" + t.Name},
				}[want] {
					events = append(events, fmt.Sprintf("deleted %s in member %s", object, t.Member.Name))
				}
				if want == framework.Deleted {
					e.WantNoNamespace(t.Member, t.Name) // a removal ends only once its namespace has
				}
			}
			slices.Sort(events)
			e.Eventually(fmt.Sprintf("the events %q", events), func() error {
				got := e.EventMessages(c.source, "Deleted")
				return framework.ErrorUnless(slices.Equal(events, got), "there are %q", got)
			})
		})
	}
}
