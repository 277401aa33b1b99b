package delivery

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Several sources may wish a copy of one origin in one namespace. The copy lists them itself, so the count
// outlasts restarts, and sources that were deleted under Retain. The first has the usual marks.

func isCopyKind(ref manifest.Ref) bool {
	return ref.GroupKind == manifest.Secret || ref.GroupKind == manifest.ConfigMap
}

// holder is a source that holds an object.
type holder struct {
	source Source
	uid    types.UID
}

func (o Owner) holder() holder {
	return holder{o.Source, o.SourceUID}
}

// holders returns the sources that the marks name. Only a copy has more than one.
func (s *state) holders() (holders []holder) {
	if s.source != "" {
		holders = append(holders, holder{s.source, s.sourceUID})
	}
	for entry := range strings.SplitSeq(s.sharedWith, ",") {
		source, uid, _ := strings.Cut(entry, "=")
		if source != "" && indexOf(holders, Source(source)) < 0 {
			holders = append(holders, holder{Source(source), types.UID(uid)})
		}
	}
	return holders
}

func indexOf(holders []holder, source Source) int {
	return slices.IndexFunc(holders, func(h holder) bool { return h.source == source })
}

func formatHolders(holders []holder) string {
	entries := make([]string, len(holders))
	for i, h := range holders {
		entries[i] = string(h.source) + "=" + string(h.uid)
	}
	return strings.Join(entries, ",")
}

// isSharedBy reports whether the object is a copy that the owner holds together with others.
func (s *state) isSharedBy(owner Owner) bool {
	if s.sharedWith == "" || s.federation != owner.Federation {
		return false
	}
	holders := s.holders()
	return len(holders) > 1 && slices.Contains(holders, owner.holder())
}

// hasOtherHolder reports whether a source of another name holds the object.
func (s *state) hasOtherHolder(source Source) bool {
	return slices.ContainsFunc(s.holders(), func(h holder) bool { return h.source != source })
}

// lists reports whether a source of that name holds the object.
func (s *state) lists(source Source) bool {
	return indexOf(s.holders(), source) >= 0
}

// mayShare reports whether live is a copy of the wished origin that others of the federation hold.
func mayShare(owner Owner, wished *markedObject, live *observed) bool {
	if wished.Origin == "" || live.origin || !live.hasOtherHolder(owner.Source) {
		return false
	}
	// A holder puts back a mark that was taken off.
	agrees := func(mark, wished string) bool { return mark == wished || mark == "" && live.lists(owner.Source) }
	return agrees(live.federation, owner.Federation) && agrees(live.copiedFrom, wished.Origin)
}

// sharedAs returns the wished copy with the marks of live's holders, and the owner among them.
func (o *markedObject) sharedAs(owner Owner, live *observed) *markedObject {
	holders := live.holders()
	if i := indexOf(holders, owner.Source); i >= 0 {
		holders[i] = owner.holder()
	} else {
		holders = append(holders, owner.holder())
	}
	shared, _ := mark(o.Object, o.kept, owner.Federation, holders) // NewBundle has encoded it
	return &shared
}

// yields reports whether a shared copy is as another holder wishes whose word is no older. Holders hear of a
// change of the origin one after the other, and one that is frozen never does. It must not undo the change.
func (a *applier) yields(object *markedObject, live *observed) bool {
	if live == nil || !live.isSharedBy(a.bundle.Owner) {
		return false
	}
	return slices.ContainsFunc(a.newer(live.holders()), func(other *Bundle) bool {
		wished := other.find(object.Ref)
		return wished != nil && wished.Origin == object.Origin && decide(other.Owner, wished, live).action == leave
	})
}

// newerThan returns the bundles of the other holders whose copies have changed no earlier than e's.
func (l *directLane) newerThan(e *entry, holders []holder) (bundles []*Bundle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range holders {
		if other := l.bySource[h.source]; other != nil && other != e && other.copiedAt >= e.copiedAt {
			bundles = append(bundles, other.bundle)
		}
	}
	return bundles
}

// hasNoNewCopy reports whether other wishes each of the bundle's copies, and just as it does.
func (b *Bundle) hasNoNewCopy(other *Bundle) bool {
	return !slices.ContainsFunc(b.objects, func(o markedObject) bool {
		if o.Origin == "" {
			return false
		}
		same := other.find(o.Ref)
		return same == nil || same.metadataDigest != o.metadataDigest
	})
}

// unshare takes the owner off a copy's holders, and applies all else that Atoll owns of it as it is.
func (a *applier) unshare(ctx context.Context, target remote, live *observed) error {
	object, err := target.readOwned(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(live.holders(), func(h holder) bool { return h.source == a.bundle.Source })
	object.Origin = live.copiedFrom
	rest, err := mark(object, object.Content, a.bundle.Federation, others)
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
	for _, key := range []string{v1alpha1.AnnotationSharedWith, v1alpha1.AnnotationAdopted, annotationDigest} {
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
