package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// A GitOps user can't approve a hold, because its name doesn't exist before the change is applied. So atollctl plan
// prints a preapproval to commit with the change. It is a digest of the action, of what is deleted, and of the revision
// that causes it. The digest also differs if the same change is undone and made again. So it approves nothing else,
// however long it stays in Git.

func preapproval(action string, parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf("%s-%x", action, sum[:5])
}

// prunePreapproval belongs on the owner of the plan's revision with the given index: the source, or one of its profiles.
func (p *Plan) prunePreapproval(index int, prune v1alpha1.Prune) string {
	revision := p.revisions[index]
	version := render.SpecVersion(p.source.Object)
	if index > 0 {
		version = ptr.Deref(p.in.Profile(model.SourceRef(revision.Owner).Key()), render.Profile{}).Version
	}
	return preapproval("prune", revision.Name, version, slices.Concat(prune.Objects, prune.Clusters))
}

// removalPreapproval belongs on the source or on the member's Cluster. The plan must have revisions.
func (p *Plan) removalPreapproval(ledger v1alpha1.Ledger, member model.Member, policy v1alpha1.DeletionPolicy) string {
	entry := ptr.Deref(removal.FindEntry(ledger, member.Name), v1alpha1.LedgerEntry{})
	return preapproval("remove", p.revisions[0].Name, policy, member.Name, member.Labels, entry.EarlierPreapprovals)
}

// removalPreapprovals returns the entries of the source's annotation and the member's, separated by commas.
func (p *Plan) removalPreapprovals(member model.Member) string {
	return strings.Trim(p.source.Annotations[v1alpha1.AnnotationPreapproveDeletion]+","+member.Preapprovals, ",")
}

// voidEarlierPreapprovals records in the plan's ledger the preapprovals that exist when a member is selected anew. A label
// has no generation that could tell one removal from the next. But no annotation can contain a digest of itself.
func (p *Plan) voidEarlierPreapprovals(last v1alpha1.Ledger) {
	for i := range p.removals.Ledger.Members {
		entry := &p.removals.Ledger.Members[i]
		before := removal.FindEntry(last, entry.Name)
		if entry.Removal != nil || before != nil && *before == *entry {
			continue
		}
		index, _ := model.FindMember(p.in.Members, entry.Name) // a ledger has only registered members
		annotations := p.removalPreapprovals(p.in.Members[index])
		if annotations != "" {
			entry.EarlierPreapprovals = preapproval("earlier", annotations)
		}
	}
}

// canBePreapproved is false if a change of labels may be the cause of a prune. The same change may be made again by mistake, and
// nothing would tell it from the first. It is false too for the kinds that take other objects with them.
func (p *Plan) canBePreapproved(prune v1alpha1.Prune) bool {
	return (len(prune.Clusters) == 0 || p.isEdit) && !removal.NeedsApproval(prune.Objects)
}

func (p *Plan) isPrunePreapproved(prune v1alpha1.Prune) bool {
	if !p.canBePreapproved(prune) {
		return false
	}
	for i, revision := range p.revisions {
		annotation := p.source.Annotations[v1alpha1.AnnotationPreapproveDeletion]
		if i > 0 {
			profile := model.SourceRef(revision.Owner).Key()
			if !slices.Contains(prune.Profiles, profile) {
				continue // the prune is not for a change of this profile
			}
			annotation = ptr.Deref(p.in.Profile(profile), render.Profile{}).Preapprovals
		}
		if annotation != "" && removal.Lists(annotation, p.prunePreapproval(i, prune)) {
			return true
		}
	}
	return false
}

func (p *Plan) isRemovalPreapproved(last v1alpha1.Ledger, member model.Member, policy v1alpha1.DeletionPolicy) bool {
	annotations := p.removalPreapprovals(member)
	return annotations != "" && len(p.revisions) > 0 && removal.Lists(annotations, p.removalPreapproval(last, member, policy))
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
		if prune.Cause != v1alpha1.PruneCauseDropped || removal.HasPassedBrake(prune) || !p.canBePreapproved(prune) {
			continue
		}
		for i, revision := range p.revisions {
			if i > 0 && !slices.Contains(prune.Profiles, model.SourceRef(revision.Owner).Key()) {
				continue
			}
			all = append(all, Preapproval{On: revision.Owner, Value: p.prunePreapproval(i, prune), Objects: prune.Objects})
		}
	}
	braked := []v1alpha1.RemovalState{v1alpha1.RemovalPending, v1alpha1.RemovalHeld}
	for index, m := range p.Members {
		if m.Removal != nil && slices.Contains(braked, m.Removal.State) {
			member := p.in.Members[index]
			value := p.removalPreapproval(p.removals.Ledger, member, m.Removal.Policy)
			for _, on := range []string{string(p.source.Ref), "Cluster/" + member.Name} {
				all = append(all, Preapproval{On: on, Value: value, Member: member.Name})
			}
		}
	}
	return all
}
