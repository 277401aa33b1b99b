// Package apply brings the objects in one member into line with a bundle. It knows nothing of the host, of queues or
// of retries. The main path starts at Applier.Apply: apply each object, then prune. Applier.Health evaluates the result.
//
// It guarantees that:
//   - It writes an object's content only by server-side apply, and only if the object is absent, belongs to the bundle's
//     source, or is being adopted or transferred.
//   - A field that a bundle drops is removed, whoever else has set it too. A field that only others have set stays, unless
//     the member refuses it beside a desired one.
//   - It applies no step of a release before the earlier ones are complete, and runs a hook only once for a release.
//   - It deletes only an object of the source that the bundle's prunes release, what a removal's source UID last applied,
//     or an object that it is replacing. It does so only after Request.ConfirmDelete has succeeded, and only to the
//     version of the object that it decided on.
//   - Unless a prune is forced, it waits until what replaces the object is applied and has rolled out.
//   - It deletes a PersistentVolumeClaim only on approval, and only together with its namespace or its owner.
//   - It deletes a CustomResourceDefinition, a Namespace or a PersistentVolume of an add-on only on approval, and never takes
//     over one of Atoll's own objects.
//   - It doesn't create a Job again that has finished and expired, even if the host has lost its status.
//   - In a namespace that is new to the member, it applies no RoleBinding before the guardrails.
//   - A copy that several sources hold is deleted only by the last of them.
//   - An object that is in sync costs no request, even after a restart. Only Diagnose reads pods.
//   - It reports no health that the current session has not observed.
package apply

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Policy says which objects in a member Atoll manages. An agent receives it from its host.
type Policy struct {
	// Federation is the value of the federation label.
	Federation string
	// NamespaceKinds are the kinds that a namespace's bundle may contain besides its Namespace, and WorkloadKinds those
	// that a workload's bundle may contain. Both include the kinds of copies. No other kind is deleted for such a source,
	// apart from its bundle's ExtraKinds.
	NamespaceKinds manifest.Kinds
	WorkloadKinds  manifest.Kinds
}

// AddonKinds returns the kinds in which Atoll looks for the objects of add-ons, apart from those that their bundles name.
func (p Policy) AddonKinds() manifest.Kinds {
	return manifest.UsualClusterKinds.Union(p.NamespaceKinds).Union(p.WorkloadKinds).WithCopies()
}

// PolicyFrom returns the Policy that the controller-manager's flags ask for.
func PolicyFrom(cfg *config.Config) Policy {
	return Policy{
		Federation:     cfg.FederationName,
		NamespaceKinds: cfg.ManagedNamespaceKinds(),
		WorkloadKinds:  cfg.ManagedWorkloadKinds(),
	}
}

// managedSelector returns the label selector for the objects that a federation manages.
func managedSelector(federation string) string {
	return v1alpha1.LabelFederation + "=" + federation
}

// Traits are the ways in which delivery differs among the kinds of source.
type Traits struct {
	// ReportsHealth is true if the source's results include the health of its objects.
	ReportsHealth bool
	// RecordsJobs is true if the source's results record the Jobs that have run.
	RecordsJobs bool
	// kinds selects the kinds of object that may be deleted for the source.
	kinds kindSet
}

// kindSet names one of a Policy's lists of kinds.
type kindSet int

const (
	namespaceKinds kindSet = iota
	workloadKinds
	addonKinds
)

// TraitsOf returns the traits of a source's kind.
func TraitsOf(source model.SourceRef) Traits {
	switch {
	case source.IsWorkload():
		return Traits{ReportsHealth: true, RecordsJobs: true, kinds: workloadKinds}
	case source.IsAddon():
		return Traits{ReportsHealth: true, RecordsJobs: true, kinds: addonKinds}
	}
	return Traits{kinds: namespaceKinds}
}

