package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	// longDelay never ends in a test. A restart with noDelay releases what it has kept pending.
	longDelay = "--deletion-delay=1h"
	noDelay   = "--deletion-delay=0"
	noCrowd   = "--max-pending-deletions=1000"
)

// furnished returns a spec with two objects, for the named members or else for all.
func (e *env) furnished(deletion, deselect v1alpha1.DeletionPolicy, members ...string) spec {
	s := spec{Manifests: e.manifests(settings, denyAll), DeletionPolicy: deletion, DeselectPolicy: deselect}
	if len(members) > 0 {
		s.Placement = &v1alpha1.Placement{ClusterNames: members}
	}
	return s
}

// selecting places s in the members that have the label key=yes.
func selecting(key string, s spec) spec {
	s.Placement = &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: stringMap{key: "yes"}}}
	return s
}

func (e *env) setMemberLabel(key, value string, members ...string) {
	e.Helper()
	for _, name := range members {
		e.patchMember(name, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, key, value))
	}
}

func (e *env) placeOnlyIn(name, member string) {
	e.Helper()
	e.patchSource(name, fmt.Sprintf(`{"spec":{"placement":{"clusterNames":[%q]}}}`, member))
}

func (e *env) requestDeletion(name string) {
	e.Helper()
	e.check(sources.Delete(e.ctx, name, metav1.DeleteOptions{}))
}

// awaitFinalized waits for a source to be gone from the host.
func (e *env) awaitFinalized(name string) {
	e.Helper()
	e.eventually("source "+name+" to go", func() error {
		source, err := sources.Get(e.ctx, name, metav1.GetOptions{})
		return unless(apierrors.IsNotFound(err), "reading it gave %v, with the status %+v", err, source.Status)
	})
}

// awaitVerdict is awaitSource for any counts.
func (e *env) awaitVerdict(name, reason string, mentions ...string) (source *v1alpha1.FederatedNamespace) {
	e.Helper()
	e.eventually(fmt.Sprintf("source %s to be %s %q", name, reason, mentions), func() (err error) {
		if source, err = sources.Get(e.ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		return hasReason(source.Status.Conditions, source.Generation, "Synced", "Synced", reason, mentions)
	})
	return source
}

// messagesOf returns those of a source's events with a reason, sorted.
func (e *env) messagesOf(source *v1alpha1.FederatedNamespace, reason string) (messages []string) {
	e.Helper()
	selector := fmt.Sprintf("involvedObject.uid=%s,reason=%s", source.UID, reason)
	events, err := host.Client.CoreV1().Events("").List(e.ctx, metav1.ListOptions{FieldSelector: selector})
	e.check(err)
	for _, event := range events.Items {
		messages = append(messages, event.Message)
	}
	slices.Sort(messages)
	return messages
}

// fate is what has become of a tenancy.
type fate string

const (
	intact  fate = "everything is untouched"
	emptied fate = "Atoll's objects are gone, and the namespace and the team's object are untouched"
	razed   fate = "the namespace is terminating or gone"
)

// tenancy is a furnished namespace in one member, as it was when a team had added an object of its own.
type tenancy struct {
	member *testbed.Cluster
	name   string
	// versions has the UID and the resource version of each object.
	versions stringMap
}

func (e *env) moveIn(c *testbed.Cluster, name string) tenancy {
	e.Helper()
	own := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "teams-own"}}
	e.succeeds(c.Client.CoreV1().ConfigMaps(name).Create(e.ctx, own, metav1.CreateOptions{}))
	t := tenancy{member: c, name: name}
	if t.versions = e.versionsIn(t); len(t.versions) != 4 {
		e.Fatalf("namespace %s in %s is not furnished: it has %v", name, c.Name, t.versions)
	}
	return t
}

