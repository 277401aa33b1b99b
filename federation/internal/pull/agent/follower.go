package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
	"github.com/atoll-federation/atoll/util/deliverer"
	"github.com/atoll-federation/atoll/util/mirror"
)

// follower applies the Works of one host.
type follower struct {
	Config
	leader     *heartbeat.Leader
	namespace  string
	works      *mirror.Mirror[*v1alpha1.Work, *v1alpha1.Work]
	secrets    *mirror.Mirror[*corev1.Secret, *corev1.Secret]
	registry   *prometheus.Registry
	dispatcher *delivery.Dispatcher
	lane       delivery.Lane
	// Works and statuses have a queue each, so that a host that is slow to take a status holds up no bundle.
	intake, reports *deliverer.Deliverer[string]

	// mu is never held across a request.
	mu sync.Mutex
	// records are by the Work's name.
	records map[string]*record
	// unheard is set from a question that the host left waiting until its next answer.
	unheard bool
	// open has the recent questions that may be unanswered.
	open []*question
}

// record is what is known of one Work.
type record struct {
	source model.SourceRef
	uid    types.UID
	// generation is the last one that was taken in. It became bundle, or else fault.
	generation int64
	bundle     *bundle.Bundle
	fault      error

	question *question
	acts     []v1alpha1.WorkAct

	// found is status.found. surveying is set while the lane has yet to find any.
	found     []string
	surveying bool
}

func newFollower(config Config, leader *heartbeat.Leader, namespace string, member member.Handle) *follower {
	f := &follower{
		Config: config, leader: leader, namespace: namespace, registry: prometheus.NewRegistry(), records: map[string]*record{},
		intake: deliverer.New[string](config.Clock), reports: deliverer.New[string](config.Clock),
	}
	options := config.Delivery
	options.Federation = leader.Terms.Federation
	for _, kind := range leader.Terms.Kinds {
		options.Kinds = append(options.Kinds, schema.ParseGroupKind(kind))
	}
	for _, kind := range leader.Terms.WorkloadKinds {
		options.WorkloadKinds = append(options.WorkloadKinds, schema.ParseGroupKind(kind))
	}
	f.dispatcher = delivery.NewDispatcher(options, config.Clock, f.registry)
	f.dispatcher.Listen(delivery.AnyKind, f)
	f.dispatcher.MemberChanged(member)
	f.lane = f.dispatcher.Targets()[0].Lane

	changed := func(name cache.ObjectName) { f.intake.Deliver(name.Name) }
	f.works = mirror.New(mirror.Source{Client: leader.Atoll.RESTClient(), Resource: "works", Namespace: namespace}, trim[*v1alpha1.Work], changed)
	f.secrets = mirror.New(mirror.Source{
		Client: leader.Core.RESTClient(), Resource: "secrets", Namespace: namespace, FieldSelector: bundle.CopiesSelector,
	}, trim[*corev1.Secret], changed)
	return f
}

func trim[O mirror.Object](object O) O {
	object.SetManagedFields(nil)
	return object
}

func (f *follower) run(ctx context.Context) {
	f.Metrics.MustRegister(f.registry)
	defer f.Metrics.Unregister(f.registry)
	var running sync.WaitGroup
	running.Go(func() { f.works.Run(ctx) })
	running.Go(func() { f.secrets.Run(ctx) })
	running.Go(func() { f.intake.Run(ctx, 1, f.takeIn) })
	running.Go(func() { f.reports.Run(ctx, f.Delivery.Workers, f.report) })
	f.dispatcher.Run(ctx)
	running.Wait()
}

// work returns nil for a Work that is gone, or that no host would have named so.
func (f *follower) work(name string) *v1alpha1.Work {
	if work := f.works.Get(f.namespace, name); work != nil && bundle.WorkName(model.SourceRef(work.Spec.Source)) == name {
		return work
	}
	return nil
}

