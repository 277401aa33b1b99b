package namespace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/controller/autofederate"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// Nothing in this file reads a cache or makes a request.

// wish is a valid FederatedNamespace with its profiles: what it wants, and where.
type wish struct {
	header   delivery.Header
	rule     placement.Rule
	baseline *baseline.Baseline
	// profiles names the versions of its profiles.
	profiles string
	// hostIsOrigin is set if the source stands for a Namespace of the host.
	hostIsOrigin bool

	// origins has one entry for each of the baseline's copies, which is nil if it is missing.
	origins []*origins.Origin
	// bundles holds those that were asked for since the origins last changed.
	bundles map[variant]rendered
}

// variant is all that makes one member's bundle differ from another's.
type variant struct {
	overrides baseline.Variant
	isHost    bool
}

type rendered struct {
	bundle *delivery.Bundle
	err    error
}

// basisOf names all that a wish is made from, its copies aside.
func basisOf(source *v1alpha1.FederatedNamespace, profiles []profile) string {
	return fmt.Sprint(specVersion(source), " ", autofederate.Owns(source), versionsOf(profiles))
}

func versionsOf(profiles []profile) string {
	var versions strings.Builder
	for _, p := range profiles {
		versions.WriteString(" " + p.version)
	}
	return versions.String()
}

func ownerOf(source *v1alpha1.FederatedNamespace, federation string) delivery.Owner {
	return delivery.Owner{
		Federation: federation,
		Source:     Source(source.Name),
		SourceUID:  source.UID,
		Namespace:  source.Name,
		Adopt:      source.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt,
	}
}

// ruleOf returns nil for an invalid placement, and an error that is the same each time.
func ruleOf(source *v1alpha1.FederatedNamespace) (*placement.Rule, error) {
	rule, errs := placement.Compile(source.Spec.Placement, field.NewPath("spec", "placement"))
	if len(errs) > 0 {
		var faults manifest.Faults
		faults.AddFields(errs)
		return nil, faults.Err()
	}
	return &rule, nil
}

// newWish returns a wish or a fault. ownNamespace is the controller's.
func newWish(source *v1alpha1.FederatedNamespace, profiles []profile, kinds manifest.Kinds, federation, ownNamespace string) (*wish, *synced.Fault) {
	// The schema refuses the other reserved names. It can't know this one.
	if source.Name == ownNamespace {
		return nil, synced.Invalid(field.Forbidden(field.NewPath("metadata", "name"), "the controller's own namespace can't be federated"))
	}
	rule, ruleErr := ruleOf(source)
	own, ownErr := baseline.OfSource(source, kinds)
	if err := cmp.Or(ownErr, ruleErr); err != nil {
		return nil, synced.Invalid(err)
	}
	var layers []*baseline.Layer
	for i, p := range profiles {
		if p.layer == nil {
			return nil, &synced.Fault{Reason: v1alpha1.ReasonMissingReference, Message: fmt.Sprintf(
				"spec.profiles[%d]: there is no nsprofile %s; until it is created or no longer named, nothing changes in the members", i, source.Spec.Profiles[i])}
		}
		layer, err := p.layer()
		if err != nil {
			return nil, synced.Invalid(err)
		}
		layers = append(layers, layer)
	}
	composed, err := baseline.Compose(source.Name, append(layers, own)...)
	if err != nil {
		return nil, synced.Invalid(err)
	}
	return &wish{
		header:       delivery.Header{Owner: ownerOf(source, federation), Basis: basisOf(source, profiles)},
		rule:         *rule,
		baseline:     composed,
		profiles:     versionsOf(profiles),
		hostIsOrigin: autofederate.Owns(source),
		bundles:      map[variant]rendered{},
	}, nil
}

// refresh takes in the origins as they are now.
func (w *wish) refresh(get func(namespace string, ref manifest.Ref) *origins.Origin) {
	var now []*origins.Origin
	for _, c := range w.baseline.Copies() {
		now = append(now, get(c.Namespace, c.Ref))
	}
	if !slices.Equal(w.origins, now) {
		w.origins = now
		clear(w.bundles)
	}
}

// references names the versions of the profiles and the copies. It is empty if there are none.
func (w *wish) references() string {
	versions := []string{w.profiles}
	for _, origin := range w.origins {
		versions = append(versions, cmp.Or(origin, &origins.Origin{}).Version)
	}
	return strings.Join(versions, " ")
}

// unusableCopies returns the fault of the copies that can't be made, or nil. They hold up nothing else.
func (w *wish) unusableCopies() *synced.Fault {
	return synced.UnusableCopies(w.baseline.Copies(), w.origins)
}

// bundleFor fails if an override can't be applied for this member.
func (w *wish) bundleFor(member placement.Candidate, isHost bool) (*delivery.Bundle, error) {
	v := variant{w.baseline.Variant(member), isHost}
	r, known := w.bundles[v]
	if !known {
		r.bundle, r.err = w.newBundle(v)
		w.bundles[v] = r
	}
	return r.bundle, r.err
}

// newBundle spares, on the host, whatever is itself the origin.
func (w *wish) newBundle(v variant) (*delivery.Bundle, error) {
	objects, err := w.baseline.Objects(v.overrides)
	if err != nil {
		return nil, err
	}
	header := w.header
	if v.isHost && w.hostIsOrigin {
		header.Spared, objects = append(header.Spared, objects[0].Ref), objects[1:]
	}
	for i, c := range w.baseline.Copies() {
		switch origin := w.origins[i]; {
		case origin == nil || origin.Refusal != nil:
			header.Lacking = append(header.Lacking, c.Ref)
		case v.isHost && c.Namespace == header.Namespace:
			header.Spared = append(header.Spared, c.Ref)
		default:
			objects = append(objects, origin.Copy)
		}
	}
	return delivery.NewBundle(header, objects...)
}
