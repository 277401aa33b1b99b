package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// This file simulates one namespace of a fleet: its sources on the host, the controller-manager, and members that apply
// and prune as package apply does. Nothing happens by itself, so a test decides the order of all steps.

const roleBinding = "RoleBinding.rbac.authorization.k8s.io"

var (
	baseline    = model.NamespaceRef("team-a")
	workloadOne = model.WorkloadRef("team-a", "one")
	workloadTwo = model.WorkloadRef("team-a", "two")
	addonOne    = model.AddonRef("one")
	addonTwo    = model.AddonRef("two")
)

// ownsClaims says which objects own a PersistentVolumeClaim in the simulated members.
func ownsClaims(id string) bool {
	return strings.Contains(id, "/db")
}

func manifestsOf(ids []string) (manifests []runtime.RawExtension) {
	for _, id := range ids {
		ref := manifest.ParseID(id)
		version, fields := ref.WithVersion("v1").GroupVersion().String(), ""
		if ref.GroupKind == manifest.RoleBinding || ref.GroupKind == manifest.ClusterRoleBinding {
			fields = `,"roleRef":{"apiGroup":"rbac.authorization.k8s.io","kind":"ClusterRole","name":"view"}`
		}
		raw := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q}%s}`, version, ref.Kind, ref.Name, fields)
		manifests = append(manifests, runtime.RawExtension{Raw: raw})
	}
	return manifests
}

// pruningMember is a member and its Lane.
type pruningMember struct {
	// Lane supplies the methods that the simulation doesn't need.
	Lane
	orders  map[model.SourceRef]bundle.Order
	results map[model.SourceRef]model.Result
	// owners has the objects that exist, and refused those that can't be created.
	owners  map[string]model.SourceRef
	refused map[string]bool
	down    bool
	// health is passed on in every result.
	health *v1alpha1.WorkHealth
	// changes counts the new orders and the writes.
	changes int
}

func (m *pruningMember) Get(source model.SourceRef) (*bundle.Bundle, model.Result) {
	return m.orders[source].Bundle, m.results[source]
}

func (m *pruningMember) Put(order bundle.Order) model.Result {
	source := order.Bundle.Source
	if old := m.orders[source]; old.Bundle == nil || !old.Bundle.Equal(order.Bundle) || old.Paused != order.Paused {
		delete(m.results, source)
		m.changes++
	}
	m.orders[source] = order
	return m.results[source]
}

func (m *pruningMember) Drop(source model.SourceRef) {
	delete(m.orders, source)
	delete(m.results, source)
}

func (m *pruningMember) Freeze(owner bundle.Owner, _ bool) { m.Drop(owner.Source) }

// pruningFleet has the members a and b. It never modifies a source, but replaces it.
type pruningFleet struct {
	*fixture
	lanes   []*pruningMember
	sources map[model.SourceRef]Object
	states  map[model.SourceRef]State
	// writes counts the stored statuses.
	writes int
	// onDelete is called before a member deletes an object.
	onDelete func(member *pruningMember, b *bundle.Bundle, id string)
}

func newPruningFleet() *pruningFleet {
	f := &pruningFleet{
		fixture:  newFixture(up("a", inSync), up("b", inSync)),
		sources:  map[model.SourceRef]Object{},
		states:   map[model.SourceRef]State{},
		onDelete: func(*pruningMember, *bundle.Bundle, string) {},
	}
	for _, member := range f.members {
		f.lanes = append(f.lanes, &pruningMember{Lane: member, owners: map[string]model.SourceRef{}, refused: map[string]bool{}})
	}
	f.restart()
	f.create(baseline)
	return f
}

func (f *pruningFleet) restart() {
	clear(f.states)
	for _, lane := range f.lanes {
		lane.orders = map[model.SourceRef]bundle.Order{}
		lane.results = map[model.SourceRef]model.Result{}
	}
}

// create replaces any source of the same name by one with a new UID and no status.
func (f *pruningFleet) create(ref model.SourceRef, ids ...string) {
	f.writes++
	meta := metav1.ObjectMeta{Name: ref.Key(), UID: types.UID(fmt.Sprint("uid-", f.writes)), Generation: 1}
	switch {
	case ref.IsWorkload():
		meta.Namespace, meta.Name = ref.Workload()
		f.sources[ref] = &v1alpha1.FederatedWorkload{ObjectMeta: meta}
	case ref.IsAddon():
		f.sources[ref] = &v1alpha1.FederatedAddon{ObjectMeta: meta}
	default:
		f.sources[ref] = &v1alpha1.FederatedNamespace{ObjectMeta: meta}
	}
	f.list(ref, ids...)
	delete(f.states, ref)
	for _, lane := range f.lanes {
		lane.Drop(ref)
	}
}

// update replaces a source by a copy, and returns that for the caller to modify.
func (f *pruningFleet) update(ref model.SourceRef) Object {
	f.writes++
	object := f.sources[ref].DeepCopyObject().(Object)
	object.SetResourceVersion(fmt.Sprint(f.writes))
	f.sources[ref] = object
	return object
}

// list sets a source's manifests.
func (f *pruningFleet) list(ref model.SourceRef, ids ...string) {
	switch object := f.update(ref).(type) {
	case *v1alpha1.FederatedNamespace:
		object.Spec.Manifests = manifestsOf(ids)
		object.Generation++
	case *v1alpha1.FederatedAddon:
		object.Spec.Manifests = manifestsOf(ids)
		object.Generation++
	case *v1alpha1.FederatedWorkload:
		object.Spec.Manifests = manifestsOf(ids)
		object.Generation++
	}
}

func (f *pruningFleet) allowAdoption() {
	namespace := f.update(baseline).(*v1alpha1.FederatedNamespace)
	namespace.Spec.ConflictPolicy = v1alpha1.ConflictPolicyAdopt
	namespace.Generation++
}

// approve leaves the earlier approvals in place.
func (f *pruningFleet) approve(ref model.SourceRef, hold string) {
	object := f.update(ref)
	approvals := object.GetAnnotations()[v1alpha1.AnnotationApproveDeletion] + "," + hold
	object.SetAnnotations(map[string]string{v1alpha1.AnnotationApproveDeletion: approvals})
}

func (f *pruningFleet) source(ref model.SourceRef) Source {
	switch object := f.sources[ref].(type) {
	case *v1alpha1.FederatedWorkload:
		return WorkloadSource(object)
	case *v1alpha1.FederatedAddon:
		return AddonSource(object)
	}
	return NamespaceSource(f.sources[ref].(*v1alpha1.FederatedNamespace))
}

func (f *pruningFleet) refs() []model.SourceRef {
	return slices.Sorted(maps.Keys(f.sources))
}

func (f *pruningFleet) inputsFor(ref model.SourceRef) Inputs {
	f.namespace = f.sources[baseline].(*v1alpha1.FederatedNamespace)
	f.siblings = nil
	for _, other := range f.refs() {
		if other != ref {
			f.siblings = append(f.siblings, f.source(other))
		}
	}
	in := f.inputs()
	in.Lane = func(index int) Lane { return f.lanes[index] }
	return in
}

// sync plans a source, and stores its status if told to. It returns nil for a workload that must wait for its namespace.
func (f *pruningFleet) sync(ref model.SourceRef, store bool) *Plan {
	if _, planned := f.states[baseline]; ref.IsWorkload() && !planned {
		return nil
	}
	p := Make(f.source(ref), f.states[ref], f.inputsFor(ref))
	p.Dispatch()
	f.states[ref] = p.State
	for _, revision := range p.Revisions() {
		f.revisions[revision.Name] = revision
	}
	if update := p.Status(); store && update.Changed {
		f.sources[ref] = asStored(update.Object)
		f.update(ref)
		f.states[ref] = update.State
	}
	return p
}

// asStored returns an object as the host returns it, which is without its empty lists.
func asStored(object Object) Object {
	encoded, _ := json.Marshal(object)
	stored := reflect.New(reflect.TypeOf(object).Elem()).Interface().(Object)
	if err := json.Unmarshal(encoded, stored); err != nil {
		panic(err)
	}
	return stored
}

// attempt lets a member apply a source's bundle, and prune for it.
func (f *pruningFleet) attempt(index int, ref model.SourceRef) {
	m := f.lanes[index]
	order := m.orders[ref]
	b := order.Bundle
	if b == nil || m.down {
		return
	}
	result := model.Result{Settled: true, Health: m.health}
	for _, object := range b.Objects {
		id, owner := object.ID(), m.owners[object.ID()]
		transferred := slices.Contains(b.Transfers, v1alpha1.WorkTransfer{Object: id, From: string(owner)})
		problem := model.Problem{Object: object.String()}
		switch {
		case owner == ref:
			continue
		case owner != "" && !transferred:
			problem.Reason = v1alpha1.ReasonConflict
			problem.Owner = string(owner)
		case order.Paused:
			problem.Reason = v1alpha1.ReasonPaused
		case m.refused[id]:
			problem.Reason = v1alpha1.ReasonApplyFailed
		default:
			m.owners[id] = ref
			m.changes++
			continue
		}
		result.Problems = append(result.Problems, problem)
	}
	for _, id := range slices.Sorted(maps.Keys(m.owners)) {
		if m.owners[id] == ref && !b.Includes(manifest.ParseID(id)) {
			f.prune(index, order, id, &result)
		}
	}
	m.results[ref] = result
}

func (f *pruningFleet) prune(index int, order bundle.Order, id string, result *model.Result) {
	m, b := f.lanes[index], order.Bundle
	stale := v1alpha1.StaleObject{Object: id}
	prune := b.PruneOf(manifest.ParseID(id))
	if b.IsRemoval() {
		prune = &v1alpha1.WorkPrune{Released: true}
	}
	if prune != nil && prune.Released && !order.Paused {
		switch {
		case !prune.Forced && m.lacksAny(b, prune.Added):
			stale.WaitsFor = "its replacement is applied"
		case ownsClaims(id) && !prune.Claims:
			stale.OwnsClaims = true
		case ConfirmDelete(f.source(b.Source), f.states[b.Source], f.inputsFor(b.Source), index, b):
			f.onDelete(m, b, id)
			delete(m.owners, id)
			m.changes++
			return
		}
	}
	result.Stale = append(result.Stale, stale)
	if b.IsRemoval() {
		result.Settled = false
	}
}

func (m *pruningMember) lacksAny(b *bundle.Bundle, ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return b.Includes(manifest.ParseID(id)) && m.owners[id] != b.Source })
}

func (f *pruningFleet) changes() int {
	return f.writes + f.lanes[0].changes + f.lanes[1].changes
}

// settle takes all steps in turn until nothing changes any more, and reports whether that came about.
func (f *pruningFleet) settle() bool {
	return f.settleWith(func(ref model.SourceRef) { f.sync(ref, true) })
}

func (f *pruningFleet) settleWith(sync func(model.SourceRef)) bool {
	for rounds, quiet := 0, 0; rounds < 50; rounds++ {
		before := f.changes()
		for _, ref := range f.refs() {
			sync(ref)
		}
		for _, ref := range f.refs() {
			for index := range f.lanes {
				f.attempt(index, ref)
			}
		}
		quiet++
		if f.changes() != before {
			quiet = 0
		}
		if quiet == 2 {
			return true
		}
	}
	return false
}

func (f *pruningFleet) passDeletionDelay() {
	f.now = f.now.Add(f.config.DeletionDelay.Duration + time.Second)
}

// objectsOf returns the objects that a source owns in a member, apart from the Namespace.
func (m *pruningMember) objectsOf(source model.SourceRef) (ids []string) {
	for _, id := range slices.Sorted(maps.Keys(m.owners)) {
		if m.owners[id] == source && id != "Namespace/team-a" {
			ids = append(ids, id)
		}
	}
	return ids
}
