package report

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

// Synced says only that each member has the revision that a rollout assigns to it. This file adds what the rollout
// itself waits for.

// RolloutSubject is a source or a profile, with the fields that concern its rollout.
type RolloutSubject struct {
	metav1.Object
	// ShortName is how command lines name it. Owner is Kind/name or Kind/namespace/name, as in a revision.
	ShortName, Owner string
	// Strategy is spec.rolloutStrategy.
	Strategy string
	// Rollout is status.rollout, which may be nil, and may be about an earlier generation.
	Rollout *v1alpha1.RolloutStatus

	observedGeneration int64
	conditions         []metav1.Condition
}

// SourceSubject returns the subject for a source of any kind.
func SourceSubject(source plan.Source) RolloutSubject {
	return RolloutSubject{
		Object:             source.Object,
		ShortName:          ShortName(source.Ref),
		Owner:              string(source.Ref),
		Strategy:           source.Strategy,
		Rollout:            source.Rollout,
		observedGeneration: source.ObservedGeneration,
		conditions:         source.Conditions,
	}
}

// ProfileSubject returns the subject for a profile.
func ProfileSubject(profile *v1alpha1.NamespaceProfile) RolloutSubject {
	return RolloutSubject{
		Object:             profile,
		ShortName:          profileShortName(profile.Name),
		Owner:              render.ProfileOwner(profile.Name),
		Strategy:           profile.Spec.RolloutStrategy,
		Rollout:            profile.Status.Rollout,
		observedGeneration: profile.Status.ObservedGeneration,
		conditions:         profile.Status.Conditions,
	}
}

func profileShortName(name string) string {
	return "nsprofile/" + name
}

// IsCurrent reports whether the status is about the latest generation.
func (s RolloutSubject) IsCurrent() bool {
	return s.observedGeneration == s.GetGeneration()
}

// ready returns the Ready condition, or Unknown if the status is about an earlier generation.
func (s RolloutSubject) ready() Condition {
	condition := meta.FindStatusCondition(s.conditions, v1alpha1.ConditionReady)
	switch {
	case condition == nil:
		return Condition{Unknown, notReported}
	case !s.IsCurrent():
		return Condition{Unknown, changeNotReported}
	}
	return Condition{State(condition.Reason), condition.Message}
}

// RolloutView is a rollout that has not completed.
type RolloutView struct {
	// Of is the source or the profile, as command lines name it.
	Of string `json:"of"`
	// State is Progressing, AwaitingApproval, Stalled, Halted or RolledBack.
	State State `json:"state"`
	// Reason and Stage are as in status.rollout. They are empty if that can't be read.
	Reason  string `json:"reason,omitempty"`
	Stage   string `json:"stage,omitempty"`
	Message string `json:"message"`
}

// Title names the rollout and its state.
func (r RolloutView) Title() string {
	return fmt.Sprintf("Rollout of %s (%s)", r.Of, r.State)
}

// StatusAction returns the command that shows the rollout's stages.
func (r RolloutView) StatusAction() Action {
	return next("rollout status", r.Of)
}

// openRollout returns nil unless a current status has a rollout that has failed, or that waits for something.
func (s RolloutSubject) openRollout() *RolloutView {
	status := s.Rollout
	if status == nil || !s.IsCurrent() || s.GetDeletionTimestamp() != nil {
		return nil
	}
	r := &RolloutView{
		Of:      s.ShortName,
		State:   State(status.Phase),
		Reason:  status.Reason,
		Stage:   status.Stage,
		Message: status.Message,
	}
	if rollout.IsStalled(status) && !rollout.HasFailed(status) {
		r.State = Stalled
	}
	if r.State == State(v1alpha1.RolloutComplete) {
		return nil
	}
	return r
}

// rollouts returns the rollouts that a source waits for, or that have failed.
func (b builder) rollouts(s *SourceView) []RolloutView {
	var rollouts []RolloutView
	subject := SourceSubject(s.Source)
	if own := subject.openRollout(); own != nil {
		rollouts = append(rollouts, *own)
	}
	namespace, isNamespace := s.Object.(*v1alpha1.FederatedNamespace)
	if !isNamespace || !subject.IsCurrent() || s.Deleting {
		return rollouts
	}
	for _, name := range namespace.Status.StagedProfiles {
		if profile := b.host.Profiles[name]; profile != nil && profile.Status.ObservedGeneration == profile.Generation {
			if r := ProfileSubject(profile).openRollout(); r != nil {
				rollouts = append(rollouts, *r)
			}
			continue
		}
		// Without the profile's status, the namespace's Ready condition says whether the rollout has failed.
		ready := subject.ready()
		if len(rollouts) == 0 && slices.Contains([]State{Progressing, Halted, RolledBack}, ready.Reason) {
			rollouts = append(rollouts, RolloutView{Of: profileShortName(name), State: ready.Reason, Message: ready.Message})
		}
	}
	return rollouts
}

// RolloutState returns the most urgent state of the source's rollouts, or Synced if it waits for none.
func (s *SourceView) RolloutState() State {
	worst := Synced
	for _, r := range s.Rollouts {
		worst = worst.OrWorse(r.State)
	}
	return worst
}
