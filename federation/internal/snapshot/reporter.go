package snapshot

import (
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// Reporter reports on the objects that a user names, and says what the user's permissions leave out. It is safe for
// concurrent use, as long as its Snapshot is not changed.
type Reporter struct {
	*Snapshot
	explainer report.Explainer
}

// Reporter works out the state of the fleet once, for any number of reports.
func (s *Snapshot) Reporter() *Reporter {
	return &Reporter{Snapshot: s, explainer: report.NewExplainer(&s.Host, s.ReadStatus)}
}

// Fleet returns the state of every source in every member.
func (r *Reporter) Fleet() report.Fleet {
	return r.explainer.Fleet()
}

// Explain explains a member, a profile, or a source of any kind.
func (r *Reporter) Explain(subject ref.Ref) (report.Explanation, error) {
	err := r.CheckExists(subject)
	if subject.Kind == ref.Profile && r.ReadError(ref.Profile) == nil {
		// A missing profile is worth explaining if sources name it.
		if e := r.explainer.Profile(subject.Name); e.Profile.Exists || len(e.Profile.UsedBy) > 0 {
			return e, nil
		}
	}
	if err != nil {
		return report.Explanation{}, err
	}
	var e report.Explanation
	if subject.Kind == ref.Member {
		e = r.explainer.Member(subject.Name)
	} else {
		e = r.explainer.Source(subject.SourceRef())
	}
	if r.ProfilesError != nil && (subject.Kind == ref.Source || subject.Kind == ref.Member) {
		e.Warn("the overrides of profiles are left out: %v", r.ProfilesError)
	}
	return e, nil
}

// Progress reports on the rollout of a profile, or of a source of any kind.
func (r *Reporter) Progress(subject ref.Ref) (report.Progress, error) {
	if err := r.CheckExists(subject); err != nil {
		return report.Progress{}, err
	}
	var progress report.Progress
	if subject.Kind == ref.Profile {
		progress = r.explainer.ProfileProgress(subject.Name)
	} else {
		progress = r.explainer.SourceProgress(subject.SourceRef())
	}
	if progress.Strategy != "" && r.StrategiesError != nil {
		progress.Warn("you may not read the strategy, so the stages lack their settings, and may be out of order")
	}
	if subject.Kind == ref.Source && r.ProfilesError != nil {
		progress.Warn("you may not read the profiles, so a change of one may not show yet")
	}
	return progress, nil
}
