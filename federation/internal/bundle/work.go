package bundle

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// This file encodes a bundle as a Work, and work_decode.go decodes it. A host and its agents may be of different
// releases, so the format may be extended, but never changed.
//
// Copies are not in the Work itself. They are in a Secret of the same name, the copies Secret.

const (
	// maxWorkBytes leaves room for a status within etcd's limit of 1.5 MiB. It is also the size limit of a Secret.
	maxWorkBytes = 1 << 20

	copiesSecretType corev1.SecretType = v1alpha1.KeyPrefix + "copies"
	// copiesKey is the only key of a copies Secret. Its value is a JSON list of manifests.
	copiesKey = "copies.json"
	// annotationCopiesRevision changes whenever the data of a copies Secret does. It is random, because the Work
	// repeats it, and a digest would let anyone who can read Works test guesses at the data.
	annotationCopiesRevision = v1alpha1.KeyPrefix + "revision"
)

// Features lists the values of a Work's spec.features that this release's agent supports.
var Features = []string{v1alpha1.FeatureHooks, v1alpha1.FeatureAddons}

// CopiesSelector is the field selector for copies Secrets.
var CopiesSelector = fields.OneTermEqualSelector("type", string(copiesSecretType)).String()

// ErrTooLarge is wrapped by the error for a bundle that doesn't fit into a Work and its copies Secret.
var ErrTooLarge = errors.New("it is too large for a Pull member")

// ErrAgentTooOld is wrapped by the error for a Work that needs a feature that its agent lacks.
var ErrAgentTooOld = errors.New("the member's agent is too old")

// Features returns the features that an agent needs for the bundle.
func (b *Bundle) Features() (features []string) {
	if b.HasSteps() {
		features = append(features, v1alpha1.FeatureHooks)
	}
	if b.Source.IsAddon() {
		features = append(features, v1alpha1.FeatureAddons)
	}
	return features
}

// CheckFeatures returns an error if a feature that is needed is not supported.
func CheckFeatures(needed, supported []string) error {
	for _, feature := range needed {
		if !slices.Contains(supported, feature) {
			return fmt.Errorf("%w for the feature %q, so the member keeps what it has; "+
				"a fleet administrator can upgrade the agent with atollctl join", ErrAgentTooOld, feature)
		}
	}
	return nil
}

// WorkName returns the name of a source's Work and of its copies Secret.
func WorkName(source model.SourceRef) string {
	return strings.ToLower(strings.ReplaceAll(string(source), "/", "."))
}

// CheckWork returns an error if a bundle can't be sent to a Pull member.
func CheckWork(b *Bundle) error {
	return b.WorkSummary().Err
}

// WorkContent is an encoded bundle.
type WorkContent struct {
	// Spec lacks the fields that differ among the members that share the bundle: Paused, Backfill, CopiesRevision, Jobs
	// and Removal.ClusterID.
	Spec v1alpha1.WorkSpec
	// Copies is the data for the copies Secret, or nil if the bundle has no copies.
	Copies []byte
}

// WorkContent encodes the bundle.
func (b *Bundle) WorkContent() (WorkContent, error) {
	content := WorkContent{Spec: v1alpha1.WorkSpec{
		Source:            string(b.Source),
		SourceUID:         b.SourceUID,
		Namespace:         b.Namespace,
		Features:          b.Features(),
		ExtraKinds:        encodeKinds(b.ExtraKinds),
		Adopt:             b.Adopt,
		UnmanagedReplicas: b.UnmanagedReplicas,
		Evicted:           b.Evicted,
		Spared:            encodeRefs(b.Protected),
		Lacking:           encodeRefs(b.Unresolved),
		Withheld:          encodeRefs(b.Withheld),
		Prunes:            b.Prunes,
		Transfers:         b.Transfers,
	}}
	if b.IsRemoval() {
		content.Spec.Removal = &v1alpha1.WorkRemoval{
			Scope: string(b.Removal), Claims: b.RemovesClaims, UsedKinds: encodeKinds(b.UsedKinds),
		}
	}
	if b.HasSteps() {
		content.Spec.Release = new(b.Release)
	}

	var copies []json.RawMessage
	manifestBytes := 0
	for object := range b.All() {
		raw, err := encodeManifest(object)
		if err != nil {
			return content, fmt.Errorf("%s: %w", object.Ref, err)
		}
		if object.Origin != "" {
			copies = append(copies, raw)
			continue
		}
		content.Spec.Manifests = append(content.Spec.Manifests, runtime.RawExtension{Raw: raw})
		manifestBytes += len(raw)
	}
	if copies != nil {
		content.Copies, _ = json.Marshal(copies) // each item is valid JSON already
	}
	return content, cmp.Or(checkSize("manifests", manifestBytes), checkSize("copies", len(content.Copies)))
}

