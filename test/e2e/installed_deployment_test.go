package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// TestInstalledDeployment runs the controller-manager with the chart's own flags, and so with the default timeouts.
func TestInstalledDeployment(t *testing.T) {
	e := framework.NewEnv(t)
	deployed := startReplicas(e)
	for _, c := range fleet.Members {
		e.JoinWithAtollctl(c)
	}

	e.Run("a hung member holds up no other, and catches up", func(e *framework.Env) {
		name := e.FederateAndWait(spec{}, 3)
		e.Hang(us)
		e.PatchSource(name, `{"spec":{"labels":{"team":"a"}}}`)
		e.AwaitLabels(eu, name, stringMap{"team": "a"})
		e.AwaitLabels(ap, name, stringMap{"team": "a"})
		e.AwaitSource(name, "ClusterNotReady", 2, 3, "us", "Unreachable")
		e.NoError(us.Resume())
		e.AwaitLabels(us, name, stringMap{"team": "a"})
		e.AwaitSource(name, "Synced", 3, 3)
	})

	e.Run("killing the leader loses no change and deletes nothing", func(e *framework.Env) {
		killLeaderDuringChanges(e, func() { deployed.killLeader(e) })
	})
}

func killLeaderDuringChanges(e *framework.Env, kill func()) {
	e.Helper()
	duringChanges(e, func(change func()) {
		killed := e.Leader()
		kill()
		// If the Lease had been released, a new leader would handle the next changes at once, and the test would show
		// nothing.
		e.WantEqual("the Lease's holder", killed, e.Leader())
		change()
		e.Eventually("a new leader", func() error { return framework.ErrorUnless(e.Leader() != killed, "there is none") })
	})
}

// duringChanges changes sources before and after disrupt, and whenever disrupt calls change. It then checks that
// every change has reached all three members, and that nothing was deleted.
func duringChanges(e *framework.Env, disrupt func(change func())) {
	e.Helper()
	a := e.StartAudit()
	idle := e.AddTeamObject(eu, e.FederateAndWait(e.SampleSpec("Delete", "Delete"), 3))
	profile := e.NewProfile(profileSpec{Manifests: e.Manifests(framework.QuotaYAML(0))})
	edited := e.FederateAndWait(spec{Profiles: []string{profile}, DeletionPolicy: "Delete"}, 3)
	uid := e.GetNamespace(eu, edited).UID

	// Each change has its own visible result, so a later change can't hide a lost one. The profile is the exception.
	labels, added := stringMap{}, []string(nil)
	change := func() {
		for range 8 {
			name := framework.UniqueName("added")
			labels[name], added = "yes", append(added, name)
			e.Federate(name, e.SampleSpec("Delete", "Delete"))
			e.PatchSource(edited, fmt.Sprintf(`{"spec":{"labels":{%q:"yes"}}}`, name))
			e.SetProfile(profile, profileSpec{Manifests: e.Manifests(framework.QuotaYAML(len(added)))})
		}
	}
	change()
	disrupt(change)
	change()

	for _, name := range append(added, edited, idle.Name) {
		e.AwaitSource(name, "Synced", 3, 3)
	}
	for _, c := range fleet.Members {
		e.AwaitLabels(c, edited, labels)
		e.Object(c, edited, "ResourceQuota/default").AwaitField("spec.hard.pods", fmt.Sprint(len(added)))
		for _, name := range added {
			e.Object(c, name, "ConfigMap/settings").Get()
			e.Object(c, name, "NetworkPolicy/deny").Get()
		}
	}
	a.WantNoDeletes(append([]*testbed.Cluster{host}, fleet.Members...)...)
	e.WantState(framework.Intact, idle)
	e.WantEqual("UID", uid, e.GetNamespace(eu, edited).UID)
}

// replicaCount is the chart's default.
const replicaCount = 2

// startReplicas runs local processes in place of the installed Deployment's pods, and waits until all are ready.
func startReplicas(e *framework.Env) *localReplicas {
	e.Helper()
	s := &localReplicas{owner: e, pod: e.ManagerDeployment().Spec.Template.Spec}
	for range replicaCount {
		s.running = append(s.running, s.start())
	}
	return s
}

// localReplicas are local processes with the arguments, the ServiceAccount and the probes of the Deployment's pods.
type localReplicas struct {
	// owner is the test at whose end the processes stop.
	owner   *framework.Env
	pod     corev1.PodSpec
	running []*framework.Process
}

func (s *localReplicas) start() *framework.Process {
	e, container := s.owner, s.pod.Containers[0]
	args := slices.Concat(container.Args, []string{e.AsServiceAccount(framework.SystemNamespace, s.pod.ServiceAccountName)})
	m := e.LaunchProcess("the controller-manager", e.Binary("controller-manager"), args, nil)
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		e.Eventually(probe.HTTPGet.Path, func() error {
			_, err := m.Get(probe.HTTPGet.Path)
			return err
		})
	}
	return m
}

// killLeader sends SIGKILL to the one that has the Lease, and starts it again as a kubelet would.
func (s *localReplicas) killLeader(e *framework.Env) {
	e.Helper()
	i := slices.IndexFunc(s.running, func(m *framework.Process) bool { return m.MustMetric("atoll_leader") == 1 })
	if i < 0 {
		e.Fatal("no replica leads")
	}
	s.running[i].Kill()
	s.running[i] = s.start()
}
