package workload

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/dependency"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// wish is one valid generation of a workload: what it wants, and where. It reads no cache and makes no request.
type wish struct {
	spec     *v1alpha1.FederatedWorkloadSpec
	rule     placement.Rule
	request  placement.Request
	weights  placement.Weights
	policy   failover.Policy
	contents *baseline.Baseline
	// totals are the replicas to divide, by Kind/name. It is nil in the other replica modes.
	totals map[string]int32

	variants map[baseline.Variant]*variant
	divided  division
	bundles  bundleCache
}

// variant is the manifests as the members with the same overrides get them.
type variant struct {
	objects      []manifest.Object
	dependencies []dependency.Dependency
	digest       string
	err          error
}

func newWish(source *v1alpha1.FederatedWorkload, kinds manifest.Kinds) (*wish, error) {
	spec, path := &source.Spec, field.NewPath("spec")
	w := &wish{spec: spec, policy: failover.PolicyOf(spec.Failover), variants: map[baseline.Variant]*variant{}}
	w.request = placement.Request{
		Count: int(ptr.Deref(spec.Scheduling.ClusterCount, 0)), Spread: spec.Scheduling.SpreadBy == v1alpha1.SpreadByRegion,
		Order: ptr.Deref(spec.Placement, v1alpha1.Placement{}).ClusterNames, Seed: keyOf(source),
	}

	var faults manifest.Faults
	var errs field.ErrorList
	w.rule, errs = placement.Compile(spec.Placement, path.Child("placement"))
	faults.AddFields(errs)
	w.weights, errs = placement.CompileWeights(spec.Scheduling.Weights, path.Child("scheduling", "weights"))
	faults.AddFields(errs)
	layer, err := baseline.OfWorkload(source, kinds)
	if err == nil {
		w.contents, err = baseline.Compose(source.Namespace, layer)
	}
	if err != nil {
		faults = append(faults, err)
	}
	if len(faults) > 0 {
		return nil, faults.Err()
	}

	if spec.Scheduling.ReplicaMode == v1alpha1.ReplicaModeDivided {
		plain := w.variant("")
		if w.totals, err = replicasOf(plain.objects); err == nil && len(w.totals) == 0 {
			err = errors.New("spec.scheduling.replicaMode: Divided needs a Deployment or a StatefulSet among the manifests")
		}
	}
	return w, err
}

// needsOneHost reports whether two hosts could decide differently on the workload.
func (w *wish) needsOneHost() bool {
	return !w.isEverywhere() || w.spec.Failover != nil
}

// isEverywhere reports whether each member that matches gets a whole copy.
func (w *wish) isEverywhere() bool {
	return w.request.Count == 0 && w.totals == nil
}

func (w *wish) variantFor(member placement.Candidate) *variant {
	return w.variant(w.contents.Variant(member))
}

func (w *wish) variant(overrides baseline.Variant) *variant {
	v := w.variants[overrides]
	if v != nil {
		return v
	}
	v = &variant{}
	w.variants[overrides] = v
	if v.objects, v.err = w.contents.Objects(overrides); v.err != nil {
		return v
	}
	v.objects = v.objects[1:] // the Namespace is its FederatedNamespace's
	v.dependencies, v.digest = dependency.Of(v.objects), digestOf(v.objects)
	if w.totals != nil {
		if totals, _ := replicasOf(v.objects); !maps.Equal(totals, w.totals) {
			v.err = errors.New("an override changes replicas, which replicaMode: Divided shares out; use spec.scheduling.weights")
		}
	}
	return v
}

// check fails if the overrides don't work together in one of the members that the placement selects.
func (w *wish) check(members []placement.Candidate) error {
	for _, member := range members {
		if w.rule.Judge(member) != placement.Placed {
			continue
		}
		if err := w.variantFor(member).err; err != nil {
			return fmt.Errorf("for member %s: %w", member.Name, err)
		}
	}
	return nil
}

// digestOf takes values that were decoded from JSON, and strings and numbers.
func digestOf(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values)
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
