package delivery

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Several sources may wish a copy of one origin in one namespace. The copy lists them itself, so the count
// outlasts restarts, and sources that were deleted under Retain. The first has the usual marks.

func isCopyKind(ref manifest.Ref) bool {
	return ref.GroupKind == manifest.Secret || ref.GroupKind == manifest.ConfigMap
}

// holders returns the sources that the marks name. Only a copy has more than one.
func (s *state) holders() (holders []bundle.Holder) {
	if s.source != "" {
		holders = append(holders, bundle.Holder{Source: s.source, UID: s.sourceUID})
	}
	for entry := range strings.SplitSeq(s.sharedWith, ",") {
		source, uid, _ := strings.Cut(entry, "=")
		if source != "" && indexOf(holders, model.SourceRef(source)) < 0 {
			holders = append(holders, bundle.Holder{Source: model.SourceRef(source), UID: types.UID(uid)})
		}
	}
	return holders
}

func indexOf(holders []bundle.Holder, source model.SourceRef) int {
	return slices.IndexFunc(holders, func(h bundle.Holder) bool { return h.Source == source })
}

// isSharedBy reports whether the object is a copy that the owner holds together with others.
func (s *state) isSharedBy(owner bundle.Owner) bool {
	if s.sharedWith == "" || s.federation != owner.Federation {
		return false
	}
	holders := s.holders()
	return len(holders) > 1 && slices.Contains(holders, owner.Holder())
}

// hasOtherHolder reports whether a source of another name holds the object.
func (s *state) hasOtherHolder(source model.SourceRef) bool {
	return slices.ContainsFunc(s.holders(), func(h bundle.Holder) bool { return h.Source != source })
}

// lists reports whether a source of that name holds the object.
func (s *state) lists(source model.SourceRef) bool {
	return indexOf(s.holders(), source) >= 0
}

// mayShare reports whether live is a copy of the wished origin that others of the federation hold.
func mayShare(owner bundle.Owner, wished *bundle.Object, live *observed) bool {
	if wished.Origin == "" || live.origin || !live.hasOtherHolder(owner.Source) {
		return false
	}
	// A holder puts back a mark that was taken off.
	agrees := func(mark, wished string) bool { return mark == wished || mark == "" && live.lists(owner.Source) }
	return agrees(live.federation, owner.Federation) && agrees(live.copiedFrom, wished.Origin)
}

// sharedAs returns the wished copy with the marks of live's holders, and the owner among them.
func sharedAs(o *bundle.Object, owner bundle.Owner, live *observed) *bundle.Object {
	holders := live.holders()
	if i := indexOf(holders, owner.Source); i >= 0 {
		holders[i] = owner.Holder()
	} else {
		holders = append(holders, owner.Holder())
	}
	shared, _ := bundle.NewObject(o.Object, o.Enforced, owner.Federation, holders) // NewBundle has encoded it
	return &shared
}

// yields reports whether a shared copy is as another holder wishes whose word is no older. Holders hear of a
// change of the origin one after the other, and one that is frozen never does. It must not undo the change.
func (a *applier) yields(object *bundle.Object, live *observed) bool {
	if live == nil || !live.isSharedBy(a.bundle.Owner) {
		return false
	}
	return slices.ContainsFunc(a.newer(live.holders()), func(other *bundle.Bundle) bool {
		wished := other.Find(object.Ref)
		return wished != nil && wished.Origin == object.Origin && decide(other.Owner, wished, live).action == leave
	})
}

// newerThan returns the bundles of the other holders whose copies have changed no earlier than e's.
func (l *directLane) newerThan(e *entry, holders []bundle.Holder) (bundles []*bundle.Bundle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range holders {
		if other := l.bySource[h.Source]; other != nil && other != e && other.copiedAt >= e.copiedAt {
			bundles = append(bundles, other.bundle)
		}
	}
	return bundles
}

// hasNoNewCopy reports whether other wishes each of the bundle's copies, and just as it does.
func hasNoNewCopy(b *bundle.Bundle, other *bundle.Bundle) bool {
	return !slices.ContainsFunc(b.Objects, func(o bundle.Object) bool {
		if o.Origin == "" {
			return false
		}
		same := other.Find(o.Ref)
		return same == nil || same.MetadataDigest != o.MetadataDigest
	})
}

// unshare takes the owner off a copy's holders, and applies all else that Atoll owns of it as it is.
func (a *applier) unshare(ctx context.Context, target remote, live *observed) error {
	object, err := target.readOwned(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(live.holders(), func(h bundle.Holder) bool { return h.Source == a.bundle.Source })
	object.Origin = live.copiedFrom
	rest, err := bundle.NewObject(object, object.Content, a.bundle.Federation, others)
	if err != nil {
		return err
	}
	now, err := a.writer.write(ctx, target, &rest, update, live)
	if err == nil {
		a.wrote(target, now)
	}
	return err
}

// readOwned returns the part of a copy that Atoll owns, without its marks.
func (r remote) readOwned(ctx context.Context) (manifest.Object, error) {
	var live struct {
		Metadata   metav1.ObjectMeta `json:"metadata"`
		Type       string            `json:"type"`
		Data       map[string]string `json:"data"`
		BinaryData map[string]string `json:"binaryData"`
	}
	body, err := r.getWhole(ctx)
	if err == nil {
		err = kjson.Unmarshal(body, &live)
	}
	if err != nil {
		return manifest.Object{}, err
	}
	owned := parseFieldSet(observe(&metav1.PartialObjectMetadata{ObjectMeta: live.Metadata}).fields.Value())
	o := manifest.Object{
		Ref: r.ref(), Version: r.resource.Version, Content: map[string]any{},
		Labels:      owned["f:metadata"]["f:labels"].pick(live.Metadata.Labels),
		Annotations: owned["f:metadata"]["f:annotations"].pick(live.Metadata.Annotations),
	}
	for _, key := range []string{v1alpha1.AnnotationSharedWith, v1alpha1.AnnotationAdopted, bundle.AnnotationDigest} {
		delete(o.Annotations, key)
	}
	if _, ok := owned["f:type"]; ok {
		o.Content["type"] = live.Type
	}
	for field, values := range map[string]map[string]string{"data": live.Data, "binaryData": live.BinaryData} {
		if picked := owned["f:"+field].pick(values); len(picked) > 0 {
			o.Content[field] = picked
		}
	}
	return o, nil
}
