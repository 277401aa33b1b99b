package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/text"
)

// revisions tracks the rendered revisions of one source.
type revisions[R any] struct {
	// latestName names the latest spec. Rendering it gave either latest or latestErr.
	latestName string
	latest     *R
	latestErr  *render.SpecError
	// current is the revision that members get. It is nil if no valid one is known.
	current *R
	// lastValidFor names the invalid spec that current was rendered in place of, if any.
	lastValidFor string
}

// renderer renders one kind of source.
type renderer[R any] struct {
	// name changes whenever the result of latest would.
	name   string
	latest func() (*R, *render.SpecError)
	// check fails if a revision can't be delivered to all its members.
	check func(*R) error
	// lastValid renders the last valid revision, given the current one or nil. It returns nil if it can't.
	lastValid func(current *R) *R
	// revokers, if set, names what else may revoke access from the current revision, apart from the latest spec.
	revokers func(current *R) string
}

// update makes the latest spec the current revision. If that spec is invalid, it keeps the last valid one, and returns why.
func (r *revisions[R]) update(with renderer[R]) *render.SpecError {
	if with.name != r.latestName {
		r.latestName = with.name
		r.latest, r.latestErr = with.latest()
	}
	specErr := r.latestErr
	if specErr == nil {
		err := with.check(r.latest)
		if err == nil {
			r.current = r.latest
			r.lastValidFor = ""
			return nil
		}
		specErr = render.Invalid(err)
	}
	if r.lastValidFor != with.invalidName(r.current) {
		lastValid := with.lastValid(r.current)
		if lastValid != nil {
			r.current = lastValid
			r.lastValidFor = with.invalidName(lastValid)
		}
	}
	return specErr
}

// invalidName changes whenever the result of lastValid would.
func (r renderer[R]) invalidName(current *R) string {
	if current == nil || r.revokers == nil {
		return r.name
	}
	return r.name + r.revokers(current)
}

// checkMembers calls check for each member that a placement selects, and returns the first error.
func checkMembers(members []model.Member, rule placement.Rule, check func(model.Member) error) error {
	for _, member := range members {
		if !rule.Matches(member) {
			continue
		}
		if err := check(member); err != nil {
			return fmt.Errorf("for member %s: %w", member.Name, err)
		}
	}
	return nil
}

// storedRevisions returns the revisions that the source's stored status names.
func (p *Plan) storedRevisions() render.Revisions {
	return render.LoadRevisions(p.source.Ref, p.source.Revision, p.in.Revision)
}

// revisionStatus returns the value for status.revision.
func (p *Plan) revisionStatus() v1alpha1.Revision {
	if len(p.revisions) == 0 {
		return p.source.Revision
	}
	return p.revisions.Status()
}

// Revisions returns the revisions that the host must store as objects of their own.
func (p *Plan) Revisions() []*render.Revision {
	return p.revisions.OutsideStatus()
}

// RevisionUpdate returns the plan's status.revision, and a function that returns the source with that revision. Only its
// inventory changes too, because the deletion budget takes a status that names a revision to have that revision's prunes.
func (p *Plan) RevisionUpdate() (v1alpha1.Revision, func() Object) {
	revision := p.revisionStatus()
	inventory := p.source.Inventory
	inventory.Objects = p.inventory.Objects
	inventory.Prunes = p.inventory.Prunes
	return revision, func() Object { return p.source.kind.withRevision(p.source.Object, revision, inventory) }
}

// SetRevisionError makes Status report why the host doesn't store the plan's revisions. err may be nil.
func (p *Plan) SetRevisionError(err error) {
	p.revisionErr = err
}

func (p *Plan) revisionWarnings() []string {
	if p.revisionErr == nil {
		return nil
	}
	return []string{"if the spec becomes invalid, this one won't stay in force after a restart of the controller-manager, " +
		"unless the fleet's administrators fix this: " + p.revisionErr.Error()}
}

// MayUseLastValid reports whether the stored status allows that the members get another revision than the latest spec.
func (s Source) MayUseLastValid() bool {
	synced := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionSynced)
	return synced != nil && (synced.Reason == v1alpha1.ReasonInvalid || synced.Reason == v1alpha1.ReasonMissingReference)
}

// withDisallowedKinds adds to a spec's error that the objects of some kinds are left alone.
func withDisallowedKinds(specErr *render.SpecError, kinds manifest.Kinds) *render.SpecError {
	if len(kinds) == 0 {
		return specErr
	}
	return &render.SpecError{
		Reason:  specErr.Reason,
		Message: fmt.Sprintf("objects of the kinds %s are not repaired; %s", text.List(kinds.Names()), specErr.Message),
	}
}
