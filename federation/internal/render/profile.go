package render

import (
	"cmp"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Profile is one generation of a NamespaceProfile. It is validated on first use, once for all the namespaces that
// share it.
type Profile struct {
	// Version is the SpecVersion of the NamespaceProfile.
	Version string
	// Strategy names the RolloutStrategy, if there is one.
	Strategy string

	// Preapprovals is the annotation that approves in advance the prunes that a change of the profile causes.
	Preapprovals string
	// Status is the stored status.
	Status *v1alpha1.NamespaceProfileStatus

	workloadKinds []string
	manifests     []runtime.RawExtension
	layer         func() (*Layer, error)
	revision      func() *Revision
	// selectorErr is the result of CheckAppliedSelector, which can change within a generation.
	selectorErr error
	// revoked holds, by name, the earlier revisions without the access that this generation has removed.
	revoked *sync.Map
}

// NewProfile returns the Profile for a NamespaceProfile whose manifests may have the given kinds.
func NewProfile(profile *v1alpha1.NamespaceProfile, kinds manifest.Kinds) *Profile {
	p := &Profile{
		Version:       SpecVersion(profile),
		Strategy:      profile.Spec.RolloutStrategy,
		workloadKinds: profile.Spec.WorkloadKinds,
		manifests:     profile.Spec.Manifests,
		revoked:       &sync.Map{},
		revision:      sync.OnceValue(func() *Revision { return profileRevision(profile) }),
		layer:         sync.OnceValues(func() (*Layer, error) { return ProfileLayer(profile, kinds) }),
	}
	return p.Updated(profile)
}

// Updated returns the Profile for a later version of the same generation, which may have other annotations and another
// status. It is not validated again.
func (p *Profile) Updated(profile *v1alpha1.NamespaceProfile) *Profile {
	updated := *p
	updated.Preapprovals = profile.Annotations[v1alpha1.AnnotationPreapproveDeletion]
	updated.Status = &profile.Status
	updated.selectorErr = nil
	if err := CheckAppliedSelector(profile, profile.Spec.Placement); err != nil {
		updated.selectorErr = fmt.Errorf("%s%w", profilePrefix(profile.Name), err)
	}
	return &updated
}

// CheckAppliedSelector is the function of that name for the profile.
func (p *Profile) CheckAppliedSelector() error {
	return p.selectorErr
}

// Revision returns the profile's revision. If the profile is invalid, it returns why, and the last valid revision if
// lookup has that.
func (p *Profile) Revision(lookup func(name string) *Revision) (*Revision, *SpecError) {
	_, err := p.layer()
	err = cmp.Or(err, p.selectorErr)
	if err == nil {
		return p.revision(), nil
	}
	last := lookup(p.Status.Revision)
	if last == nil || last.Owner != p.revision().Owner {
		return nil, Invalid(err)
	}
	return p.lastValid(last), Invalid(err)
}
