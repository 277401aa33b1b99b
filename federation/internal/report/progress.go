package report

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

// Outcome says whether the latest generation of a source or a profile is rolled out.
type Outcome string

// The values of Outcome.
const (
	OutcomeReady Outcome = "Ready"
	// OutcomeFailed means that it won't become Ready without a user's action: it is rolled back, halted or stalled.
	OutcomeFailed           Outcome = "Failed"
	OutcomeAwaitingApproval Outcome = "AwaitingApproval"
	OutcomeProgressing      Outcome = "Progressing"
)

// Progress is how far the latest generation of a source or a profile has come.
type Progress struct {
	Freshness
	// Of is the source or the profile, as command lines name it.
	Of         string  `json:"of"`
	Generation int64   `json:"generation"`
	Outcome    Outcome `json:"outcome"`
	// Condition is the Ready condition, or says why that can't be relied on yet.
	Condition
	Strategy string `json:"strategy,omitempty"`
	// Rollout is status.rollout without its members. It is nil unless the status is current.
	Rollout *v1alpha1.RolloutStatus `json:"rollout,omitempty"`
	// Stages are in the order in which they get a change.
	Stages []StageProgress `json:"stages"`
	// Profiles are the rollouts of a namespace's profiles that it waits for, or that have failed.
	Profiles []RolloutView `json:"profiles,omitempty"`

	// Now is the host's time.
	Now time.Time `json:"-"`
}

// SourceProgress returns the Progress of a source of any kind. The host must have it.
func (x Explainer) SourceProgress(source model.SourceRef) Progress {
	s := x.fleet.Source(source)
	p := x.newProgress(SourceSubject(s.Source), []SourceView{*s})
	p.Profiles = slices.DeleteFunc(slices.Clone(s.Rollouts), func(r RolloutView) bool { return r.Of == p.Of })
	if source.IsNamespace() && p.Reason != Unknown {
		x.followProfiles(&p, x.host.Namespaces[s.Name])
	}
	return p
}

// ProfileProgress returns the Progress of a profile. The host must have it.
func (x Explainer) ProfileProgress(name string) Progress {
	users := slices.DeleteFunc(slices.Clone(x.fleet.Namespaces), func(s SourceView) bool {
		return !slices.Contains(x.host.Namespaces[s.Name].Spec.Profiles, name)
	})
	return x.newProgress(ProfileSubject(x.host.Profiles[name]), users)
}

// newProgress takes the members' states from sources, which are the subject itself or the namespaces that use it.
func (x Explainer) newProgress(subject RolloutSubject, sources []SourceView) Progress {
	p := Progress{
		Freshness:  x.fleet.Freshness,
		Of:         subject.ShortName,
		Generation: subject.GetGeneration(),
		Strategy:   subject.Strategy,
		Stages:     []StageProgress{},
		Now:        x.host.Now,
	}
	p.Outcome, p.Condition = subject.outcome()
	if !subject.IsCurrent() {
		return p
	}
	if subject.Rollout != nil {
		summary := *subject.Rollout
		summary.Members = nil
		p.Rollout = &summary
	}
	p.Stages = append(p.Stages, x.stages(subject, sources)...)
	return p
}

func (s RolloutSubject) outcome() (Outcome, Condition) {
	ready := s.ready()
	switch {
	case ready.Reason == Unknown:
		return OutcomeProgressing, ready
	case s.PendingRequest() != "" && !ready.Reason.IsSpecError():
		return OutcomeProgressing, Condition{Unknown, "no controller-manager has acted on its latest rollout annotation yet"}
	case meta.IsStatusConditionTrue(s.conditions, v1alpha1.ConditionReady):
		return OutcomeReady, ready
	case meta.IsStatusConditionTrue(s.conditions, v1alpha1.ConditionStalled):
		return OutcomeFailed, ready
	case ready.Reason == AwaitingApproval:
		return OutcomeAwaitingApproval, ready
	}
	return OutcomeProgressing, ready
}

// PendingRequest returns the annotation that is about to change the rollout, or "". An annotation changes no generation.
func (s RolloutSubject) PendingRequest() string {
	if s.Rollout == nil {
		return ""
	}
	annotations := []string{v1alpha1.AnnotationRetry, v1alpha1.AnnotationPromoteFull, v1alpha1.AnnotationAbort}
	// A promotion doesn't end every wait for members.
	if s.Rollout.Reason == v1alpha1.ReasonAwaitingApproval || s.Rollout.Reason == v1alpha1.ReasonTakenOver {
		annotations = append(annotations, v1alpha1.AnnotationPromote)
	}
	for _, annotation := range annotations {
		value, err := rollout.Request(annotation, s.Rollout)
		if err == nil && s.GetAnnotations()[annotation] == value {
			return annotation
		}
	}
	return ""
}

// followProfiles corrects a namespace's outcome by the profiles that the user may read. An edit of a profile doesn't
// change the namespace's generation, and the namespace's status doesn't follow each step of a profile's rollout.
func (x Explainer) followProfiles(p *Progress, namespace *v1alpha1.FederatedNamespace) {
	for _, name := range namespace.Spec.Profiles {
		profile := x.host.Profiles[name]
		if profile == nil {
			continue
		}
		subject := ProfileSubject(profile)
		_, ready := subject.outcome()
		revision := profile.Status.Revision
		lacksRevision := revision != "" && !slices.Contains(namespace.Status.Revision.Profiles, revision)
		lacksError := p.Outcome == OutcomeReady && x.isInvalid(profile)
		if ready.Reason == Unknown || lacksError || lacksRevision && !p.Reason.IsSpecError() && !namespace.Spec.Paused {
			p.Outcome = OutcomeProgressing
			p.Reason = Unknown
			p.Message = "no controller-manager has reported on the latest change of " + subject.ShortName + " yet"
			return
		}
	}

	waitsOnlyForProfiles := !rollout.IsActive(p.Rollout) && !rollout.IsStalled(p.Rollout) &&
		slices.Contains([]State{Progressing, Halted, RolledBack}, p.Reason)
	if len(p.Profiles) == 0 || !waitsOnlyForProfiles {
		return
	}
	worst := slices.MinFunc(p.Profiles, func(a, b RolloutView) int { return a.State.Compare(b.State) })
	p.Reason = worst.State
	switch worst.State {
	case Progressing:
		p.Outcome = OutcomeProgressing
	case AwaitingApproval:
		p.Outcome = OutcomeAwaitingApproval
	default:
		p.Outcome = OutcomeFailed
	}
}

func (x Explainer) isInvalid(profile *v1alpha1.NamespaceProfile) bool {
	_, err := render.ProfileLayer(profile, x.host.Config.NamespaceKinds)
	return err != nil && meta.IsStatusConditionTrue(profile.Status.Conditions, v1alpha1.ConditionStalled)
}
