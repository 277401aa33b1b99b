package render

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// Workload is one valid revision of a FederatedWorkload or a FederatedAddon.
type Workload struct {
	// Name is the SpecVersion of the source.
	Name      string
	Spec      *v1alpha1.FederatedWorkloadSpec
	Placement placement.Rule
	// Request says how many members to schedule the workload to, and which to prefer.
	Request   placement.Request
	Contents  *Contents
	Revisions Revisions
	// DisallowedKinds is as for a Namespace.
	DisallowedKinds manifest.Kinds

	weights placement.Weights
	// totalReplicas holds the replicas to divide, by Kind/name. It is nil unless the replica mode is Divided.
	totalReplicas map[string]int32

	// The remaining fields are caches.
	variants     map[Variant]*Manifests
	lastDivision division
	// instances holds what the current plan has rendered, and previousInstances what the plan before it did.
	instances, previousInstances map[string]Instance
}

// Manifests holds a workload's manifests for one Variant. The members with that Variant share it.
type Manifests struct {
	// MaxSizes holds the limits of the autoscalers, by the Kind/name of what they scale.
	MaxSizes map[string]int32
	// Release is a digest of what hooks run for. It is empty unless there are hooks or sync waves.
	Release string
	// Values is Rendered.Values.
	Values map[string]string
	// Err is set if the manifests can't be rendered: see Contents.Render.
	Err error

	objects      []manifest.Object
	copies       []Copy
	dependencies []manifest.Dependency
	digest       string
}

// Instance is what one member gets of a workload.
type Instance struct {
	Bundle *bundle.Bundle
	// Revision is a digest of the manifests and the member's replicas. When it changes, the pods roll out.
	Revision string
	// Digest covers the whole bundle. Copies enter it by their versions, so it reveals nothing about their data.
	Digest string
}

// InstanceOptions is everything that makes one member's Instance differ from another's.
type InstanceOptions struct {
	Owner     bundle.Owner
	Manifests *Manifests
	Copies    *WorkloadCopies
	// Shares holds the member's replicas by Kind/name. It is nil unless the replica mode is Divided.
	Shares  map[string]int32
	IsHost  bool
	Evicted bool
	Move    MoveOptions
	// ExtraKinds are the kinds that may be deleted for the workload, beyond the controller-manager's flag.
	ExtraKinds manifest.Kinds
	// PreviousRelease is set if the instance has moved here. It is the base manifests' Release that had run before.
	PreviousRelease string
	// CompletedReleases is the workload's status.completedReleases.
	CompletedReleases []string
}

// MoveOptions is how a move changes an Instance. It changes no pod template.
type MoveOptions struct {
	// InitialSizes holds the replicas that autoscaled objects are created with, by Kind/name.
	InitialSizes map[string]int32
	// KeepCopies leaves the copies in the member as they are, so that it gets no new Secret data.
	KeepCopies bool
	// SuspendCronJobs sets spec.suspend of every CronJob.
	SuspendCronJobs bool
}

// NewWorkload validates a FederatedWorkload whose manifests may have the given kinds.
func NewWorkload(source *v1alpha1.FederatedWorkload, kinds manifest.Kinds) (*Workload, *SpecError) {
	spec := &source.Spec
	w := &Workload{
		Name: SpecVersion(source),
		Spec: spec,
		Request: placement.Request{
			Count:  int(ptr.Deref(spec.Scheduling.ClusterCount, 0)),
			Spread: spec.Scheduling.SpreadBy == v1alpha1.SpreadByRegion,
			Order:  ptr.Deref(spec.Placement, v1alpha1.Placement{}).ClusterNames,
			Seed:   source.Namespace + "/" + source.Name,
		},
		variants:  map[Variant]*Manifests{},
		instances: map[string]Instance{},
	}

	var errs manifest.Errors
	var fieldErrs field.ErrorList
	w.Placement, fieldErrs = placement.Compile(spec.Placement, specPath.Child("placement"))
	errs.AddFields(fieldErrs)
	w.weights, fieldErrs = placement.CompileWeights(spec.Scheduling.Weights, specPath.Child("scheduling", "weights"))
	errs.AddFields(fieldErrs)
	layer, err := WorkloadLayer(source, kinds)
	if err == nil {
		w.Contents, err = Compose(source.Namespace, layer)
	}
	if err != nil {
		errs = append(errs, err)
	}
	if len(errs) > 0 {
		return nil, Invalid(errs.Err())
	}
	w.Revisions = Revisions{workloadRevision(source)}
	// With overrides, a RoleBinding may be complete only in a member. CheckOverrides covers that.
	if len(spec.Overrides) == 0 && w.BaseManifests().Err != nil {
		return nil, Invalid(w.BaseManifests().Err)
	}

	if spec.Scheduling.ReplicaMode == v1alpha1.ReplicaModeDivided {
		w.totalReplicas, err = replicasOf(w.BaseManifests().objects)
		if err != nil {
			return nil, Invalid(err)
		}
		if len(w.totalReplicas) == 0 {
			return nil, Invalid(errors.New(
				"spec.scheduling.replicaMode: Divided needs a Deployment or a StatefulSet among the manifests"))
		}
	}
	return w, nil
}

