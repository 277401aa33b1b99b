// Package delivery carries bundles into members. Every source takes this one path: its controller
// renders a Bundle, puts it into the Lane of each placed member, and reads back a Result. The lane of a Pull member
// stores the bundle in a Work, from which that member's agent puts it into a lane of its own.
//
// It guarantees that:
//   - it writes only by server-side apply, and only an object that is absent, its source's, or being
//     adopted;
//   - it deletes only for a bundle, never for the lack of one: a bundle that is dropped is only forgotten;
//   - it deletes only what that bundle's source UID last applied, or a RoleBinding that it is replacing;
//     only once the source's controller has confirmed the bundle against the host; and only the version of
//     the object that it decided on;
//   - a copy that several sources hold is deleted only by the last of them;
//   - a change of a workload's health costs no request, and no health is reported that the session has not seen;
//   - an object that is as wished costs no request, after a restart too;
//   - lanes share no queue, watch or backoff. One waits for others only to begin a session, while many do.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/deliverer"
)

// fleetWorkers is how many bundles the lanes that are at work share among them, with at least one each. More
// requests at once deliver nothing sooner: they take memory, and make probes wait for a core until they time out.
const fleetWorkers = 1024

// A session's first attempt lists the member. After a restart all members are due for that at once, which would
// starve the probes and the leader's Lease. So only so many do it at a time, and one that is slow makes room.
const maxOpenings, openingHold = 32, 2 * time.Second

// Options are the same for every lane.
type Options struct {
	// Federation is the value of the federation label.
	Federation string
	// Kinds are all that a namespace's bundle may hold beside its Namespace, and WorkloadKinds all that a
	// workload's may. Both include the kinds of copies. No other is ever deleted for such a source.
	Kinds, WorkloadKinds manifest.Kinds
	// Paused stops every write and delete in every member.
	Paused bool
	// Workers is the most bundles that a lane works on at once.
	Workers int
	// Patience is how long errors that may pass by themselves last before they count. It must be longer
	// than probes take to notice an outage, so that a member that goes down changes no result.
	Patience time.Duration
}

// OptionsFrom returns the Options that a Config asks for.
func OptionsFrom(cfg *config.Config) Options {
	return Options{
		Federation: cfg.FederationName, Kinds: cfg.ManagedNamespaceKinds(), WorkloadKinds: cfg.ManagedWorkloadKinds(),
		Paused: cfg.Paused, Workers: cfg.MemberWorkers, Patience: cfg.ErrorGracePeriod(),
	}
}

// Target is a member and its lane. The member is Paused if the whole fleet is.
type Target struct {
	member.Handle
	Lane Lane
}

func (t Target) stop() {
	t.Lane.follow(t.Handle, member.Handle{Member: model.Member{Paused: true}})
}

// Listener is the controller of one kind of source. Its methods, Confirm aside, must neither block nor
// call back.
type Listener interface {
	// MembersChanged says that a member came, went or changed, so that every source needs placing again.
	MembersChanged()
	// ResultChanged says that a source stands differently in some lane.
	ResultChanged(model.SourceRef)
	// Adopted says that an object in a member was taken over.
	Adopted(source model.SourceRef, member, object string)
	// Deleted says that an object in a member was deleted.
	Deleted(source model.SourceRef, member, object string)
	// LeftBehind says that a removal has left a namespace which another source of that name applied last.
	LeftBehind(source model.SourceRef, member, object string)
	// ConfirmDelete reads the host live, and returns nil only if it still asks for bundle in this member. Nothing
	// is deleted without it.
	ConfirmDelete(ctx context.Context, desired *bundle.Bundle, member model.Member) error
}

// Dispatcher keeps one Lane for each member. It is the cluster controller's Observer.
type Dispatcher struct {
	options   Options
	clock     clock.WithDelayedExecution
	began     time.Time
	metrics   *metrics
	listeners map[string]Listener
	sessions  sync.WaitGroup
	pool      deliverer.Pool
	openings  *turnstile
	// works is nil in an agent.
	works *works

	mu sync.Mutex
	// targets is sorted by name, and replaced rather than changed.
	targets []Target
	members []model.Member
	lanes   []Lane
	stopped bool
}

