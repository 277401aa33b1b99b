package delivery

import (
	"context"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/mirror"
)

// WorkOptions are the way to the Works on the host.
type WorkOptions struct {
	// Atoll and Core should have rate limits of their own, so that Works delay no status.
	Atoll typed.FederationV1alpha1Interface
	Core  corev1client.CoreV1Interface
	// QPS and Burst are one member's share.
	QPS   float32
	Burst int
}

// works is what the host holds for all Pull members. It keeps no manifest and no data of a copy in memory, and
// is not watched before the first Pull member needs it.
type works struct {
	WorkOptions
	specs  *mirror.Mirror[*v1alpha1.Work, *heldWork]
	copies *mirror.Mirror[*corev1.Secret, *heldCopies]

	needed chan struct{}
	need   func()
}

// heldWork is what matters of a Work. Nobody changes it.
type heldWork struct {
	uid        types.UID
	generation int64
	source     model.SourceRef
	sourceUID  types.UID
	digest     bundle.Digest

	// runs is set if it wishes objects that are not marked as evicted.
	runs, paused               bool
	copiesRevision, removalFor string
	// answered is the last question that the host has answered.
	answered string
	status   v1alpha1.WorkStatus
}

// heldCopies is what matters of the Secret beside a Work.
type heldCopies struct {
	uid      types.UID
	source   model.SourceRef
	revision string
	digest   bundle.Digest
}

func holdWork(work *v1alpha1.Work) *heldWork {
	h := &heldWork{
		uid: work.UID, generation: work.Generation, source: model.SourceRef(work.Spec.Source), sourceUID: work.Spec.SourceUID, digest: bundle.DigestWorkSpec(work.Spec),
		paused: work.Spec.Paused, copiesRevision: work.Spec.CopiesRevision, answered: AnswerOf(work).Question, status: work.Status,
	}
	h.runs = len(work.Spec.Manifests) > 0 && work.Spec.Removal == nil && !work.Spec.Evicted
	if work.Spec.Removal != nil {
		h.removalFor = work.Spec.Removal.ClusterID
	}
	return h
}

// asks reports whether the agent's question is unanswered.
func (h *heldWork) asks() bool {
	return h.status.Question != "" && h.status.Question != h.answered
}

func holdCopies(secret *corev1.Secret) *heldCopies {
	return &heldCopies{
		uid: secret.UID, source: model.SourceRef(secret.Annotations[v1alpha1.AnnotationSource]),
		revision: secret.Annotations[bundle.AnnotationCopiesRevision], digest: bundle.DigestCopies(secret.Data[bundle.CopiesKey]),
	}
}

// UseWorks lets the Dispatcher serve Pull members. It must be called before any member is known.
func (d *Dispatcher) UseWorks(options WorkOptions) {
	changed := func(name cache.ObjectName) {
		member, ok := strings.CutPrefix(name.Namespace, v1alpha1.MemberNamespacePrefix)
		if lane, isPull := d.laneOf(member).(*workLane); ok && isPull {
			lane.workChanged(name.Name)
		}
	}
	w := &works{WorkOptions: options, needed: make(chan struct{})}
	w.need = sync.OnceFunc(func() { close(w.needed) })
	w.specs = mirror.New(mirror.Source{Client: options.Atoll.RESTClient(), Resource: "works"}, holdWork, changed)
	w.copies = mirror.New(mirror.Source{Client: options.Core.RESTClient(), Resource: "secrets", FieldSelector: bundle.CopiesSelector}, holdCopies, changed)
	d.works = w
}

// run returns once ctx has ended and its watches have.
func (w *works) run(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-w.needed:
		var running sync.WaitGroup
		running.Go(func() { w.specs.Run(ctx) })
		w.copies.Run(ctx)
		running.Wait()
	}
}

// await returns nil once absence can be trusted, and an error while the host refuses a listing.
func (w *works) await(ctx context.Context) error {
	w.need()
	if err := w.specs.Await(ctx); err != nil {
		return err
	}
	return w.copies.Await(ctx)
}

// sourceOf returns the source that the Work or the Secret of a name is for, and nothing for one that Atoll
// would not have named so.
func (w *works) sourceOf(namespace, name string) model.SourceRef {
	var source model.SourceRef
	if work := w.specs.Get(namespace, name); work != nil {
		source = work.source
	} else if copies := w.copies.Get(namespace, name); copies != nil {
		source = copies.source
	}
	if bundle.WorkName(source) != name {
		return ""
	}
	return source
}
