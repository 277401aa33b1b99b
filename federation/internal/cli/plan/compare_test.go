package plan

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// edit changes a snapshot.
type edit func(*snapshot.Snapshot)

func edits(e ...edit) []edit { return e }

// newTestHost has the members eu and us, and the namespaces a and b, which select both by the label env=prod.
func newTestHost() *snapshot.Snapshot {
	s := snapshot.New(fixtures.Now)
	s.ID = "host"
	for _, name := range []string{"eu", "us"} {
		s.Put(&v1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"env": "prod"}},
			Status:     v1alpha1.ClusterStatus{ClusterID: name},
		})
	}
	s.Put(prodNamespace("a"), prodNamespace("b"))
	return s
}

func prodNamespace(name string) *v1alpha1.FederatedNamespace {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}
	return &v1alpha1.FederatedNamespace{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: 1},
		Spec:       v1alpha1.FederatedNamespaceSpec{Placement: &v1alpha1.Placement{ClusterSelector: selector}},
	}
}

// compareEdits applies the setup to a host, and compares the result with what the proposal makes of it.
func compareEdits(current *snapshot.Snapshot, setup, proposal []edit) (*changeSet, []task, *snapshot.Snapshot) {
	for _, e := range setup {
		e(current)
	}
	proposed := current.Clone()
	for _, e := range proposal {
		e(proposed)
	}
	cs := newChangeSet()
	byMember := cs.compare(current, proposed, nil)
	var tasks []task
	for _, member := range slices.Sorted(maps.Keys(byMember)) {
		tasks = append(tasks, byMember[member]...)
	}
	return cs, tasks, proposed
}

func editNamespace(name string, change func(*v1alpha1.FederatedNamespace)) edit {
	return func(s *snapshot.Snapshot) {
		namespace := s.Namespaces[name].DeepCopy()
		namespace.Generation++
		change(namespace)
		s.Put(namespace)
	}
}

func editCluster(name string, change func(*v1alpha1.Cluster)) edit {
	return func(s *snapshot.Snapshot) {
		cluster := s.Clusters[name].DeepCopy()
		change(cluster)
		s.Put(cluster)
	}
}

func setEnv(member, env string) edit {
	return editCluster(member, func(c *v1alpha1.Cluster) { c.Labels = map[string]string{"env": env} })
}

func deleteOnDeselect(name string) edit {
	return editNamespace(name, func(n *v1alpha1.FederatedNamespace) {
		n.Spec.DeselectPolicy = v1alpha1.DeletionPolicyDelete
	})
}

func setBudget(limit int) edit {
	return func(s *snapshot.Snapshot) { s.Config.MaxPendingDeletions = limit }
}

// fillLedgers gives the namespaces the ledgers that a controller-manager would have written.
func fillLedgers(s *snapshot.Snapshot) {
	for _, namespace := range s.Namespaces {
		namespace.Status.Ledger.Members = []v1alpha1.LedgerEntry{
			{Name: "eu", UID: "eu", ClusterID: "eu"},
			{Name: "us", UID: "us", ClusterID: "us"},
		}
	}
}

// putOrigin adds a Secret in the namespace a that is labelled as an origin.
func putOrigin(name string, value []byte) edit {
	return func(s *snapshot.Snapshot) {
		s.Put(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name, Labels: map[string]string{v1alpha1.LabelCopy: "true"}},
			Data:       map[string][]byte{"value": value},
		})
	}
}

// copyIntoA makes the namespace a copy a Secret.
func copyIntoA(name string) edit {
	return editNamespace("a", func(n *v1alpha1.FederatedNamespace) {
		n.Spec.Copies = []v1alpha1.Copy{{Kind: "Secret", Name: name}}
	})
}

