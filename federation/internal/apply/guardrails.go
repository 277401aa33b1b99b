package apply

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// When a namespace first reaches a member, its RoleBindings and workloads wait for its guardrails. The write that creates
// or adopts the Namespace also lists those guardrails in an annotation. That costs no further write, survives a crash,
// and keeps a guardrail that is added later from blocking anything.

// isBlocking reports whether RoleBindings and workloads must wait for an object that has a problem.
func (a *attempt) isBlocking(ctx context.Context, o outcome) bool {
	if !a.Bundle.Source.IsNamespace() {
		return false
	}
	if o.ref.GroupKind == manifest.Namespace {
		lacksLabels := o.problem.reason == v1alpha1.ReasonFieldConflict
		return !o.owned || lacksLabels && !a.isInUse(ctx)
	}
	return manifest.IsGuardrail(o.ref.GroupKind) && !o.owned && a.isInitialGuardrail(ctx, o.ref) && !a.isInUse(ctx)
}

// isInitialGuardrail reports whether the namespace started with a guardrail, or with one that this one replaces and that
// was never applied either. If Atoll doesn't manage the Namespace, every guardrail counts.
func (a *attempt) isInitialGuardrail(ctx context.Context, ref manifest.Ref) bool {
	var namespace *observed
	w := a.cache.runningWatch(bundle.NamespaceKind)
	if w != nil {
		namespace = w.store.get(a.Bundle.NameOf(namespaceRef(a.Bundle.Namespace)))
	}
	if namespace == nil {
		return true
	}
	initial := strings.Split(namespace.initialGuardrails, ",")
	hadKind := slices.ContainsFunc(initial, func(name string) bool { return manifest.ParseID(name).Kind == ref.Kind })
	return slices.Contains(initial, ref.String()) || hadKind && !a.ownsAny(ctx, ref.GroupKind)
}

// isInUse reports whether the namespace has a RoleBinding or a workload, and so has had its guardrails before.
func (a *attempt) isInUse(ctx context.Context) bool {
	if a.ownsAny(ctx, manifest.RoleBinding) {
		return true
	}
	a.cache.discoveries[workloadKinds].await(ctx)
	workloads, _ := a.cache.runningWorkloads(a.Bundle.Namespace)
	return len(workloads) > 0
}

// ownsAny reports whether the source has an object of a kind in its namespace.
func (a *attempt) ownsAny(ctx context.Context, kind schema.GroupKind) bool {
	a.cache.discoveryFor(a.Bundle.Source).await(ctx)
	for _, w := range a.cache.sortedWatches() {
		if w.kind.GroupKind() != kind {
			continue
		}
		for _, live := range w.store.inNamespace(a.Bundle.Namespace) {
			if live.isOwnedBy(a.Bundle.Owner) && !live.terminating {
				return true
			}
		}
	}
	return false
}

// waitsFor returns the problem of an object that waits for another, which has a problem itself. what names that one.
func waitsFor(other outcome, what string) *problem {
	p := &problem{reason: v1alpha1.ReasonApplyFailed, message: "it is not applied until " + what + " is in place"}
	if other.problem.reason == v1alpha1.ReasonProgressing {
		p.reason = v1alpha1.ReasonProgressing
	}
	return p
}
