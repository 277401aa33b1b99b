package render

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// A rollout stages only the content of a spec: what the members get. Where they get it, and under which policies, always
// comes from the spec that is in force. This file renders that spec with the content of other revisions.

// contentFields are the JSON names of the fields that are content, in the specs of all kinds.
var contentFields = []string{
	"profiles", "labels", "annotations", "manifests", "copies", "propagateDependencies", "overrides", "restartedAt",
	"selfService", "variables",
}

// fields returns the top-level fields of the spec. It returns none if the host has stored something else than an object.
func (r *Revision) fields() map[string]json.RawMessage {
	var decoded map[string]json.RawMessage
	_ = r.decode(&decoded)
	fields := map[string]json.RawMessage{}
	maps.Copy(fields, decoded)
	return fields
}

// Content returns the revision that has only the content of this one. It is not for a profile, whose revision is all
// content: its placement changes what members get, as that of an override does.
func (r *Revision) Content() *Revision {
	return r.decodeContent().revision
}

// Profiles returns the names of the profiles that the spec lists.
func (r *Revision) Profiles() []string {
	return r.decodeContent().profiles
}

type decodedContent struct {
	revision *Revision
	profiles []string
}

func (r *Revision) decodeContent() *decodedContent {
	content := r.content.Load()
	if content == nil {
		content = &decodedContent{revision: newRevision(r.Owner, nil).replaceContent(r)}
		_ = json.Unmarshal(r.fields()["profiles"], &content.profiles) // rendering fails if they are malformed
		r.content.Store(content)
	}
	return content
}

// replaceContent returns a revision in which another's content takes the place of this one's.
func (r *Revision) replaceContent(other *Revision) *Revision {
	fields, otherFields := r.fields(), other.fields()
	for _, name := range contentFields {
		delete(fields, name)
		value, found := otherFields[name]
		if found {
			fields[name] = value
		}
	}
	return encodeRevision(r.Owner, fields)
}

// WithContent renders the namespace with other content: that of the source, followed by that of the profiles which it lists.
// isValid is true if the latest spec is valid.
func (n *Namespace) WithContent(
	source *v1alpha1.FederatedNamespace, content Revisions, isValid bool, cfg *config.Config,
) (*Namespace, error) {
	other := &v1alpha1.FederatedNamespace{ObjectMeta: source.ObjectMeta}
	err := n.Revisions[0].replaceContent(content[0]).decode(&other.Spec)
	if err != nil {
		return nil, err
	}
	copyNamespacePolicies(&other.Spec, source.Spec)
	other.Spec.WorkloadKinds = nil // they may be invalid, and are no part of a bundle
	compose := func(namespace string, layers ...*Layer) (*Contents, error) {
		return Compose(namespace, n.withoutUnusedOverrides(layers, isValid)...)
	}
	rendered, specErr := newStoredNamespace(other, content[1:], cfg, compose)
	if specErr != nil {
		return nil, specErr.asError()
	}
	rendered.Name = n.Name + " with " + content.String()
	return rendered, nil
}

// withoutUnusedOverrides returns the layers of other content, without the overrides that lack a target and can be left out:
// those of access that was revoked, and those of an object that a rollout has yet to add.
func (n *Namespace) withoutUnusedOverrides(layers []*Layer, isValid bool) []*Layer {
	var items []*item
	for _, l := range layers {
		items = append(items, l.items...)
	}
	has := func(items []*item, ref manifest.Ref) bool {
		return slices.ContainsFunc(items, func(it *item) bool { return it.Kind == ref.Kind && it.Name == ref.Name })
	}
	isUnused := func(o *override) bool {
		target := targetRef(o.target)
		if o.target == nil || target.GroupKind == manifest.Namespace || has(items, target) {
			return false
		}
		if !has(n.Contents.items, target) {
			return isAccessKind(target.Kind)
		}
		// If the target is being renamed, it must not lose its override under the old name.
		mayBeOldName := func(it *item) bool { return it.Kind == target.Kind && !has(n.Contents.items, it.Ref) }
		return isValid && !slices.ContainsFunc(items, mayBeOldName)
	}
	trimmed := make([]*Layer, len(layers))
	for i, l := range layers {
		trimmed[i] = new(*l)
		trimmed[i].overrides = slices.DeleteFunc(slices.Clone(l.overrides), isUnused)
	}
	return trimmed
}

// WithContent renders the workload with other content.
func (w *Workload) WithContent(source *v1alpha1.FederatedWorkload, content *Revision, kinds manifest.Kinds) (*Workload, error) {
	other := &v1alpha1.FederatedWorkload{ObjectMeta: source.ObjectMeta}
	err := w.Revisions[0].replaceContent(content).decode(&other.Spec)
	if err != nil {
		return nil, err
	}
	rendered, specErr := newStoredWorkload(other, kinds)
	if specErr != nil {
		return nil, specErr.asError()
	}
	rendered.Name = w.Name + " with " + content.Name
	return rendered, nil
}
