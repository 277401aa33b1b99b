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

	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/deliverer"
	"github.com/atoll-federation/atoll/util/turnstile"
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

// PatienceFor returns the Patience that goes with some probes.
func PatienceFor(probes cluster.Options) time.Duration {
	const margin = 5 * time.Second
	return probes.TimeToNotice() + margin
}

// Target is a member and its lane. The member is Paused if the whole fleet is.
type Target struct {
	cluster.Member
	Lane Lane
}

func (t Target) stop() {
	t.Lane.follow(t.Member, cluster.Member{Paused: true})
}

// Listener is the controller of one kind of source. Its methods, Confirm aside, must neither block nor
// call back.
type Listener interface {
	// TargetsChanged says that a member came, went or changed, so that every source needs placing again.
	TargetsChanged()
	// ResultChanged says that a source stands differently in some lane.
	ResultChanged(Source)
	// Adopted says that an object in a member was taken over.
	Adopted(source Source, member, object string)
	// Deleted says that an object in a member was deleted.
	Deleted(source Source, member, object string)
	// LeftBehind says that a removal has left a namespace which another source of that name applied last.
	LeftBehind(source Source, member, object string)
	// Confirm reads the host live, and returns nil only if it still asks for bundle in this member. Nothing
	// is deleted without it.
	Confirm(ctx context.Context, bundle *Bundle, member Target) error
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
	openings  *turnstile.Turnstile
	// works is nil in an agent.
	works *works

	mu sync.Mutex
	// targets is sorted by name, and replaced rather than changed.
	targets []Target
	stopped bool
}

// NewDispatcher returns a Dispatcher with no members.
func NewDispatcher(options Options, c clock.WithDelayedExecution, registry prometheus.Registerer) *Dispatcher {
	d := &Dispatcher{
		options: options, clock: c, began: c.Now(), listeners: map[string]Listener{},
		pool: deliverer.Pool{Size: fleetWorkers}, openings: turnstile.New(maxOpenings, openingHold, c),
	}
	d.metrics = newMetrics(registry, d.Targets)
	return d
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

func (d *Dispatcher) listenerFor(source Source) Listener {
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
func (d *Dispatcher) MemberChanged(m cluster.Member) {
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
	if found && (old.UID != m.UID || old.ID != m.ID) {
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
	lane.follow(old.Member, m)
	targets[i] = Target{Member: m, Lane: lane}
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
func (d *Dispatcher) confirm(ctx context.Context, bundle *Bundle, lane Lane) error {
	targets := d.Targets()
	i := slices.IndexFunc(targets, func(t Target) bool { return t.Lane == lane })
	if i < 0 {
		return errors.New("the member has left")
	}
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	return d.listenerFor(bundle.Source).Confirm(ctx, bundle, targets[i])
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
	for _, listener := range d.listeners {
		listener.TargetsChanged()
	}
}
