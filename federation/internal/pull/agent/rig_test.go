package agent

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
	"github.com/atoll-federation/atoll/test/localfleet"
)

const (
	memberName      = "edge"
	memberNamespace = v1alpha1.MemberNamespacePrefix + memberName
)

// rig is a host's lane and an agent's follower, with one real server as both host and member.
type rig struct {
	t      *testing.T
	kube   kubernetes.Interface
	atoll  typed.FederationV1alpha1Interface
	member member.Handle

	lane                delivery.Lane
	agent               *follower
	stopHost, stopAgent func()
	// targets counts the calls of TargetsChanged.
	targets atomic.Int64
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, stopHost: func() {}, stopAgent: func() {}}
	fleet, err := localfleet.Start(t.Context(), localfleet.Options{})
	r.check(err)
	t.Cleanup(func() { r.check(fleet.Close()) })
	r.check(fleet.InstallCRDs(t.Context()))
	r.kube, r.atoll = fleet.Host.Client, typed.NewForConfigOrDie(fleet.Host.Config)
	_, err = r.kube.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: memberNamespace}}, metav1.CreateOptions{})
	r.check(err)

	self, err := cluster.NewSelf(memberName, fleet.Host.Config, cluster.Options{
		MonitorPeriod: time.Second, HealthTimeout: time.Minute, ZoneRefreshPeriod: time.Hour,
		Thresholds: cluster.Thresholds{Failure: 100, Success: 1}, QPS: 1000, Burst: 1000,
	}, clock.RealClock{}, prometheus.NewRegistry(), func() {})
	r.check(err)
	self.SetHealthPath("/healthz")
	t.Cleanup(background(t.Context(), self.Run))
	r.await("a session", "true", func() string {
		r.member = self.Member()
		return fmt.Sprint(r.member.Session != nil)
	})
	t.Cleanup(func() {
		r.stopAgent()
		r.stopHost()
	})
	return r
}

func (r *rig) restartHost() {
	r.stopHost()
	d := delivery.NewDispatcher(delivery.Options{Federation: "fed", Workers: 2, Patience: time.Hour}, clock.RealClock{}, prometheus.NewRegistry())
	d.Listen(delivery.AnyKind, r)
	d.UseWorks(delivery.WorkOptions{Atoll: r.atoll, Core: r.kube.CoreV1(), QPS: 1000, Burst: 1000})
	d.MemberChanged(member.Handle{Name: memberName, ClusterID: r.member.ClusterID, Pull: true, WorksAllowed: true, Election: model.Elected})
	r.lane, r.stopHost = d.Targets()[0].Lane, background(r.t.Context(), d.Run)
}

func (r *rig) restartAgent() {
	r.stopAgent()
	leader := &heartbeat.Leader{
		Connection: &heartbeat.Connection{Atoll: r.atoll, Core: r.kube.CoreV1()},
		Terms: v1alpha1.MemberClusterAnnounceStatus{
			ClusterID: r.member.ClusterID, Federation: "fed", Kinds: []string{"ConfigMap"}, WorkloadKinds: []string{"Deployment.apps", "Job.batch"},
		},
	}
	config := Config{Delivery: delivery.Options{Workers: 2, Patience: time.Hour}, Clock: clock.RealClock{}, Metrics: prometheus.NewRegistry()}
	r.agent = newFollower(config, leader, memberNamespace, r.member)
	r.stopAgent = background(r.t.Context(), r.agent.run)
}

func (r *rig) MembersChanged()                                                 { r.targets.Add(1) }
func (*rig) ResultChanged(model.SourceRef)                                     {}
func (*rig) Adopted(_ model.SourceRef, _, _ string)                            {}
func (*rig) Deleted(_ model.SourceRef, _, _ string)                            {}
func (*rig) LeftBehind(_ model.SourceRef, _, _ string)                         {}
func (*rig) ConfirmDelete(context.Context, *bundle.Bundle, model.Member) error { return nil }

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) await(what, want string, get func() string) {
	r.t.Helper()
	var got string
	err := wait.PollUntilContextTimeout(r.t.Context(), 20*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
		got = get()
		return got == want, nil
	})
	if err != nil {
		r.check(errors.Join(err, fmt.Errorf("%s: got %q, want %q", what, got, want)))
	}
}

func (r *rig) work(source model.SourceRef) *v1alpha1.Work {
	r.t.Helper()
	work, err := r.atoll.Works(memberNamespace).Get(r.t.Context(), bundle.WorkName(source), metav1.GetOptions{})
	r.check(err)
	return work
}
