package autofederate

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/text"
)

// refusals remembers the Namespaces that hold bad input, so that it is neither reported nor sent twice.
type refusals struct {
	events record.EventRecorder

	mu     sync.Mutex
	byName map[string]refusal
}

type refusal struct {
	input   input
	message string
}

// input identifies what a decision was made from. A change to the source's status is no new input.
type input struct {
	namespaceUID, sourceUID types.UID
	namespaceVersion        string
	sourceGeneration        int64
}

func inputOf(p pair) (in input) {
	if p.namespace != nil {
		in.namespaceUID, in.namespaceVersion = p.namespace.UID, p.namespace.ResourceVersion
	}
	if p.source != nil {
		in.sourceUID, in.sourceGeneration = p.source.UID, p.source.Generation
	}
	return in
}

// record warns on the pair's Namespace, unless its last warning said the same.
func (r *refusals) record(p pair, cause error) {
	name := p.namespace.Name
	next := refusal{input: inputOf(p), message: text.Message(cause.Error())}
	r.mu.Lock()
	last := r.byName[name]
	r.byName[name] = next
	r.mu.Unlock()
	if last.message == next.message && last.input.namespaceUID == next.input.namespaceUID {
		return
	}
	// The recorder's scheme holds only Atoll's types, so it can't make this reference itself.
	about := &corev1.ObjectReference{APIVersion: corev1.SchemeGroupVersion.String(), Kind: kind, Name: name, UID: p.namespace.UID}
	r.events.Event(about, corev1.EventTypeWarning, v1alpha1.ReasonInvalid, next.message)
}

// stands reports whether this very pair was refused.
func (r *refusals) stands(name string, p pair) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, refused := r.byName[name]
	return refused && last.input == inputOf(p)
}

func (r *refusals) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byName, name)
}
