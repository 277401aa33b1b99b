package framework

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// Join registers members under their own names, and waits until they are Ready.
func (e *Env) Join(members ...*testbed.Cluster) {
	e.Helper()
	for _, c := range members {
		e.AddMember(c.Name, c)
	}
	for _, c := range members {
		e.AwaitMember(c.Name, "Healthy")
	}
}

// JoinThrough registers the member behind g, and waits until it is Ready.
func (e *Env) JoinThrough(g *Gateway) {
	e.Helper()
	e.AddMember(g.Cluster.Name, g.Cluster, g.Route)
	e.AwaitMember(g.Cluster.Name, "Healthy")
}

// JoinWithAtollctl is Join with the role that `atollctl join` computes from the kinds that the member serves and the
// running controller-manager allows. Calling it again updates the role. The ServiceAccount of a Push member stays for
// the next test that joins c in this way.
func (e *Env) JoinWithAtollctl(c *testbed.Cluster, flags ...string) {
	e.Helper()
	flags = append([]string{"--member-context", c.Name}, flags...)
	if !e.IsPull() {
		e.Atollctl(append([]string{"join", c.Name}, flags...)...).Want(0)
		return
	}
	if e.pull.joined[c.Name] == nil {
		e.CreateCluster(c.Name, c)
		e.pull.replace(c.Name, &pullMember{cluster: c})
	}
	e.pull.install(c.Name, c, flags...)
	e.pull.startAgents()
	e.AwaitMember(c.Name, "Healthy")
}

// JoinMixed joins eu and ap as Push members and us as a Pull member, runs pods in all three, and returns the agent of
// us. A controller-manager must be running.
func (e *Env) JoinMixed() *Agent {
	e.Helper()
	eu, us, ap := fleet.Members[0], fleet.Members[1], fleet.Members[2]
	e.RunFakeKubelets(eu, us, ap)
	e.Join(eu, ap)
	return e.JoinPull(us, NoLeaderElection)
}

// AddMember registers c under a name without pinning its cluster ID, and doesn't wait for it. The edits apply to the
// kubeconfig of the process that writes to c: the controller-manager or an agent.
func (e *Env) AddMember(name string, c *testbed.Cluster, edits ...KubeconfigEdit) {
	e.Helper()
	e.CreateCluster(name, c, edits...)
	if e.IsPull() {
		e.pull.replace(name, &pullMember{cluster: c, edits: edits})
		e.pull.startAgents()
	}
}

// CreateCluster is AddMember, but neither starts nor stops an agent.
func (e *Env) CreateCluster(name string, c *testbed.Cluster, edits ...KubeconfigEdit) {
	e.Helper()
	switch {
	case e.IsPull():
		e.Succeeds(e.Clusters.Create(e.Ctx, &v1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ClusterSpec{Mode: v1alpha1.ClusterModePull},
		}, metav1.CreateOptions{}))
	case len(edits) == 0:
		e.RegisterPush(name, c.Endpoint, TokenCredential(c))
	default:
		e.RegisterPush(name, "", map[string][]byte{"kubeconfig": e.Kubeconfig(c, edits...)})
	}
}

// RegisterPush creates the Secret and the Cluster of a Push member, both with the given name.
func (e *Env) RegisterPush(name, endpoint string, data map[string][]byte) {
	e.Helper()
	e.SetSecret(name, data)
	e.Succeeds(e.Clusters.Create(e.Ctx, &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.ClusterSpec{APIEndpoint: endpoint, SecretRef: &v1alpha1.SecretReference{Name: name}},
	}, metav1.CreateOptions{}))
}

// RepointMember makes a member's name refer to another cluster, by replacing its credential or by moving its agent. A
// Push member must have been added with an edit, so that its Cluster has no apiEndpoint.
func (e *Env) RepointMember(name string, c *testbed.Cluster) {
	e.Helper()
	if !e.IsPull() {
		e.SetSecret(name, map[string][]byte{"kubeconfig": e.Kubeconfig(c)})
		return
	}
	e.pull.replace(name, &pullMember{cluster: c})
	e.pull.startAgents()
}

// Unjoin deletes a Cluster. Its agent keeps running, and the host denies its requests.
func (e *Env) Unjoin(name string) {
	e.Helper()
	e.pull.markUnjoined(name)
	e.NoError(e.Clusters.Delete(e.Ctx, name, metav1.DeleteOptions{}))
}

// GetMember returns a Cluster.
func (e *Env) GetMember(name string) *v1alpha1.Cluster {
	e.Helper()
	cluster, err := e.Clusters.Get(e.Ctx, name, metav1.GetOptions{})
	e.NoError(err)
	return cluster
}