func checkSize(what string, size int) error {
	if size <= maxWorkBytes {
		return nil
	}
	return fmt.Errorf("%w: its %s take %d bytes as JSON, and may take %d MiB; "+
		"until they are smaller, the member keeps what it has", ErrTooLarge, what, size, maxWorkBytes>>20)
}

// encodeManifest returns an object as JSON, without its ownership metadata except for a copy's origin. It encodes
// only maps, whose keys are sorted, so the API server returns the manifest byte for byte.
func encodeManifest(o *Object) ([]byte, error) {
	labels := maps.Clone(o.Labels)
	delete(labels, v1alpha1.LabelFederation)
	annotations := maps.Clone(o.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return IsOwnershipAnnotation(key) && key != v1alpha1.AnnotationCopiedFrom
	})

	metadata := map[string]any{"name": o.Name}
	if o.Namespace != "" {
		metadata["namespace"] = o.Namespace
	}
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

func encodeKinds(kinds manifest.Kinds) []string {
	if len(kinds) == 0 {
		return nil
	}
	return kinds.Names()
}

func encodeRefs(refs []manifest.Ref) (objects []v1alpha1.WorkObject) {
	for _, ref := range refs {
		objects = append(objects, v1alpha1.WorkObject{Kind: ref.GroupKind.String(), Namespace: ref.Namespace, Name: ref.Name})
	}
	return objects
}

// NewCopiesSecret returns the copies Secret for a source's Work. copies is WorkContent.Copies.
func NewCopiesSecret(source model.SourceRef, revision string, copies []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: WorkName(source),
			Annotations: map[string]string{
				v1alpha1.AnnotationSource: string(source),
				annotationCopiesRevision:  revision,
			},
		},
		Type: copiesSecretType,
		Data: map[string][]byte{copiesKey: copies},
	}
}

// CopiesRevision returns the revision of a copies Secret.
func CopiesRevision(secret *corev1.Secret) string {
	return secret.Annotations[annotationCopiesRevision]
}

// WorkSummary is enough of a WorkContent to decide whether a stored Work and its copies Secret are up to date.
type WorkSummary struct {
	// Spec is comparable with the result of DigestWorkSpec.
	Spec Digest
	// Copies is comparable with the result of DigestCopiesSecret. It is zero if the bundle has no copies.
	Copies Digest
	// Err says why the bundle can't be encoded.
	Err error
}

// WorkSummary returns the summary of the encoded bundle. It is computed once for all members.
func (b *Bundle) WorkSummary() WorkSummary {
	b.workSummaryOnce.Do(func() {
		content, err := b.WorkContent()
		b.workSummary = WorkSummary{Spec: DigestWorkSpec(content.Spec), Copies: digestCopies(content.Copies), Err: err}
	})
	return b.workSummary
}

// DigestWorkSpec returns a digest of a Work's spec, without the fields that WorkContent.Spec lacks.
func DigestWorkSpec(spec v1alpha1.WorkSpec) Digest {
	spec.Paused = false
	spec.Backfill = false
	spec.CopiesRevision = ""
	spec.Jobs = nil
	if spec.Removal != nil {
		spec.Removal = new(*spec.Removal)
		spec.Removal.ClusterID = ""
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(spec) // its manifests are valid JSON already
	return Digest(hash.Sum(nil))
}

// DigestCopiesSecret returns a digest of the data of a copies Secret.
func DigestCopiesSecret(secret *corev1.Secret) Digest {
	return digestCopies(secret.Data[copiesKey])
}

func digestCopies(copies []byte) Digest {
	if len(copies) == 0 {
		return Digest{}
	}
	sum := sha256.Sum256(copies)
	return Digest(sum[:])
}