// takeIn brings the lane up to date with a Work. It makes no request.
func (f *follower) takeIn(_ context.Context, name string) error {
	work := f.work(name)
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.records[name]
	if r != nil && (work == nil || work.UID != r.uid || work.Spec.Source != string(r.source)) {
		r.withdraw()
		f.lane.Drop(r.source)
		delete(f.records, name)
		r = nil
	}
	if work == nil {
		return nil
	}
	if r == nil {
		r = &record{source: model.SourceRef(work.Spec.Source), uid: work.UID, acts: work.Status.Acts}
		f.records[name] = r
		f.beginFound(r, work)
	}
	if r.generation != work.Generation || r.fault != nil {
		f.put(r, work)
	}
	f.hear(r, delivery.AnswerOf(work))
	f.reports.Backfill(name)
	return nil
}

// put needs the lock held.
func (f *follower) put(r *record, work *v1alpha1.Work) {
	terms := f.leader.Terms
	r.withdraw()
	desired, err := bundle.FromWork(work.Spec, f.secrets.Get(f.namespace, work.Name), terms.Federation, terms.ClusterID)
	if err != nil {
		// The last good bundle stays in force, but for a pause, and deletes nothing.
		if last, _ := f.lane.Get(r.source); last != nil {
			f.lane.Put(bundle.Order{Bundle: last, Paused: work.Spec.Paused})
		}
		if r.bundle = nil; !errors.Is(err, bundle.ErrCopiesOutdated) {
			r.generation, r.fault = work.Generation, err
		}
		return
	}

	order := bundle.Order{Bundle: desired, Paused: work.Spec.Paused, Urgent: !work.Spec.Backfill, FindWorkloads: r.surveying}
	if status := work.Status; status.ClusterID == terms.ClusterID && status.ObservedGeneration == work.Generation {
		order.Previous, order.Urgent = new(delivery.ResultOf(status)), false
	} else if status.ClusterID == terms.ClusterID {
		// It was offered before, so its objects may well exist.
		order.Previous = &model.Result{Jobs: delivery.ResultOf(status).Jobs}
	} else if len(work.Spec.Jobs) > 0 {
		order.Previous = &model.Result{Jobs: work.Spec.Jobs}
	}
	r.generation, r.bundle, r.fault = work.Generation, desired, nil
	f.lane.Put(order)
}

// MembersChanged implements delivery.Listener. The one member never changes its lane.
func (*follower) MembersChanged() {}

// ResultChanged implements delivery.Listener.
func (f *follower) ResultChanged(source model.SourceRef) {
	f.reports.Deliver(bundle.WorkName(source))
}

// Adopted implements delivery.Listener.
func (f *follower) Adopted(source model.SourceRef, _, object string) {
	f.note(source, delivery.ActAdopted, object)
}

// Deleted implements delivery.Listener.
func (f *follower) Deleted(source model.SourceRef, _, object string) {
	f.note(source, delivery.ActDeleted, object)
}

// LeftBehind implements delivery.Listener.
func (f *follower) LeftBehind(source model.SourceRef, _, object string) {
	f.note(source, delivery.ActLeftBehind, object)
}

const (
	// maxActs is the limit of status.acts in the schema.
	maxActs = 20
	// actsWait lets acts go out with the result that follows them.
	actsWait = 250 * time.Millisecond
)

func (f *follower) note(source model.SourceRef, action, object string) {
	glog.Infof("%s %q for %s", action, object, source)
	name := bundle.WorkName(source)
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.records[name]
	if r == nil {
		return
	}
	act := v1alpha1.WorkAct{Serial: 1, Action: action, Object: object}
	if len(r.acts) > 0 {
		act.Serial += r.acts[len(r.acts)-1].Serial
	}
	r.acts = append(slices.Clip(r.acts[max(0, len(r.acts)+1-maxActs):]), act)
	f.reports.DeliverAfter(name, actsWait)
}