func TestCompareNamespaces(t *testing.T) {
	check := func(name string, setup, proposal []edit, want ...string) {
		t.Run(name, func(t *testing.T) {
			cs, tasks, _ := compareEdits(newTestHost(), setup, proposal)
			var got []string
			for _, c := range cs.Changes {
				got = append(got, fmt.Sprintf("%s: %s %s", c.Member, c.Action, c.Namespace))
			}
			for _, task := range tasks {
				verb := "deliver"
				if task.after.IsRemoval() {
					verb = "remove"
				}
				got = append(got, fmt.Sprintf("%s: %s %s %v", task.member, verb, task.after.Namespace, task.waitsFor))
			}
			for _, p := range cs.Problems {
				got = append(got, fmt.Sprint(p.Source, " ", p.Reason))
			}
			got = append(got, slices.Repeat([]string{"a warning"}, len(cs.Warnings))...)
			expect.Equal(t, "plan", want, got)
		})
	}
	labelA := func(key string) edit {
		return editNamespace("a", func(n *v1alpha1.FederatedNamespace) { n.Spec.Labels = map[string]string{key: "y"} })
	}
	pauseA := func(paused bool) edit {
		return editNamespace("a", func(n *v1alpha1.FederatedNamespace) { n.Spec.Paused = paused })
	}
	approveA := func(hold string) edit {
		return editNamespace("a", func(n *v1alpha1.FederatedNamespace) {
			n.Annotations = map[string]string{v1alpha1.AnnotationApproveDeletion: hold}
		})
	}
	usPulls := func(standby bool) edit {
		return editCluster("us", func(c *v1alpha1.Cluster) {
			c.Spec.Mode = v1alpha1.ClusterModePull
			c.Status.Standby = standby
		})
	}
	validEdit, invalidEdit := labelA("x"), labelA("atoll.dev/x")
	deselectUS := setEnv("us", "test")
	deletingA, deletingB := deleteOnDeselect("a"), deleteOnDeselect("b")
	pauseEU := editCluster("eu", func(c *v1alpha1.Cluster) { c.Spec.Paused = true })
	unacceptUS := editCluster("us", func(c *v1alpha1.Cluster) { c.Spec.Accepted = new(false) })
	rebuildUS := editCluster("us", func(c *v1alpha1.Cluster) { c.Status.ClusterID = "new" })
	held := edits(deletingA, deselectUS, editNamespace("a", func(n *v1alpha1.FederatedNamespace) {
		entry := v1alpha1.LedgerEntry{Name: "us", UID: "us", ClusterID: "us", Removal: &v1alpha1.Removal{
			Cause:  v1alpha1.RemovalCauseDeselected,
			Policy: v1alpha1.DeletionPolicyDelete,
			State:  v1alpha1.RemovalHeld,
		}}
		n.Status.Ledger = v1alpha1.Ledger{Hold: "hold-1", Members: []v1alpha1.LedgerEntry{entry}}
	}))

	check("no change", nil, nil)
	check("an edit", nil, edits(validEdit), "eu: deliver a []", "us: deliver a []")
	check("an edit for members that wait", edits(pauseEU, unacceptUS), edits(validEdit),
		"eu: deliver a [pause]", "us: deliver a [acceptance]")
	check("a pause", nil, edits(pauseA(true)))
	check("the end of a pause", edits(pauseA(true)), edits(pauseA(false)), "eu: deliver a []", "us: deliver a []")
	check("an invalid edit", nil, edits(invalidEdit), "FederatedNamespace/a Invalid")
	check("a source that stays invalid", edits(invalidEdit), nil, "a warning")
	check("a rebuilt member", edits(deletingA), edits(rebuildUS), "us: deliver a []", "us: deliver b []")

	check("a label deselects", edits(deletingA), edits(deselectUS), "us: retain b", "us: remove a [delay]")
	check("one plan ends Retain and deselects", nil, edits(deletingA, deselectUS),
		"us: retain b", "us: remove a [delay]", "a warning")
	check("what was left behind stays", edits(deselectUS), edits(deletingA), "a warning")
	check("within the deletion budget", edits(deletingA, deletingB, setBudget(2), fillLedgers), edits(deselectUS),
		"us: remove a [delay]", "us: remove b [delay]")
	check("over the deletion budget", edits(deletingA, deletingB, setBudget(1), fillLedgers), edits(deselectUS),
		"us: remove a [approval]", "us: remove b [approval]")
	check("an empty match removes nothing", edits(deletingA), edits(deselectUS, setEnv("eu", "test")),
		"eu: retain a", "us: retain a", "eu: retain b", "us: retain b",
		"FederatedNamespace/a NoClusters", "FederatedNamespace/b NoClusters")
	check("an approval", held, edits(approveA("hold-1")), "us: remove a []")
	check("an approval of another hold", held, edits(approveA("hold-0")))
	check("selecting again", held, edits(setEnv("us", "prod")), "us: cancel a", "us: deliver a []", "us: deliver b []")

	check("an edit on a standby host", edits(usPulls(true)), edits(validEdit),
		"eu: deliver a []", "us: deliver a [election]")
	check("a standby host removes nothing", edits(deletingA, fillLedgers, usPulls(true)), edits(deselectUS),
		"us: retain a", "us: retain b")
	check("a Pull member is deselected", edits(deletingA, fillLedgers, usPulls(false)), edits(deselectUS),
		"us: retain b", "us: remove a [delay]")
	check("too much for a Work", edits(usPulls(false)), edits(putOrigin("big", make([]byte, 900<<10)), copyIntoA("big")),
		"eu: deliver a []", "FederatedNamespace/a ApplyFailed")
}

func TestObjectThatMovesBetweenProfilesMayBeDeletedForAMoment(t *testing.T) {
	const role = `{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","metadata":{"name":"it"}}`
	profile := func(name string, hasRole bool) *v1alpha1.NamespaceProfile {
		p := &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
		if hasRole {
			p.Generation = 1
			p.Spec.Manifests = []runtime.RawExtension{{Raw: []byte(role)}}
		}
		return p
	}
	drop, add := updateOf("NamespaceProfile", profile("old", false)), updateOf("NamespaceProfile", profile("new", true))

	for name, test := range map[string]struct {
		objects []*inputObject
		want    []string
	}{
		"dropped first": {[]*inputObject{drop, add}, []string{"eu: delete Role/it", "us: delete Role/it"}},
		"added first":   {[]*inputObject{add, drop}, nil},
	} {
		current := newTestHost()
		current.Put(profile("old", true), profile("new", false))
		current.Namespaces["a"].Spec.Profiles = []string{"old", "new"}
		proposed := current.Clone()
		proposed.Put(drop.typed, add.typed)

		cs := newChangeSet()
		cs.compare(current, proposed, test.objects)
		cs.sort()
		var got []string
		for _, c := range cs.Changes {
			got = append(got, fmt.Sprintf("%s: %s %s", c.Member, c.Action, c.Object))
		}
		expect.Equal(t, name, test.want, got)
	}
}
