package bundle

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// This file turns a bundle into a Work, and workread.go turns it back. Hosts and agents may be of different
// releases, so the form may be added to, but never changed.

const (
	// maxWorkBytes leaves room for a status within the 1.5 MiB that etcd takes. It is also a Secret's limit.
	maxWorkBytes = 1 << 20

	// secretTypeCopies is the type of the Secret beside a Work. Its one key holds a JSON list of manifests.
	secretTypeCopies corev1.SecretType = v1alpha1.KeyPrefix + "copies"
	CopiesKey                          = "copies.json"
	// AnnotationCopiesRevision changes with that Secret's data. A digest in its place would let a reader of Works
	// guess at the data.
	AnnotationCopiesRevision = v1alpha1.KeyPrefix + "revision"
)

// CopiesSelector selects the Secrets beside Works, by field.
var CopiesSelector = fields.OneTermEqualSelector("type", string(secretTypeCopies)).String()

var ErrTooLarge = errors.New("it is too large for a Pull member")

// WorkName returns the name of a source's Work, and of the Secret beside it.
func WorkName(source model.SourceRef) string {
	return strings.ToLower(strings.ReplaceAll(string(source), "/", "."))
}

// CheckWork returns why a bundle can't go to a Pull member, or nil.
func CheckWork(b *Bundle) error {
	return b.WorkSummary().Err
}

// WorkContent is a bundle as it travels. Its spec lacks what differs among the members that share the bundle:
// the pause, the priority, the copies' revision, the Jobs and the removal's cluster.
type WorkContent struct {
	Spec v1alpha1.WorkSpec
	// Copies is nil if there are none.
	Copies []byte
}

// WorkSummary is enough of a workForm to tell whether the host holds it.
type WorkSummary struct {
	// Copies is zero if there are none.
	Spec, Copies Digest
	Err          error
}

func (b *Bundle) WorkSummary() WorkSummary {
	b.workSummaryOnce.Do(func() {
		form, err := b.WorkContent()
		b.workSummary = WorkSummary{Spec: DigestWorkSpec(form.Spec), Copies: DigestCopies(form.Copies), Err: err}
	})
	return b.workSummary
}

func (b *Bundle) WorkContent() (WorkContent, error) {
	f := WorkContent{Spec: v1alpha1.WorkSpec{
		Source: string(b.Source), SourceUID: b.SourceUID, Namespace: b.Namespace, Adopt: b.Adopt,
		UnmanagedReplicas: b.UnmanagedReplicas, Evicted: b.Evicted,
		Spared: workObjects(b.Protected), Lacking: workObjects(b.Unresolved),
	}}
	if b.Removal != "" {
		f.Spec.Removal = &v1alpha1.WorkRemoval{Scope: string(b.Removal)}
	}
	var copies []json.RawMessage
	size := 0
	for i := range b.Objects {
		object := &b.Objects[i]
		raw, err := object.unmarked()
		switch {
		case err != nil:
			return f, fmt.Errorf("%s: %w", object.Ref, err)
		case object.Origin != "":
			copies = append(copies, raw)
		default:
			f.Spec.Manifests, size = append(f.Spec.Manifests, runtime.RawExtension{Raw: raw}), size+len(raw)
		}
	}
	if copies != nil {
		f.Copies, _ = json.Marshal(copies) // each is JSON already
	}
	tooLarge := func(what string, size int) error {
		return fmt.Errorf("%w: its %s take %d bytes as JSON, and may take %d MiB; until they are smaller, the member keeps what it has", ErrTooLarge, what, size, maxWorkBytes>>20)
	}
	switch {
	case size > maxWorkBytes:
		return f, tooLarge("manifests", size)
	case len(f.Copies) > maxWorkBytes:
		return f, tooLarge("copies", len(f.Copies))
	}
	return f, nil
}

// unmarked returns the object as a manifest, with no mark but a copy's origin. It is made of maps alone, so
// that it comes back from the API server byte for byte.
func (o *Object) unmarked() ([]byte, error) {
	labels, annotations := maps.Clone(o.Labels), maps.Clone(o.Annotations)
	delete(labels, v1alpha1.LabelFederation)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return IsOwnershipAnnotation(key) && key != v1alpha1.AnnotationCopiedFrom
	})
	metadata := map[string]any{"name": o.Name}
	if len(labels) > 0 {
		metadata["labels"] = labels
	}
	if len(annotations) > 0 {
		metadata["annotations"] = annotations
	}
	document := map[string]any{"metadata": metadata}
	maps.Copy(document, o.Content)
	document["apiVersion"], document["kind"] = o.GroupVersionKind().ToAPIVersionAndKind()
	return json.Marshal(document)
}

func workObjects(refs []manifest.Ref) (objects []v1alpha1.WorkObject) {
	for _, ref := range refs {
		objects = append(objects, v1alpha1.WorkObject{Kind: ref.GroupKind.String(), Name: ref.Name})
	}
	return objects
}

func refsOf(objects []v1alpha1.WorkObject) (refs []manifest.Ref) {
	for _, o := range objects {
		refs = append(refs, manifest.Ref{GroupKind: schema.ParseGroupKind(o.Kind), Name: o.Name})
	}
	return refs
}

func NewCopiesSecret(source model.SourceRef, revision string, copies []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:        WorkName(source),
			Annotations: map[string]string{v1alpha1.AnnotationSource: string(source), AnnotationCopiesRevision: revision},
		},
		Type: secretTypeCopies,
		Data: map[string][]byte{CopiesKey: copies},
	}
}

// DigestWorkSpec leaves out what a workForm does.
func DigestWorkSpec(spec v1alpha1.WorkSpec) Digest {
	spec.Paused, spec.Backfill, spec.CopiesRevision, spec.Jobs = false, false, "", nil
	if spec.Removal != nil {
		spec.Removal = &v1alpha1.WorkRemoval{Scope: spec.Removal.Scope}
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(spec) // its manifests were decoded or encoded as JSON
	return Digest(hash.Sum(nil))
}

func DigestCopies(copies []byte) Digest {
	if len(copies) == 0 {
		return Digest{}
	}
	sum := sha256.Sum256(copies)
	return Digest(sum[:])
}
