package framework

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// TeamNamespace is a snapshot of a namespace in one member. The namespace has the objects of a SampleSpec, and one
// object of a team's own, which Atoll doesn't manage. Tests of removals use it to check exactly what was deleted.
type TeamNamespace struct {
	Member *testbed.Cluster
	Name   string
	// Versions has the UID and the resource version of each object.
	Versions map[string]string
}

// NamespaceState is what has happened to a TeamNamespace since its snapshot.
type NamespaceState string

const (
	// Intact means that nothing was deleted or changed.
	Intact NamespaceState = "everything is untouched"
	// Emptied is the result of the policy DeleteContents.
	Emptied NamespaceState = "Atoll's objects are gone, and the namespace and the team's object are untouched"
	// Deleted is the result of the policy Delete.
	Deleted NamespaceState = "the namespace is terminating or gone"
)

// AddTeamObject creates a team's own ConfigMap in a namespace that has a SampleSpec, and returns a snapshot.
func (e *Env) AddTeamObject(c *testbed.Cluster, name string) TeamNamespace {
	e.Helper()
	own := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "teams-own"}}
	e.Succeeds(c.Client.CoreV1().ConfigMaps(name).Create(e.Ctx, own, metav1.CreateOptions{}))
	t := TeamNamespace{Member: c, Name: name}
	t.Versions = e.CurrentVersions(t)
	if len(t.Versions) != 4 {
		e.Fatalf("namespace %s in %s lacks objects of a SampleSpec: it has %v", name, c.Name, t.Versions)
	}
	return t
}

// CurrentVersions returns what t.Versions would be now, without the objects that are gone or terminating.
func (e *Env) CurrentVersions(t TeamNamespace) map[string]string {
	e.Helper()
	versions := map[string]string{}
	for key, o := range map[string]Object{
		"namespace": e.Object(t.Member, "", "Namespace/"+t.Name),
		"teams-own": e.Object(t.Member, t.Name, "ConfigMap/teams-own"),
		"settings":  e.Object(t.Member, t.Name, "ConfigMap/settings"),
		"deny":      e.Object(t.Member, t.Name, "NetworkPolicy/deny"),
	} {
		live, err := o.API.Get(e.Ctx, o.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		e.NoError(err)
		if live.GetDeletionTimestamp() == nil {
			versions[key] = fmt.Sprint(live.GetUID(), "@", live.GetResourceVersion())
		}
	}
	return versions
}

func (e *Env) stateOf(t TeamNamespace) NamespaceState {
	e.Helper()
	switch now := e.CurrentVersions(t); {
	case now["namespace"] == "":
		return Deleted
	case maps.Equal(now, t.Versions):
		return Intact
	case maps.Equal(now, map[string]string{"namespace": t.Versions["namespace"], "teams-own": t.Versions["teams-own"]}):
		return Emptied
	default:
		return NamespaceState(fmt.Sprintf("%v has become %v", t.Versions, now))
	}
}

// WantState fails the test unless each namespace is in the wanted state.
func (e *Env) WantState(want NamespaceState, tenancies ...TeamNamespace) {
	e.Helper()
	for _, t := range tenancies {
		if got := e.stateOf(t); got != want {
			e.Errorf("%s in %s: %s; want: %s", t.Name, t.Member.Name, got, want)
		}
	}
}

// AwaitState waits until a namespace is in the wanted state. It ends the test at once if the namespace is deleted and
// shouldn't be.
func (e *Env) AwaitState(want NamespaceState, t TeamNamespace) {
	e.Helper()
	e.Eventually(fmt.Sprintf("%s in %s to be so that %s", t.Name, t.Member.Name, want), func() error {
		got := e.stateOf(t)
		if got == Deleted && want != Deleted {
			e.Fatalf("%s in %s: %s; want: %s", t.Name, t.Member.Name, got, want)
		}
		return ErrorUnless(got == want, "%s", got)
	})
}
