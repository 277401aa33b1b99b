package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

// A namespace can be in several rollouts at once: its own, and one for each profile. A member gets the combination of the
// revisions that they assign to it.

// stageRevisions loads the rollouts, and sets the revision that all members are to end up with.
func (n *namespacePlanner) stageRevisions(specErr *render.SpecError) {
	n.isValid = specErr == nil
	n.stage(specErr, true) // a namespace is created everywhere at once
	n.contents.begin(&n.State.namespaceContents, n.revision)
	profiles := n.revisions.ProfileNames()
	if n.staged != nil {
		profiles = append(profiles, n.keepFormerProfiles(profiles)...)
	}
	for _, name := range profiles {
		staged := profileRollout(n.in.Profile(name), &n.in)
		if staged == nil {
			continue
		}
		if n.profileRollouts == nil {
			n.profileRollouts = map[string]*stagedRevisions{}
		}
		n.profileRollouts[name] = staged
	}
	// Once a profile is deleted, nothing says which members its last valid revision had reached.
	for _, name := range n.namespace.Status.StagedProfiles {
		if n.in.Profile(name) == nil && slices.Contains(profiles, name) {
			n.lostProfiles = append(n.lostProfiles, name)
		}
	}
	intended, _ := n.combine(func(s *stagedRevisions) string { return s.intended().Name }) // the members report the error
	n.intended = cmp.Or(intended, n.revision)
}

// withStableProfiles replaces, in a namespace's last valid revisions, those that a profile's rollout has left behind. They
// may have been rolled back, and must not become what the members fall back on.
func (n *namespacePlanner) withStableProfiles(last render.Revisions) render.Revisions {
	stable := slices.Clone(last)
	for i, name := range last.ProfileNames() {
		staged := profileRollout(n.in.Profile(name), &n.in)
		if staged != nil && staged.latest.Name != last[1+i].Name && staged.latest.Name != staged.stored.StableRevision {
			stable[1+i] = cmp.Or(staged.get(staged.stored.StableRevision), last[1+i])
		}
	}
	return stable
}

// keepFormerProfiles returns the profiles that only earlier revisions in use list. It records their revisions in the status,
// so that a commit can take a profile off the list and delete it.
func (n *namespacePlanner) keepFormerProfiles(listed []string) []string {
	former := sets.New[string]()
	for _, revision := range n.staged.inUse() {
		former.Insert(revision.Profiles()...)
	}
	former.Delete(listed...)

	byProfile := map[string]string{}
	for _, name := range slices.Concat(n.source.Revision.Profiles, n.staged.stored.FormerProfiles) {
		revision := n.in.Revision(name)
		if revision != nil && former.Has(model.SourceRef(revision.Owner).Key()) {
			byProfile[revision.Owner] = name
		}
	}
	// While a profile exists, the record follows it, so that its deletion brings back no access that it has revoked.
	for name := range former {
		profile := n.in.Profile(name)
		if staged := profileRollout(profile, &n.in); staged != nil {
			byProfile[render.ProfileOwner(name)] = staged.stored.StableRevision
		} else if latest := n.latestOf(profile); latest != nil {
			byProfile[latest.Owner] = latest.Name
		}
	}
	stored := *n.staged.stored
	stored.FormerProfiles = slices.Sorted(maps.Values(byProfile))
	n.staged.stored = &stored
	return sets.List(former)
}

// combine renders the spec that is in force with the revisions that choose picks in each rollout.
func (n *namespacePlanner) combine(choose func(*stagedRevisions) string) (*render.Namespace, error) {
	if n.staged == nil && len(n.profileRollouts)+len(n.lostProfiles) == 0 {
		return n.revision, nil
	}
	own := n.revisions[0]
	if n.staged != nil {
		name := choose(n.staged)
		own = n.staged.get(name)
		if own == nil {
			return nil, missingRevision(name)
		}
	}
	content := render.Revisions{own.Content()}
	for _, name := range own.Profiles() {
		profile, err := n.profileRevision(name, choose)
		if err != nil {
			return nil, err
		}
		content = append(content, profile)
	}
	isInForce := content[0].Name == n.revisions[0].Content().Name && content[1:].String() == n.revisions[1:].String()
	if isInForce {
		return n.revision, nil
	}
	revision, err := n.contents.get(fmt.Sprint(content, n.isValid), func() (*render.Namespace, error) {
		return n.revision.WithContent(n.namespace, content, n.isValid, n.in.Config)
	})
	if err == nil {
		revision.ResolveCopies(n.in.Origin)
	}
	return revision, err
}

