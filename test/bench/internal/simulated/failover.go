package simulated

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
	"github.com/atoll-federation/atoll/test/bench/internal/simulator"
)

const (
	workloadCount     = 1000
	workloadNamespace = "apps"
	doomed            = "doomed"
	toleration        = 5 * time.Second

	deployment = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":%[1]q},"spec":{"replicas":2,` +
		`"selector":{"matchLabels":{"app":%[1]q}},"template":{"metadata":{"labels":{"app":%[1]q}},` +
		`"spec":{"containers":[{"name":"app","image":"example.com/app:1","ports":[{"containerPort":8080}]}]}}}}`
)

// spares are enough members to keep the share of members that are down under --unhealthy-cluster-threshold, and to
// leave room for a second move.
var spares = harness.Names("spare", 3)

// failover is a fleet whose workloads all run in one member.
type failover struct {
	*fleet
	workloads *harness.Tracker[*v1alpha1.FederatedWorkload]
	// keys are the workloads' namespace/name, and those of their Deployments.
	keys []string
}

func runFailover(ctx context.Context, o harness.Options, result *report.Result) error {
	count := o.Size(workloadCount)
	if count < 2 {
		return errors.New("one workload moves at no rate; raise the scale")
	}
	return withFleet(ctx, o, result, func(fl *fleet) error {
		f := &failover{fleet: fl}
		o.Logf("placing %d workloads in one member", count)
		if err := f.place(ctx, harness.Names("app", count)); err != nil {
			return err
		}
		o.Logf("killing it")
		return f.manager.Profile(ctx, "moves", func() error { return f.measure(ctx) })
	})
}

func (f *failover) place(ctx context.Context, names []string) (err error) {
	if _, err := f.join(ctx, 0, append([]string{doomed}, spares...)...); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: workloadNamespace}}
	if _, err := f.Host.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	if _, err := f.federate(ctx, []string{workloadNamespace}); err != nil {
		return err
	}
	informer := informers.NewFederatedWorkloadInformer(f.Atoll, workloadNamespace, 0, nil)
	f.workloads, err = harness.Track[*v1alpha1.FederatedWorkload](ctx, f.Harness, "FederatedWorkload", informer)
	if err != nil {
		return err
	}
	for _, name := range names {
		f.keys = append(f.keys, workloadNamespace+"/"+name)
	}
	placed := f.workloads.Expect("Healthy in "+doomed, f.keys, func(w *v1alpha1.FederatedWorkload) bool {
		return healthyIn(w) == doomed
	})
	if err := harness.Each(ctx, harness.Concurrency, names, f.create); err != nil {
		return err
	}
	_, err = placed.Wait(ctx)
	return err
}