// versionsIn leaves out what is gone or going.
func (e *env) versionsIn(t tenancy) stringMap {
	e.Helper()
	versions := stringMap{}
	for key, o := range map[string]object{
		"namespace": e.object(t.member, "", "Namespace/"+t.name),
		"teams-own": e.object(t.member, t.name, "ConfigMap/teams-own"),
		"settings":  e.object(t.member, t.name, "ConfigMap/settings"),
		"deny":      e.object(t.member, t.name, "NetworkPolicy/deny"),
	} {
		live, err := o.api.Get(e.ctx, o.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if e.check(err); live.GetDeletionTimestamp() == nil {
			versions[key] = fmt.Sprint(live.GetUID(), "@", live.GetResourceVersion())
		}
	}
	return versions
}

func (e *env) fateOf(t tenancy) fate {
	e.Helper()
	switch now := e.versionsIn(t); {
	case now["namespace"] == "":
		return razed
	case maps.Equal(now, t.versions):
		return intact
	case maps.Equal(now, stringMap{"namespace": t.versions["namespace"], "teams-own": t.versions["teams-own"]}):
		return emptied
	default:
		return fate(fmt.Sprintf("%v has become %v", t.versions, now))
	}
}

func (e *env) wantFate(want fate, tenancies ...tenancy) {
	e.Helper()
	for _, t := range tenancies {
		if got := e.fateOf(t); got != want {
			e.Errorf("%s in %s: %s; want: %s", t.name, t.member.Name, got, want)
		}
	}
}

func (e *env) awaitFate(want fate, t tenancy) {
	e.Helper()
	e.eventually(fmt.Sprintf("%s in %s to be so that %s", t.name, t.member.Name, want), func() error {
		got := e.fateOf(t)
		if got == razed && want != razed {
			e.Fatalf("%s in %s: %s; want: %s", t.name, t.member.Name, got, want)
		}
		return unless(got == want, "%s", got)
	})
}

// wantNoDeletes ends the test, since what was to follow has lost its objects.
func (a *audit) wantNoDeletes(in ...*testbed.Cluster) {
	a.e.Helper()
	for _, c := range in {
		if deletes := a.deletes(c); len(deletes) > 0 {
			a.e.Fatalf("%s got deletes, want none: %q", c.Name, deletes)
		}
	}
}

// Each case has a source of its own in eu and us. All act while the delay is long, and are judged after a
// restart without one.
func testRemovalPolicies(e *env) {
	m := e.start(longDelay, noCrowd)
	e.join(eu, us)
	e.setMemberLabel("mistyped", "yes", "eu", "us")
	e.setMemberLabel("vanishing", "yes", "eu", "us")
	for _, name := range []string{"deleted-first", "lost"} {
		e.setProfile(name, profileSpec{Manifests: e.manifests(settings, denyAll)})
	}

	type step func(e *env, name string)
	patch := func(patch string) step { return func(e *env, name string) { e.patchSource(name, patch) } }
	await := func(reason string, mentions ...string) step {
		return func(e *env, name string) { e.awaitVerdict(name, reason, mentions...) }
	}
	relabel := func(key, value, member string) step {
		return func(e *env, _ string) { e.setMemberLabel(key, value, member) }
	}
	dropProfile := func(profile string) step {
		return func(e *env, name string) {
			e.check(profiles.Delete(e.ctx, profile, metav1.DeleteOptions{}))
			e.awaitVerdict(name, "MissingReference", profile)
		}
	}
	var (
		remove, gone step = (*env).requestDeletion, (*env).awaitFinalized

		deselect        = patch(`{"spec":{"placement":{"clusterNames":["eu"]}}}`)
		badPlacement    = patch(`{"spec":{"placement":{"clusterSelector":{"matchLabels":{"not a key":"x"}}}}}`)
		synced          = await("Synced")
		deletionWaits   = await("DeletionPending", "the source was deleted", "will be deleted at", "deletionPolicy: Retain")
		deselectedWaits = await("DeletionPending", "us: the member left the placement", "will be deleted at", "deselectPolicy: Retain")
	)
	cases := []*struct {
		what       string
		spec       spec
		steps      []step
		end        step
		inEU, inUS fate

		source *v1alpha1.FederatedNamespace
		eu, us tenancy
	}{
		{what: "deleted with no policy", spec: e.furnished("", ""),
			steps: []step{remove, gone}, end: gone, inEU: intact, inUS: intact},
		{what: "deleted under Retain, whatever deselectPolicy says", spec: e.furnished("Retain", "Delete"),
			steps: []step{remove, gone}, end: gone, inEU: intact, inUS: intact},
		{what: "deleted under DeleteContents", spec: e.furnished("DeleteContents", "Delete"),
			steps: []step{remove, deletionWaits}, end: gone, inEU: emptied, inUS: emptied},
		{what: "deleted under Delete", spec: e.furnished("Delete", ""),
			steps: []step{remove, deletionWaits}, end: gone, inEU: razed, inUS: razed},
		{what: "deleted after its profile", spec: spec{Profiles: []string{"deleted-first"}, DeletionPolicy: "DeleteContents"},
			steps: []step{dropProfile("deleted-first"), remove, deletionWaits}, end: gone, inEU: emptied, inUS: emptied},
		{what: "deleted, and switched to Retain", spec: e.furnished("Delete", ""),
			steps: []step{remove, deletionWaits, patch(`{"spec":{"deletionPolicy":"Retain"}}`), gone}, end: gone, inEU: intact, inUS: intact},
		{what: "deleted, and switched to DeleteContents", spec: e.furnished("Delete", ""),
			steps: []step{remove, deletionWaits, patch(`{"spec":{"deletionPolicy":"DeleteContents"}}`), deletionWaits}, end: gone, inEU: emptied, inUS: emptied},
		{what: "deleted while its placement is invalid", spec: e.furnished("Delete", "Delete"),
			steps: []step{badPlacement, await("Invalid"), remove}, end: await("Invalid", "its deletion waits"), inEU: intact, inUS: intact},

		{what: "deselected under Retain, whatever deletionPolicy says", spec: e.furnished("Delete", ""),
			steps: []step{deselect, synced}, end: synced, inEU: intact, inUS: intact},
		{what: "deselected under DeleteContents", spec: e.furnished("Delete", "DeleteContents"),
			steps: []step{deselect, deselectedWaits}, end: synced, inEU: intact, inUS: emptied},
		{what: "deselected under Delete", spec: e.furnished("", "Delete"),
			steps: []step{deselect, deselectedWaits}, end: synced, inEU: intact, inUS: razed},
		{what: "deselected, and selected again", spec: e.furnished("", "Delete"),
			steps: []step{deselect, deselectedWaits, patch(`{"spec":{"placement":null}}`), synced}, end: synced, inEU: intact, inUS: intact},
		{what: "deselected, switched to Retain, and back", spec: e.furnished("", "Delete"),
			steps: []step{deselect, deselectedWaits, patch(`{"spec":{"deselectPolicy":"Retain"}}`), synced, patch(`{"spec":{"deselectPolicy":"Delete"}}`), synced},
			end:   synced, inEU: intact, inUS: intact},
		{what: "what was left under Retain is beyond later policies", spec: e.furnished("", ""),
			steps: []step{deselect, synced, patch(`{"spec":{"deletionPolicy":"Delete","deselectPolicy":"Delete"}}`), synced, remove, deletionWaits},
			end:   gone, inEU: razed, inUS: intact},
		{what: "deselected while its profile is missing", spec: spec{Profiles: []string{"lost"}, DeselectPolicy: "Delete"},
			steps: []step{dropProfile("lost"), deselect}, end: await("MissingReference"), inEU: intact, inUS: intact},
		{what: "deselected by an edit whose overrides clash in another member", spec: e.furnished("", "Delete"),
			steps: []step{patch(`{"spec":{"placement":{"clusterNames":["eu"]},"overrides":[
				{"placement":{"clusterNames":["eu","us"]},"target":{"kind":"ConfigMap","name":"settings"},"remove":["/data/level"]},
				{"placement":{"clusterNames":["eu","ap"]},"target":{"kind":"ConfigMap","name":"settings"},"remove":["/data/level"]}]}}`)},
			end: await("Invalid", "for member eu"), inEU: intact, inUS: intact},
		{what: "a member's label is mistyped and restored", spec: selecting("mistyped", e.furnished("", "Delete")),
			steps: []step{relabel("mistyped", "yse", "us"), deselectedWaits, relabel("mistyped", "yes", "us"), synced}, end: synced, inEU: intact, inUS: intact},
		{what: "its selector is mistyped and matches nothing", spec: e.furnished("", "Delete"),
			steps: []step{patch(`{"spec":{"placement":{"clusterSelector":{"matchLabels":{"no":"such"}}}}}`), await("NoClusters")},
			end:   await("NoClusters", "nothing is removed"), inEU: intact, inUS: intact},
		{what: "every member loses the label, one after another", spec: selecting("vanishing", e.furnished("", "Delete")),
			steps: []step{relabel("vanishing", "no", "us"), deselectedWaits, relabel("vanishing", "no", "eu"), await("NoClusters")},
			end:   await("NoClusters", "nothing is removed"), inEU: intact, inUS: intact},
	}

	var names []string
	for _, c := range cases {
		names = append(names, unique("policy"))
		e.federate(names[len(names)-1], c.spec)
	}
	for i, c := range cases {
		c.source = e.awaitSource(names[i], "Synced", 2, 2)
		c.eu, c.us = e.moveIn(eu, names[i]), e.moveIn(us, names[i])
		var finalizers []string
		if strings.HasPrefix(string(c.spec.DeletionPolicy), "Delete") {
			finalizers = []string{"atoll.dev/cleanup"}
		}
		e.wantEqual(c.what+": finalizers", finalizers, c.source.Finalizers)
	}
	a := e.audit()
	for _, c := range cases {
		for _, step := range c.steps {
			step(e, c.source.Name)
		}
	}
	m.stop()
	a.wantNoWrites(eu, us)

	e.start(noDelay, noCrowd)
	// The namespaces that terminate give every wrong removal time to show.
	for _, c := range cases {
		c.end(e, c.source.Name)
	}
	for _, c := range cases {
		e.run(c.what, func(e *env) {
			c.end(e, c.source.Name)
			var events []string
			for t, want := range map[*tenancy]fate{&c.eu: c.inEU, &c.us: c.inUS} {
				e.wantFate(want, *t)
				for _, object := range map[fate][]string{emptied: {"ConfigMap/settings", "NetworkPolicy/deny"}, razed: {"Namespace/" + t.name}}[want] {
					events = append(events, fmt.Sprintf("deleted %s in member %s", object, t.member.Name))
				}
				if want == razed {
					e.wantNoNamespace(t.member, t.name) // a removal ends only once its namespace has
				}
			}
			slices.Sort(events)
			e.eventually(fmt.Sprintf("the events %q", events), func() error {
				got := e.messagesOf(c.source, "Deleted")
				return unless(slices.Equal(events, got), "there are %q", got)
			})
		})
	}
}