// IsDivided reports whether the replicas are divided among the members.
func (w *Workload) IsDivided() bool {
	return w.totalReplicas != nil
}

// RunsEverywhere reports whether every member that matches the placement gets a full instance.
func (w *Workload) RunsEverywhere() bool {
	return w.Request.Count == 0 && !w.IsDivided()
}

// CheckOverrides fails if a member's overrides can't be applied together.
func (w *Workload) CheckOverrides(member model.Member) error {
	if err := w.ManifestsFor(member, nil).Err; !IsMemberError(err) {
		return err
	}
	return nil
}

// TrimCache bounds the cached manifests, given the number of members.
func (w *Workload) TrimCache(members int) {
	trimVariants(w.variants, members)
}

// BaseManifests returns the manifests without any override, and with placeholders for the variables.
func (w *Workload) BaseManifests() *Manifests {
	return w.manifests("")
}

// ManifestsFor returns the manifests of a member. The arguments are as for Contents.Variant.
func (w *Workload) ManifestsFor(member model.Member, namespaceLabels map[string]string) *Manifests {
	return w.manifests(w.Contents.Variant(member, namespaceLabels))
}

func (w *Workload) manifests(variant Variant) *Manifests {
	if w.variants[variant] == nil {
		w.variants[variant] = w.newManifests(variant)
	}
	return w.variants[variant]
}

func (w *Workload) newManifests(variant Variant) *Manifests {
	rendered, err := w.Contents.Render(variant)
	if err != nil {
		return &Manifests{Err: err}
	}
	objects := rendered.Objects[1:] // the Namespace belongs to the FederatedNamespace
	if len(objects) == 0 && variant != "" {
		return &Manifests{Err: MemberError{errors.New("the overrides omit every manifest; leave the member out of the placement instead")}}
	}
	m := &Manifests{Release: releaseOf(objects), Values: rendered.Values, copies: rendered.Copies, dependencies: manifest.Dependencies(objects)}
	m.objects = withRestart(objects, w.Spec.RestartedAt) // a restart is no new release
	m.digest = digestOf(m.objects)
	if w.Contents.isWorkload() {
		m.Err = CheckRoleBindings(objects, w.Contents.namespace)
	}
	m.MaxSizes = map[string]int32{}
	for ref, limit := range manifest.MaxReplicasByAutoscaler(objects) {
		m.MaxSizes[ref.String()] = int32(min(limit, math.MaxInt32))
	}
	if w.IsDivided() {
		if total, _ := replicasOf(objects); !maps.Equal(total, w.totalReplicas) {
			m.Err = errors.New("an override changes replicas, which replicaMode: Divided shares out; use spec.scheduling.weights")
		}
	}
	return m
}

// ExpireInstances drops the cached instances that nobody has asked for since the last call. Call it once for each plan.
func (w *Workload) ExpireInstances() {
	w.previousInstances = w.instances
	w.instances = map[string]Instance{}
}

// Instance renders what one member gets. It fails if the member's manifests can't be rendered.
func (w *Workload) Instance(o InstanceOptions) (Instance, error) {
	if o.Manifests.Err != nil {
		return Instance{}, o.Manifests.Err
	}
	unmanagedReplicas := w.Spec.Scheduling.ReplicaMode == v1alpha1.ReplicaModeUnmanaged
	revision := digestOf(o.Manifests.digest, o.Shares)
	digest := digestOf(revision, o.Copies.digest, o.Owner, unmanagedReplicas, o.IsHost, o.Evicted)
	if !reflect.ValueOf(o.Move).IsZero() {
		digest = digestOf(digest, o.Move)
	}
	if o.Manifests.Release != "" || len(o.ExtraKinds) > 0 {
		digest = digestOf(digest, w.release(o), o.ExtraKinds)
	}
	instance, found := w.instances[digest]
	if !found {
		instance, found = w.previousInstances[digest]
	}
	if !found {
		b, err := w.newBundle(o, unmanagedReplicas)
		if err != nil {
			return Instance{}, err
		}
		instance = Instance{Bundle: b, Revision: revision, Digest: digest}
	}
	w.instances[digest] = instance
	return instance, nil
}