// NewDispatcher returns a Dispatcher with no members.
func NewDispatcher(options Options, c clock.WithDelayedExecution, registry prometheus.Registerer) *Dispatcher {
	d := &Dispatcher{
		options: options, clock: c, began: c.Now(), listeners: map[string]Listener{},
		pool: deliverer.Pool{Size: fleetWorkers}, openings: newTurnstile(maxOpenings, openingHold, c),
	}
	d.metrics = newMetrics(registry, d.Targets)
	return d
}

// Members returns every member, sorted by name, and the lane of each. The caller must not modify the slices.
func (d *Dispatcher) Members() ([]model.Member, []Lane) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.members, d.lanes
}

func (d *Dispatcher) uptime() time.Duration {
	return d.clock.Since(d.began)
}

// AnyKind stands for the kinds of source that have no Listener of their own.
const AnyKind = ""

// Listen names the controller of a kind of source. It must be called before any member is known.
func (d *Dispatcher) Listen(kind string, listener Listener) {
	d.listeners[kind] = listener
}

func (d *Dispatcher) listenerFor(source model.SourceRef) Listener {
	kind, _, _ := strings.Cut(string(source), "/")
	return cmp.Or(d.listeners[kind], d.listeners[AnyKind])
}

// Options returns what the Dispatcher was made with.
func (d *Dispatcher) Options() Options {
	return d.options
}

// Targets returns every member, sorted by name. The caller must not change the slice.
func (d *Dispatcher) Targets() []Target {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.targets
}

// Run returns once ctx has ended and every lane's workers and watches have.
func (d *Dispatcher) Run(ctx context.Context) {
	if d.works != nil {
		d.works.run(ctx)
	}
	<-ctx.Done()
	d.mu.Lock()
	d.stopped = true
	for _, t := range d.targets {
		t.stop()
	}
	d.mu.Unlock()
	d.sessions.Wait()
}

// MemberChanged implements cluster.Observer.
func (d *Dispatcher) MemberChanged(m member.Handle) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped {
		return
	}
	targets := slices.Clone(d.targets)
	i, found := d.find(m.Name)
	if !found {
		targets = slices.Insert(targets, i, Target{})
	}
	old, lane := targets[i], targets[i].Lane
	if found && (old.UID != m.UID || old.ClusterID != m.ClusterID) {
		// Nothing that was known of another cluster holds for this one.
		old.stop()
		old, lane = Target{}, nil
	}
	switch {
	case lane != nil:
	case m.Pull:
		lane = newWorkLane(m, d)
	default:
		lane = newDirectLane(m.Name, d)
	}
	m.Paused = m.Paused || d.options.Paused
	lane.follow(old.Handle, m)
	targets[i] = Target{Handle: m, Lane: lane}
	d.setTargets(targets)
}

// MemberRemoved implements cluster.Observer.
func (d *Dispatcher) MemberRemoved(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i, found := d.find(name); found {
		d.targets[i].stop()
		d.metrics.forget(name)
		d.setTargets(slices.Delete(slices.Clone(d.targets), i, i+1))
	}
}

// confirm asks the controller of a bundle whether a lane may delete for it.
func (d *Dispatcher) confirm(ctx context.Context, desired *bundle.Bundle, lane Lane) error {
	targets := d.Targets()
	i := slices.IndexFunc(targets, func(t Target) bool { return t.Lane == lane })
	if i < 0 {
		return errors.New("the member has left")
	}
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	return d.listenerFor(desired.Source).ConfirmDelete(ctx, desired, targets[i].Member)
}

// laneOf returns nil for an unknown member.
func (d *Dispatcher) laneOf(member string) Lane {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i, found := d.find(member); found {
		return d.targets[i].Lane
	}
	return nil
}

func (d *Dispatcher) find(name string) (int, bool) {
	return slices.BinarySearchFunc(d.targets, name, func(t Target, name string) int { return strings.Compare(t.Name, name) })
}

func (d *Dispatcher) setTargets(targets []Target) {
	d.targets = targets
	d.members = make([]model.Member, len(targets))
	d.lanes = make([]Lane, len(targets))
	for i, t := range targets {
		d.members[i] = t.Member
		d.lanes[i] = t.Lane
	}
	for _, listener := range d.listeners {
		listener.MembersChanged()
	}
}