// Handlers receive the events of an Applier's watches. They are called with none of the Applier's locks held.
type Handlers struct {
	// Changed is called when one of a source's objects has changed, so that its bundle should be applied again.
	Changed func(model.SourceRef)
	// HealthChanged is called instead if only the status of the object has changed.
	HealthChanged func(model.SourceRef)
	// Resync is called when a watch has started or stopped working, so that all bundles should be applied again.
	Resync func()
	// WorkloadsDiscovered is called once, when RunningWorkloads becomes able to answer.
	WorkloadsDiscovered func()
}

// Options are the dependencies of an Applier.
type Options struct {
	Session member.Session
	// Member is the member's name, for messages.
	Member   string
	Policy   Policy
	Handlers Handlers
	// ErrorGracePeriod is how long a watch may fail with transient errors before its cache is no longer trusted.
	ErrorGracePeriod time.Duration
	Clock            clock.WithDelayedExecution
	// Go starts a goroutine. It lets the caller wait for the watches to end.
	Go func(func())
}

// Applier applies bundles to a member during one session. It is safe for concurrent use with different sources.
type Applier struct {
	cache *watchCache
}

// New returns an Applier. It starts watches as it needs them, and they end with ctx.
func New(ctx context.Context, options Options) *Applier {
	return &Applier{cache: newWatchCache(ctx, options)}
}

// Request asks for one attempt to apply a bundle. All of its functions are required.
type Request struct {
	Bundle *bundle.Bundle
	// First is true if the source is not known to have been applied to the member before. An object that is not in the
	// cache is then created without reading it first, which saves one request for each object of a backfill.
	First bool
	// Throttled names the objects, as Kind/name, that must not be repaired yet.
	Throttled []string
	// IsPaused is called before each write and each delete.
	IsPaused func() bool
	// ConfirmDelete is called before each delete. An error prevents the delete.
	ConfirmDelete func() error
	// JobRuns returns the source's current Job records.
	JobRuns func() []v1alpha1.JobRun
	// NewerBundles returns the bundles of those holders of a copy whose copies are at least as recent as this bundle's.
	NewerBundles func([]bundle.Holder) []*bundle.Bundle

	// isDryRun skips waiting for pods, and the writes that are not steps: those to a Job record, and those that retain a
	// StatefulSet's claims.
	isDryRun bool
}

// Report says what an attempt did and what it found.
type Report struct {
	Changes []Change
	// Problems with a transient cause have the reason Progressing.
	Problems []model.Problem
	// Stale lists the stale objects that remain, sorted.
	Stale []v1alpha1.StaleObject
	// LeftClaims lists the claims that the bundle's prunes or its removal have left behind, sorted.
	LeftClaims []v1alpha1.WorkClaim
	// Deferred names the objects in Request.Throttled that need a repair.
	Deferred []string
	// Waiting says what a custom resource or the next step of a release waits for, or is nil.
	// The bundle is not in sync until then.
	Waiting *model.Problem
	// Acts are worth an event, apart from the Changes.
	Acts []v1alpha1.WorkAct
}

// Change is a write or a delete that was made.
type Change struct {
	Object manifest.Ref
	Action Action
	// OtherManagers names the other field managers of an updated object.
	OtherManagers string
	// Routine is true for the adoption of an unmodified default ServiceAccount, which takes nothing from anybody.
	Routine bool
	// LeftClaims names the claims of a deleted StatefulSet.
	LeftClaims []string
}

// Apply makes one attempt to bring the member into line with a bundle.
func (a *Applier) Apply(ctx context.Context, request Request) Report {
	return a.run(ctx, request, liveWriter{cache: a.cache})
}

func (a *Applier) run(ctx context.Context, request Request, w writer) Report {
	t := &attempt{Request: request, cache: a.cache, writer: w}
	switch {
	case !request.Bundle.IsRemoval():
		t.applyAndPrune(ctx)
	case request.Bundle.Removal == bundle.ScopeWorkload:
		t.removeWorkload(ctx)
	default:
		t.removeNamespace(ctx)
	}
	return t.report
}

// StopIdleWatches stops the watches of kinds that no bundle needs, unless they cache objects that may need pruning.
func (a *Applier) StopIdleWatches(isNeeded func(schema.GroupVersionKind) bool) {
	a.cache.stopIdle(isNeeded)
}
