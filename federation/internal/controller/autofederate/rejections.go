package autofederate

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/text"
)

// rejectionCache remembers the Namespaces with invalid input, so that it is not reported or sent to the host twice.
type rejectionCache struct {
	events record.EventRecorder

	mu     sync.Mutex
	byName map[string]rejection
}

type rejection struct {
	input   input
	message string
	// byHost is true if the API server refused the write.
	byHost bool
}

// input identifies the versions of a pair. A change to the source's status doesn't count.
type input struct {
	namespaceUID, sourceUID types.UID
	namespaceVersion        string
	sourceGeneration        int64
}

func inputOf(p pair) (in input) {
	if p.namespace != nil {
		in.namespaceUID = p.namespace.UID
		in.namespaceVersion = p.namespace.ResourceVersion
	}
	if p.source != nil {
		in.sourceUID = p.source.UID
		in.sourceGeneration = p.source.Generation
	}
	return in
}

// record remembers a rejected pair, and records a warning on its Namespace unless the last one had the same message.
func (r *rejectionCache) record(p pair, next rejection) {
	name := p.namespace.Name
	next.input = inputOf(p)
	r.mu.Lock()
	last := r.byName[name]
	r.byName[name] = next
	r.mu.Unlock()
	if last.message == next.message && last.input.namespaceUID == next.input.namespaceUID {
		return
	}
	// The events of a cluster-scoped object go to the namespace default, which a tenant can't read. So the Namespace itself
	// gets one too.
	for _, eventNamespace := range []string{"", name} {
		// The recorder's scheme has only Atoll's types, so it can't build this reference itself.
		reference := &corev1.ObjectReference{
			APIVersion: corev1.SchemeGroupVersion.String(),
			Kind:       kind,
			Namespace:  eventNamespace,
			Name:       name,
			UID:        p.namespace.UID,
		}
		r.events.Event(reference, corev1.EventTypeWarning, v1alpha1.ReasonInvalid, text.Message(next.message))
	}
}

// has reports whether the host has rejected the write for these versions of the pair.
func (r *rejectionCache) has(name string, p pair) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.byName[name]
	return last.byHost && last.input == inputOf(p)
}

func (r *rejectionCache) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byName, name)
}
