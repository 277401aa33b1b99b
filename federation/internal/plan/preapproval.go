package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// A GitOps user can't approve a hold, because its name doesn't exist before the change is applied. So atollctl plan
// prints a preapproval to commit with the change. It is a digest of the action, of what is deleted, and of the revision
// that causes it. So it approves nothing else, however long it stays in Git.

func preapproval(action string, parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf("%s-%x", action, sum[:5])
}

// prunePreapproval belongs on the owner of the revision: the source, or one of its profiles.
func prunePreapproval(revision *render.Revision, objects []string) string {
	return preapproval("prune", revision.Name, objects)
}

// removalPreapproval belongs on the source or on the member's Cluster. The plan must have revisions.
func (p *Plan) removalPreapproval(member model.Member, policy v1alpha1.DeletionPolicy) string {
	return preapproval("remove", p.revisions[0].Name, policy, member.Name, member.Labels)
}

func (p *Plan) isPrunePreapproved(prune v1alpha1.Prune) bool {
	for i, revision := range p.revisions {
		annotation := p.source.Annotations[v1alpha1.AnnotationPreapproveDeletion]
		if i > 0 {
			profile := model.SourceRef(revision.Owner).Key()
			if !slices.Contains(prune.Profiles, profile) {
				continue // the prune is not for a change of this profile
			}
			annotation = ptr.Deref(p.in.Profile(profile), render.Profile{}).Preapprovals
		}
		if annotation != "" && removal.Lists(annotation, prunePreapproval(revision, prune.Objects)) {
			return true
		}
	}
	return false
}

func (p *Plan) isRemovalPreapproved(member model.Member, policy v1alpha1.DeletionPolicy) bool {
	annotations := p.source.Annotations[v1alpha1.AnnotationPreapproveDeletion] + "," + member.Preapprovals
	return annotations != "," && len(p.revisions) > 0 && removal.Lists(annotations, p.removalPreapproval(member, policy))
}

// Preapproval is one way to approve a deletion in advance.
type Preapproval struct {
	// On is the object to annotate, as Kind/name or Kind/namespace/name.
	On string
	// Value is one entry for the annotation's comma-separated list.
	Value string
	// Member is the member of a removal, and Objects are those of a prune.
	Member  string
	Objects []string
}

// preapprovals returns the ways to approve each of the plan's deletions that has yet to pass the deletion brake. A
// deletion has an entry for each object whose change could have caused it, and any one of those is enough.
func (p *Plan) preapprovals() (all []Preapproval) {
	if len(p.revisions) == 0 {
		return nil
	}
	for _, prune := range p.inventory.Prunes {
		if prune.Cause != v1alpha1.PruneCauseDropped || removal.HasPassedBrake(prune) {
			continue
		}
		for i, revision := range p.revisions {
			if i > 0 && !slices.Contains(prune.Profiles, model.SourceRef(revision.Owner).Key()) {
				continue
			}
			all = append(all, Preapproval{On: revision.Owner, Value: prunePreapproval(revision, prune.Objects), Objects: prune.Objects})
		}
	}
	braked := []v1alpha1.RemovalState{v1alpha1.RemovalPending, v1alpha1.RemovalHeld}
	for index, m := range p.Members {
		if m.Removal != nil && slices.Contains(braked, m.Removal.State) {
			member := p.in.Members[index]
			value := p.removalPreapproval(member, m.Removal.Policy)
			for _, on := range []string{string(p.source.Ref), "Cluster/" + member.Name} {
				all = append(all, Preapproval{On: on, Value: value, Member: member.Name})
			}
		}
	}
	return all
}