func (n *namespacePlanner) profileRevision(name string, choose func(*stagedRevisions) string) (*render.Revision, error) {
	if staged := n.profileRollouts[name]; staged != nil {
		chosen := choose(staged)
		if revision := staged.get(chosen); revision != nil {
			return revision, nil
		}
		return nil, missingRevision(chosen)
	}
	if slices.Contains(n.lostProfiles, name) {
		return nil, fmt.Errorf("nsprofile %s was deleted during its rollout", name)
	}
	candidates := append(slices.Clone(n.revisions[1:]), n.latestOf(n.in.Profile(name)))
	if n.staged != nil {
		for _, former := range n.staged.stored.FormerProfiles {
			candidates = append(candidates, n.in.Revision(former))
		}
	}
	for _, revision := range candidates {
		if revision != nil && revision.Owner == render.ProfileOwner(name) {
			return revision, nil
		}
	}
	return nil, fmt.Errorf("there is no nsprofile %s", name)
}

// latestOf returns a profile's last valid revision, or nil. profile may be nil.
func (n *namespacePlanner) latestOf(profile *render.Profile) *render.Revision {
	if profile == nil {
		return nil
	}
	latest, _ := profile.Revision(n.in.Revision) // the profile's own status reports the error
	return latest
}

// renderMember returns what a member gets that the placement selects.
func (n *namespacePlanner) renderMember(member model.Member) namespaceMember {
	m := namespaceMember{isPlaced: true}
	isHeldBack := false
	follow := func(s *stagedRevisions) {
		a := s.assignmentOf(member)
		m.isUndecided = m.isUndecided || a.Undecided
		m.isHeld = m.isHeld || a.Held
		isHeldBack = isHeldBack || a.Revision != s.latest.Name
	}
	if n.staged != nil {
		follow(n.staged)
	}
	for _, s := range n.profileRollouts {
		follow(s)
	}
	revision, err := n.combine(func(s *stagedRevisions) string { return s.assignmentOf(member).Revision })
	if err != nil {
		m.problem = unusableRevision(err)
		// If a profile's latest revision doesn't suit this namespace, the last valid combination stays in force.
		if isHeldBack || len(n.lostProfiles) > 0 {
			return m
		}
		revision = n.revision
	}
	m.bundle, err = revision.Bundle(member, n.in.isHost(member))
	switch {
	case err == nil:
		m.revision = revision
	case render.IsMemberError(err):
		m.problem = memberProblem(err)
	case revision == n.revision:
		// Only a last valid revision can fail here, for a member that joined later. That member gets nothing.
		return namespaceMember{}
	default:
		m.problem = unusableRevision(err)
	}
	return m
}

func (n *namespacePlanner) advanceRollout() {
	if n.staged != nil {
		n.decideRollout(n.rolloutMember)
	}
	n.followProfiles()
}

// followProfiles finds the profiles whose rollouts the namespace waits for.
func (n *namespacePlanner) followProfiles() {
	n.stagedProfiles = append(n.stagedProfiles, n.lostProfiles...)
	for _, name := range n.revisions.ProfileNames() {
		staged := n.profileRollouts[name]
		if staged == nil {
			continue
		}
		var isStaged, isAwaited bool
		for i, member := range n.in.Members {
			a := staged.assignmentOf(member)
			if n.members[i].isPlaced && (a.Revision != staged.latest.Name || a.Held) {
				isStaged = true
				isAwaited = isAwaited || n.whyLeftOut(member) == ""
			}
		}
		if isStaged {
			n.stagedProfiles = append(n.stagedProfiles, name)
		}
		if isAwaited {
			n.awaitedProfile = cmp.Or(n.awaitedProfile, awaitProfile(name, staged))
		}
	}
}

// awaitProfile says the same for as long as a profile's rollout goes on, so that its steps rewrite no namespace's status.
func awaitProfile(name string, staged *stagedRevisions) *readiness {
	status := staged.stored
	if rollout.HasFailed(status) && status.TargetRevision == staged.latest.Name {
		message := fmt.Sprintf("the rollout of nsprofile %s has failed; see its status", name)
		return &readiness{reason: string(status.Phase), message: message, isStalled: true}
	}
	message := fmt.Sprintf("it waits for the rollout of nsprofile %s; see its status", name)
	return &readiness{reason: v1alpha1.ReasonProgressing, message: message}
}

func (n *namespacePlanner) describeRollouts(outcome *Outcome) {
	placedMember := func(index int) rollout.Member { return rollout.Member{Placed: n.members[index].isPlaced} }
	outcome.addRollout(n.staged, n.source.Strategy, placedMember)
	for _, name := range n.revisions.ProfileNames() {
		if staged := n.profileRollouts[name]; staged != nil {
			outcome.addRollout(staged, n.in.Profile(name).Strategy, placedMember)
		}
	}
}
