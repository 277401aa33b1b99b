package apply

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Several sources may want a copy of the same origin in the same namespace. They are the copy's holders. The copy
// itself lists them, so the list survives restarts, and sources that were deleted with deletionPolicy: Retain. The
// first holder is in the usual ownership annotations, and the others are in the shared-with annotation.

func isCopyKind(ref manifest.Ref) bool {
	return ref.GroupKind == manifest.Secret || ref.GroupKind == manifest.ConfigMap
}

// holders returns the sources that the object's annotations name. Only a copy has more than one.
func (s *state) holders() (holders []bundle.Holder) {
	if s.source != "" {
		holders = append(holders, bundle.Holder{Source: s.source, UID: s.sourceUID})
	}
	for entry := range strings.SplitSeq(s.sharedWith, ",") {
		source, uid, _ := strings.Cut(entry, "=")
		if source != "" && indexOfHolder(holders, model.SourceRef(source)) < 0 {
			holders = append(holders, bundle.Holder{Source: model.SourceRef(source), UID: types.UID(uid)})
		}
	}
	return holders
}

func indexOfHolder(holders []bundle.Holder, source model.SourceRef) int {
	return slices.IndexFunc(holders, func(h bundle.Holder) bool { return h.Source == source })
}

// hasHolder reports whether a source with the given name holds the object, whatever its UID.
func (s *state) hasHolder(source model.SourceRef) bool {
	return indexOfHolder(s.holders(), source) >= 0
}

// hasOtherHolder reports whether a source with another name holds the object.
func (s *state) hasOtherHolder(source model.SourceRef) bool {
	return slices.ContainsFunc(s.holders(), func(h bundle.Holder) bool { return h.Source != source })
}

// isSharedBy reports whether the object is a copy that the owner holds together with other sources.
func (s *state) isSharedBy(owner bundle.Owner) bool {
	if s.sharedWith == "" || s.federation != owner.Federation {
		return false
	}
	holders := s.holders()
	return len(holders) > 1 && slices.Contains(holders, owner.Holder())
}

// isSharedAmongOthers reports whether the object is a shared copy with a holder other than the owner, in the owner's
// federation.
func (s *state) isSharedAmongOthers(owner bundle.Owner) bool {
	return s.sharedWith != "" && s.federation == owner.Federation && s.hasOtherHolder(owner.Source)
}

// canShare reports whether live is a copy of the desired origin that other sources of the federation hold.
func canShare(owner bundle.Owner, desired *bundle.Object, live *observed) bool {
	if desired.Origin == "" || live.isOrigin || !live.hasOtherHolder(owner.Source) {
		return false
	}
	// An existing holder may restore a label or an annotation that was removed.
	agrees := func(actual, want string) bool { return actual == want || actual == "" && live.hasHolder(owner.Source) }
	return agrees(live.federation, owner.Federation) && agrees(live.copiedFrom, desired.Origin)
}

// withHolders returns the desired copy with the ownership annotations for live's holders and the owner.
func withHolders(desired *bundle.Object, owner bundle.Owner, live *observed) *bundle.Object {
	holders := live.holders()
	if i := indexOfHolder(holders, owner.Source); i >= 0 {
		holders[i] = owner.Holder()
	} else {
		holders = append(holders, owner.Holder())
	}
	// This can't fail, since bundle.New has encoded the same content.
	shared, _ := bundle.NewObject(desired.Object, desired.Enforced, owner.Federation, holders)
	return &shared
}

// yieldsToNewerHolder reports whether a shared copy is in sync for another holder whose content is at least as recent.
// The holders receive a change of the origin one after the other, and a frozen one never does. A holder that is behind
// must not undo the change.
func (a *attempt) yieldsToNewerHolder(desired *bundle.Object, live *observed) bool {
	if live == nil || !live.isSharedBy(a.Bundle.Owner) {
		return false
	}
	return slices.ContainsFunc(a.NewerBundles(live.holders()), func(other *bundle.Bundle) bool {
		theirs := other.Find(desired.Translate(a.Bundle.Namespace, other.Namespace))
		return theirs != nil && theirs.Origin == desired.Origin && decide(other.Owner, theirs, live).action == noAction
	})
}

// unshare removes the source from a copy's holders. It applies all other fields that Atoll owns unchanged.
func (a *attempt) unshare(ctx context.Context, target remote, live *observed) error {
	object, err := target.readOwnedFields(ctx, live)
	if err != nil {
		return err
	}
	object.Origin = live.copiedFrom
	others := slices.DeleteFunc(live.holders(), func(h bundle.Holder) bool { return h.Source == a.Bundle.Source })
	desired, err := bundle.NewObject(object, object.Content, a.Bundle.Federation, others)
	if err != nil {
		return err
	}
	written, err := a.writer.write(ctx, target, &desired, Update, live)
	if err != nil {
		return err
	}
	a.cache.recordWrite(target, written, a.Bundle.Owner)
	return nil
}

// readOwnedFields returns the part of an object that Atoll owns, without the annotations that depend on its holders.
func (r remote) readOwnedFields(ctx context.Context, live *observed) (manifest.Object, error) {
	full, err := r.readFull(ctx, live)
	if err != nil {
		return manifest.Object{}, err
	}
	metadata := full.ownedFields()["f:metadata"]
	object := manifest.Object{
		Ref:         r.ref(),
		Version:     r.resource.Version,
		Labels:      metadata["f:labels"].filter(full.Labels),
		Annotations: metadata["f:annotations"].filter(full.Annotations),
		Content:     full.ownedContent(),
	}
	for _, key := range []string{v1alpha1.AnnotationSharedWith, v1alpha1.AnnotationAdopted, bundle.AnnotationDigest} {
		delete(object.Annotations, key)
	}
	return object, nil
}
