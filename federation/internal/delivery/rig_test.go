package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// rig is a lane to the server for one source. It has a federation and a namespace of its own, so tests run
// side by side. In the strings that it takes and returns, the namespace is called "team".
type rig struct {
	t *testing.T
	// Header is that of the next bundle, and options are those of the next start.
	bundle.Header
	options Options
	wire    *wire
	host    *host

	dispatcher *Dispatcher
	lane       *directLane
	stop       func()
}

func newRig(t *testing.T, edits ...func(*rig)) *rig {
	t.Helper()
	t.Parallel()
	name := "team-" + rand.String(8)
	kinds, err := manifest.ParseKinds(append([]string{"PersistentVolumeClaim"}, manifest.DefaultNamespaceKinds.Names()...))
	check(t, err)
	r := &rig{
		t: t, wire: newWire(t), host: &host{}, stop: func() {},
		Header:  bundle.Header{Owner: bundle.Owner{Federation: name, Source: model.NewSourceRef("FederatedNamespace", name), SourceUID: "source-1", Namespace: name}},
		options: Options{Federation: name, Kinds: append(kinds, manifest.Secret), Workers: 2, Patience: time.Hour},
	}
	for _, edit := range edits {
		edit(r)
	}
	r.restart()
	t.Cleanup(func() { r.stop() })
	return r
}

// restart gives the rig a lane that knows nothing.
func (r *rig) restart() {
	r.stop()
	d := NewDispatcher(r.options, clock.RealClock{}, prometheus.NewRegistry())
	d.Listen(AnyKind, r.host)
	d.MemberChanged(member.Handle{Name: "eu"})
	r.dispatcher, r.lane = d, d.Targets()[0].Lane.(*directLane)
	r.lane.connect(r.wire)

	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { d.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
}

// desired returns a bundle of the Namespace, unless that is spared or given, and of objects.
func (r *rig) desired(objects ...manifest.Object) *bundle.Bundle {
	r.t.Helper()
	namespace := namespaceObject(r.Namespace, nil)
	if !slices.Contains(r.Protected, namespace.Ref) && (len(objects) == 0 || objects[0].Ref != namespace.Ref) {
		objects = append([]manifest.Object{namespace}, objects...)
	}
	b, err := bundle.New(r.Header, objects...)
	check(r.t, err)
	return b
}

func (r *rig) removal(scope bundle.Scope) *bundle.Bundle {
	h := r.Header
	h.Removal = scope
	return bundle.NewRemoval(h)
}

// sync delivers objects with no problem, and forgets the requests that it took.
func (r *rig) sync(objects ...manifest.Object) {
	r.t.Helper()
	r.deliver(r.bundle(objects...))
	r.wire.take()
}

// deliver wants the first result of a bundle to have these problems, each as "Kind/name Reason".
func (r *rig) deliver(b *bundle.Bundle, problems ...string) model.Result {
	r.t.Helper()
	return r.order(bundle.Order{Bundle: b}, problems...)
}

func (r *rig) order(o bundle.Order, problems ...string) (result model.Result) {
	r.t.Helper()
	eventually(r.t, func() error {
		if result = r.lane.Put(o); !result.Settled && len(result.Problems) == 0 {
			return errors.New("the bundle has no result")
		}
		return nil
	})
	if err := differ(r.problems(result), problems); err != nil {
		r.t.Fatalf("the result is %+v; problems %v", result, err)
	}
	return result
}

// await waits until the source has settled with these problems.
func (r *rig) await(problems ...string) {
	r.t.Helper()
	eventually(r.t, func() error {
		if _, result := r.lane.Get(r.Source); !result.Settled || differ(r.problems(result), problems) != nil {
			return fmt.Errorf("the result is %+v, want the problems %q", result, problems)
		}
		return nil
	})
}

func (r *rig) problems(result model.Result) (problems []string) {
	for _, p := range result.Problems {
		problems = append(problems, p.Object+" "+p.Reason)
	}
	return r.short(problems)
}

func (r *rig) short(all []string) []string {
	for i := range all {
		all[i] = strings.ReplaceAll(all[i], r.Namespace, "team")
	}
	return all
}

// wantWrites checks the requests that could change something, refused ones too, since the last check.
func (r *rig) wantWrites(want ...string) {
	r.t.Helper()
	wantStrings(r.t, "writes", r.short(r.wire.take("apply", "dry-run", "post", "put", "delete")), want...)
}

func (r *rig) wantDeletes(want ...string) {
	r.t.Helper()
	wantStrings(r.t, "deletes", r.short(r.wire.take("delete")), want...)
}

func (r *rig) awaitWatches(want ...string) {
	r.t.Helper()
	eventually(r.t, func() error { return differ(r.wire.watching(), want) })
}

// host is a Listener that confirms everything until it is told otherwise.
type host struct {
	mu      sync.Mutex
	confirm func() error
	events  []string
	// targets counts the calls of TargetsChanged, and results those of ResultChanged.
	targets, results atomic.Int64
}

func (h *host) MembersChanged()                                { h.targets.Add(1) }
func (h *host) ResultChanged(model.SourceRef)                  { h.results.Add(1) }
func (h *host) Adopted(_ model.SourceRef, _, object string)    { h.note("adopted " + object) }
func (h *host) Deleted(_ model.SourceRef, _, object string)    { h.note("deleted " + object) }
func (h *host) LeftBehind(_ model.SourceRef, _, object string) { h.note("left " + object) }

func (h *host) Confirm(context.Context, *bundle.Bundle, Target) error {
	h.mu.Lock()
	confirm := h.confirm
	h.mu.Unlock()
	if confirm == nil {
		return nil
	}
	return confirm()
}

func (h *host) onConfirm(confirm func() error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.confirm = confirm
}

func (h *host) note(event string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, event)
}

func (h *host) heard() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.events)
}