func (w *Workload) newBundle(o InstanceOptions, unmanagedReplicas bool) (*bundle.Bundle, error) {
	header := workloadHeader(o.Owner)
	header.UnmanagedReplicas = unmanagedReplicas
	header.Evicted = o.Evicted
	header.Release = w.release(o)
	header.ExtraKinds = o.ExtraKinds
	header.Protected = append(header.Protected, o.Copies.optional...)
	objects := protectKinds(&header, slices.Clone(o.Manifests.objects), w.DisallowedKinds)
	if o.Shares != nil {
		setShares(objects, o.Shares)
	}
	if len(o.Move.InitialSizes) > 0 {
		setInitialSizes(&header, objects, o.Move.InitialSizes)
	}
	if o.Move.SuspendCronJobs {
		suspendCronJobs(objects)
	}
	if !o.Move.KeepCopies {
		objects = addCopies(&header, objects, o.Copies.Desired, o.Copies.origins, o.IsHost)
		return bundle.New(header, objects...)
	}
	for _, c := range o.Copies.Desired {
		header.Protected = append(header.Protected, c.Ref)
	}
	return bundle.New(header, objects...)
}

// HasCronJobs reports whether there is a CronJob among the manifests.
func (w *Workload) HasCronJobs() bool {
	return slices.ContainsFunc(w.BaseManifests().objects, isCronJob)
}

func isCronJob(o manifest.Object) bool {
	return o.GroupKind == health.CronJob
}

func suspendCronJobs(objects []manifest.Object) {
	for i := range objects {
		o := &objects[i]
		if isCronJob(*o) {
			o.Content = withField(o.Content, true, "spec", "suspend")
		}
	}
}

// Suspension renders what a deselected member gets: its CronJobs, suspended. others are the IDs of all objects that the
// instance may have. They are neither written nor pruned.
func Suspension(owner bundle.Owner, manifests *Manifests, others []string) (*bundle.Bundle, error) {
	if manifests.Err != nil {
		return nil, manifests.Err
	}
	owner.Adopt = false
	header := workloadHeader(owner)
	for _, id := range others {
		ref := manifest.ParseID(id)
		if !slices.ContainsFunc(manifests.objects, func(o manifest.Object) bool { return isCronJob(o) && o.Ref == ref }) {
			header.Protected = append(header.Protected, ref)
		}
	}
	cronJobs := slices.DeleteFunc(slices.Clone(manifests.objects), func(o manifest.Object) bool { return !isCronJob(o) })
	suspendCronJobs(cronJobs)
	return bundle.New(header, cronJobs...)
}

// Kinds returns the kinds of the manifests and of the copies that the spec lists, as Kind.group.
func (w *Workload) Kinds() []string {
	kinds := sets.New[string]()
	for _, id := range w.Contents.Inventory() {
		kinds.Insert(manifest.ParseID(id).GroupKind.String())
	}
	return sets.List(kinds)
}

// WorkloadRemoval returns the bundle that deletes a workload's objects from a member. With withClaims, that includes those
// that own PersistentVolumeClaims.
func WorkloadRemoval(owner bundle.Owner, withClaims bool, extraKinds, usedKinds manifest.Kinds) *bundle.Bundle {
	owner.Adopt = false
	header := workloadHeader(owner)
	header.Removal = bundle.ScopeWorkload
	header.RemovesClaims = withClaims
	header.ExtraKinds = extraKinds
	header.UsedKinds = usedKinds
	return bundle.NewRemoval(header)
}

// workloadHeader protects the Namespace, which belongs to the FederatedNamespace.
func workloadHeader(owner bundle.Owner) bundle.Header {
	if owner.Source.IsAddon() {
		return bundle.Header{Owner: owner}
	}
	return bundle.Header{Owner: owner, Protected: []manifest.Ref{{GroupKind: manifest.Namespace, Name: owner.Namespace}}}
}

// digestOf hashes the JSON form of values. Workloads' statuses store such digests, so a change to what is hashed, even
// to the name of a struct field, makes every workload look edited after an upgrade.
func digestOf(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // strings, numbers and decoded JSON always encode
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
