package plan

import (
	"fmt"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// This file has what FederatedNamespaces and FederatedAddons share: they go to every member of their placement.

// selects implements kind.isPlacedIn.
func selects(s Source, member model.Member) bool {
	rule, _ := render.CompilePlacement(s.Placement)
	return rule == nil || rule.Matches(member)
}

// removalsByPlacement implements kind.expectedRemovals.
func removalsByPlacement(source Source, members []model.Member) removal.Inputs {
	in := removal.Inputs{Source: source.Source, Members: members}
	if in.MayRemove() {
		in.Rule, _ = render.CompilePlacement(source.Placement) // an invalid one leaves the rule nil, and render reports it
	}
	return in
}

// checkPlacementOfDeleted returns an error if the deletion of the source must wait.
func (p *Plan) checkPlacementOfDeleted(last v1alpha1.Ledger) *render.SpecError {
	if _, err := render.CompilePlacement(p.source.Placement); err != nil && !last.Sealed {
		return render.Invalid(fmt.Errorf(
			"its deletion waits until it is clear which members it is in, or deletionPolicy is Retain: %w", err))
	}
	return nil
}

// removalInputsByPlacement returns the inputs of package removal.
func (p *Plan) removalInputsByPlacement() removal.Inputs {
	in := removalsByPlacement(p.source, p.in.Members)
	in.SpecInvalid = p.specErr != nil
	if in.MayRemove() {
		in.Lanes = make([]removal.LaneState, len(in.Members))
		for i := range in.Lanes {
			in.Lanes[i] = p.laneState(i)
		}
	}
	return in
}