// PatchMember sends a merge patch for a Cluster.
func (e *Env) PatchMember(name, patch string) {
	e.Helper()
	e.Succeeds(e.Clusters.Patch(e.Ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

// SetMemberLabel sets a label on some Clusters.
func (e *Env) SetMemberLabel(key, value string, members ...string) {
	e.Helper()
	for _, name := range members {
		e.PatchMember(name, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, key, value))
	}
}

// ShortenLease gives a Pull member ShortLease, for a test that waits for its heartbeats. It does nothing in Push
// mode.
func (e *Env) ShortenLease(name string) {
	e.Helper()
	if e.IsPull() {
		e.PatchMember(name, fmt.Sprintf(`{"spec":{"leaseDurationSeconds":%.0f}}`, ShortLease.Seconds()))
	}
}

// AwaitMember waits until a member's Ready condition has a reason, and a message that mentions some words.
func (e *Env) AwaitMember(name, reason string, mentions ...string) (cluster *v1alpha1.Cluster) {
	e.Helper()
	e.Eventually(fmt.Sprintf("member %s to be %s %q", name, reason, mentions), func() (err error) {
		cluster, err = e.Clusters.Get(e.Ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return CheckCondition(cluster.Status.Conditions, cluster.Generation, "Ready", "Healthy", reason, mentions)
	})
	return cluster
}

// AwaitMemberCondition waits until a member's condition is want, which is "Status/Reason" or "absent", and its
// message mentions some words.
func (e *Env) AwaitMemberCondition(name, conditionType, want string, mentions ...string) *v1alpha1.Cluster {
	e.Helper()
	return e.AwaitMemberConditionOn(e.Clusters, name, conditionType, want, mentions...)
}

// AwaitMemberConditionOn is AwaitMemberCondition for the host that api connects to.
func (e *Env) AwaitMemberConditionOn(
	api typed.ClusterInterface, name, conditionType, want string, mentions ...string,
) (cluster *v1alpha1.Cluster) {
	e.Helper()
	e.Eventually(fmt.Sprintf("%s of member %s to be %s %q", conditionType, name, want, mentions), func() (err error) {
		cluster, err = api.Get(e.Ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		c := meta.FindStatusCondition(cluster.Status.Conditions, conditionType)
		if c == nil {
			return ErrorUnless(want == "absent", "the status is %+v", cluster.Status)
		}
		ok := string(c.Status)+"/"+c.Reason == want && c.ObservedGeneration == cluster.Generation
		for _, words := range mentions {
			ok = ok && strings.Contains(c.Message, words)
		}
		return ErrorUnless(ok, "at generation %d the status is %+v", cluster.Generation, cluster.Status)
	})
	return cluster
}

// AwaitDisconnected waits for all the conditions that the host sets once a member's heartbeats have stopped.
func (e *Env) AwaitDisconnected(name string) {
	e.Helper()
	e.AwaitMemberCondition(name, "Connected", "False/Disconnected")
	e.AwaitMemberCondition(name, "ImportsResources", "False/Disconnected")
	e.AwaitMemberCondition(name, "Ready", "Unknown/LeaseUpdateStopped")
}

// AwaitTopology waits until a member reports its nodes as want, such as `2 nodes in "west" [a b]`. It counts only the
// Nodes that AddNode has created.
func (e *Env) AwaitTopology(c *testbed.Cluster, want string) {
	e.Helper()
	e.Eventually(c.Name+" to have "+want, func() error {
		status := e.AwaitMember(c.Name, "Healthy").Status
		if status.NodeCount == nil {
			return errors.New("it has no node count")
		}
		own, err := c.Client.CoreV1().Nodes().List(e.Ctx, metav1.ListOptions{LabelSelector: "!" + AddedNodeLabel})
		if err != nil {
			return err
		}
		got := fmt.Sprintf("%d nodes in %q %v", int(*status.NodeCount)-len(own.Items), status.Region, status.Zones)
		return ErrorUnless(got == want, "it has %s", got)
	})
}

// SnapshotMembers returns a check that none of these Clusters has been written since the call. Unlike a watch, it
// can't miss a brief transition while the host is down.
func (e *Env) SnapshotMembers(names ...string) (wantUntouched func(*Env)) {
	e.Helper()
	was := map[string]*v1alpha1.Cluster{}
	for _, name := range names {
		was[name] = e.GetMember(name)
	}
	return func(e *Env) {
		e.Helper()
		for name := range was {
			e.WantEqual("member "+name, was[name], e.GetMember(name))
		}
	}
}

// CheckCondition returns an error unless a condition is current, has the reason, and mentions some words. Its status
// must be True if the reason is good, and False otherwise.
func CheckCondition(
	conditions []metav1.Condition, generation int64, conditionType, good, reason string, mentions []string,
) error {
	c := meta.FindStatusCondition(conditions, conditionType)
	status := metav1.ConditionFalse
	if reason == good {
		status = metav1.ConditionTrue
	}
	return ErrorUnless(c != nil && c.Status == status && c.Reason == reason && c.ObservedGeneration == generation &&
		!slices.ContainsFunc(mentions, func(words string) bool { return !strings.Contains(c.Message, words) }),
		"at generation %d the condition is %v", generation, c)
}