func (f *failover) create(ctx context.Context, name string) error {
	_, err := f.Atoll.FederationV1alpha1().FederatedWorkloads(workloadNamespace).Create(ctx, &v1alpha1.FederatedWorkload{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.FederatedWorkloadSpec{
			Manifests:  []runtime.RawExtension{{Raw: fmt.Appendf(nil, deployment, name)}},
			Placement:  &v1alpha1.Placement{ClusterNames: f.members}, // scheduling prefers this order
			Scheduling: v1alpha1.Scheduling{ClusterCount: new(int32(1))},
			Failover: &v1alpha1.Failover{
				Cluster: &v1alpha1.ClusterFailover{TolerationSeconds: new(int32(toleration.Seconds()))},
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("creating FederatedWorkload %s: %w", name, err)
	}
	return nil
}

// healthyIn returns a workload's member, if it has exactly one and is Healthy there.
func healthyIn(w *v1alpha1.FederatedWorkload) string {
	if instances := w.Status.Clusters; len(instances) == 1 && instances[0].Health == v1alpha1.HealthHealthy {
		return instances[0].Name
	}
	return ""
}

func (f *failover) measure(ctx context.Context) error {
	rate, rateErr := f.evictionRate(ctx)
	before, readErr := f.readSettled(ctx)
	if err := errors.Join(rateErr, readErr); err != nil {
		return err
	}
	moved := f.workloads.Expect("Healthy in a spare", f.keys, func(w *v1alpha1.FederatedWorkload) bool {
		return slices.Contains(spares, healthyIn(w))
	})
	killed := time.Now()
	if err := f.sim.Kill(doomed); err != nil {
		return err
	}
	if _, err := f.await(ctx, "new instances", spares, len(f.keys), func(c simulator.Counters) int {
		return c.Deployments
	}); err != nil {
		return err
	}
	if _, err := moved.Wait(ctx); err != nil {
		return err
	}
	// A second move would come a toleration after the first.
	if err := f.Observe(ctx, 2*toleration); err != nil {
		return err
	}
	after, readErr := f.read()
	histories, historiesErr := f.sim.Histories(spares...)
	metrics, metricsErr := f.manager.Metrics(ctx)
	if err := errors.Join(readErr, historiesErr, metricsErr); err != nil {
		return err
	}

	var arrivals []time.Time
	wrong := 0
	for _, key := range f.keys {
		w, _ := f.workloads.Get(key)
		arrived, once := checkMove(w, key, histories)
		arrivals = append(arrivals, arrived)
		if !once {
			wrong++
		}
	}
	slices.SortFunc(arrivals, time.Time.Compare)
	count, interval := float64(len(f.keys)), 1000/rate
	figure := func(name, unit string, target report.Target) *report.Figure {
		return f.result.Figure(fmt.Sprintf("A member with %d workloads dies: %s", len(f.keys), name), unit, target)
	}
	figure("not moved exactly once", "workloads", report.AlwaysAtMost(0)).Add(float64(wrong))
	figure("atoll_evictions_total is off by", "evictions", report.AlwaysAtMost(0)).
		Add(math.Abs(metrics.Sum("atoll_evictions_total") - count))
	apart := arrivals[len(arrivals)-1].Sub(arrivals[0]).Seconds() * 1000 / (count - 1)
	pace := figure("mean time between moves", "ms", report.NoTarget)
	pace.Add(apart)
	pace.AddBaseline("--eviction-rate", interval)
	figure("that is off the set rate by", "%", report.AtMost(5)).Add(100 * math.Abs(apart/interval-1))
	const window = 10 * time.Second
	burst := figure(fmt.Sprintf("most moves in any %.0f s", window.Seconds()), "moves", report.RatioAtMost(1.1))
	burst.Add(float64(mostWithin(arrivals, window)))
	burst.AddBaseline("--eviction-rate", rate*window.Seconds())
	figure("first move after its death", "s", report.NoTarget).Add(arrivals[0].Sub(killed).Seconds())
	figure("host writes per move", "writes", report.NoTarget).Add(float64(after.hostWrites-before.hostWrites) / count)
	figure("controller CPU meanwhile", "cores", report.NoTarget).Add(after.coresSince(before))
	f.result.Note(fmt.Sprintf("One of %d members dies, and the toleration is %s. A move is timed by the "+
		"first write of its new instance.", len(f.members), toleration))
	return nil
}

// evictionRate returns --eviction-rate as the leader has published it on its Lease.
func (f *failover) evictionRate(ctx context.Context) (float64, error) {
	lease, err := f.Host.Client.CoordinationV1().Leases(harness.Namespace).
		Get(ctx, "atoll-controller-manager", metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	var settings struct {
		EvictionRate float64 `json:"evictionRate"`
	}
	if noted := lease.Annotations[v1alpha1.KeyPrefix+"settings"]; json.Unmarshal([]byte(noted), &settings) != nil ||
		settings.EvictionRate <= 0 {
		return 0, fmt.Errorf("the settings on the leader's Lease have no eviction rate: %q", noted)
	}
	return settings.EvictionRate, nil
}
