package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/golang/glog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// workWish is what a Work is to say.
type workWish struct {
	bundle                       *bundle.Bundle
	paused, memberPaused, urgent bool
	jobs                         []v1alpha1.JobRun
}

// keep makes the host hold a bundle, and returns its Work.
func (l *workLane) keep(ctx context.Context, wish workWish) (*heldWork, error) {
	b, name, summary := wish.bundle, bundle.WorkName(wish.bundle.Source), wish.bundle.WorkSummary()
	work, copies := l.works.specs.Get(l.namespace, name), l.works.copies.Get(l.namespace, name)
	if summary.Err != nil {
		return nil, cmp.Or(l.leave(ctx, work, wish.paused), summary.Err)
	}

	// The Secret goes first, so that no Work names a revision that was never written.
	var revision, removalFor string
	hasCopies := summary.Copies != bundle.Digest{}
	if hasCopies {
		var err error
		if copies, err = l.keepCopies(ctx, b, copies); err != nil {
			return nil, err
		}
		revision = copies.revision
	}
	if b.Removal != "" {
		removalFor = l.clusterID
	}
	current := work != nil && work.digest == summary.Spec && work.copiesRevision == revision && work.removalFor == removalFor
	// The agent hears of a member's pause in the announce, so it costs no write here. But that is another watch,
	// and a change must not overtake it.
	paused := wish.paused || wish.memberPaused && (!current || work.paused)
	if !current || work.paused != paused {
		form, err := b.WorkContent()
		if err != nil {
			return nil, err
		}
		form.Spec.Paused, form.Spec.Backfill, form.Spec.CopiesRevision = paused, !wish.urgent, revision
		if work == nil || work.status.ClusterID != l.clusterID {
			form.Spec.Jobs = wish.jobs
		}
		if form.Spec.Removal != nil {
			form.Spec.Removal.ClusterID = removalFor
		}
		if work, err = l.writeWork(ctx, name, form.Spec, work != nil); err != nil {
			return nil, err
		}
	}
	if !hasCopies && copies != nil {
		return work, l.delete(ctx, l.works.Core.Secrets(l.namespace).Delete, name, copies.uid)
	}
	return work, nil
}

// leave lets the last good Work, which may be nil, stay as it is. A pause must still reach it.
func (l *workLane) leave(ctx context.Context, work *heldWork, paused bool) error {
	if work == nil || work.paused == paused {
		return nil
	}
	_, err := l.patch(ctx, bundle.WorkName(work.source), types.MergePatchType, map[string]any{"spec": map[string]any{"paused": paused}})
	return err
}

func (l *workLane) keepCopies(ctx context.Context, b *bundle.Bundle, held *heldCopies) (*heldCopies, error) {
	if held != nil && held.digest == b.WorkSummary().Copies && held.source == b.Source && held.revision != "" {
		return held, nil
	}
	form, err := b.WorkContent()
	if err != nil {
		return nil, err
	}
	secrets, secret := l.works.Core.Secrets(l.namespace), bundle.NewCopiesSecret(b.Source, string(uuid.NewUUID()), form.Copies)
	err = l.write(ctx, func() (err error) {
		if held == nil {
			secret, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: v1alpha1.FieldManager})
		} else {
			secret, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: v1alpha1.FieldManager})
		}
		return err
	})
	if err != nil {
		return nil, copiesError{err}
	}
	l.works.copies.Wrote(secret)
	return holdCopies(secret), nil
}

// copiesError withholds the host's words about a Secret, since its admission control may quote the data.
type copiesError struct{ cause error }

func (e copiesError) Unwrap() error { return e.cause }

func (e copiesError) Error() string {
	if answer, ok := errors.AsType[*apierrors.StatusError](e.cause); ok {
		code := int(answer.Status().Code)
		return fmt.Sprintf("the Secret with its copies got %d %s; check the controller's rights, quotas and admission policies", code, http.StatusText(code))
	}
	return e.cause.Error()
}

// writeWork gives no resource version, so that an agent that keeps writing its status can't keep a spec out.
func (l *workLane) writeWork(ctx context.Context, name string, spec v1alpha1.WorkSpec, exists bool) (*heldWork, error) {
	if exists {
		return l.patch(ctx, name, types.JSONPatchType, []map[string]any{{"op": "add", "path": "/spec", "value": spec}})
	}
	return l.changeWork(ctx, func() (*v1alpha1.Work, error) {
		work := &v1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
		return l.works.Atoll.Works(l.namespace).Create(ctx, work, metav1.CreateOptions{FieldManager: v1alpha1.FieldManager})
	})
}

func (l *workLane) patch(ctx context.Context, name string, kind types.PatchType, patch any) (*heldWork, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return l.changeWork(ctx, func() (*v1alpha1.Work, error) {
		return l.works.Atoll.Works(l.namespace).Patch(ctx, name, kind, body, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager})
	})
}

func (l *workLane) changeWork(ctx context.Context, change func() (*v1alpha1.Work, error)) (*heldWork, error) {
	var work *v1alpha1.Work
	if err := l.write(ctx, func() (err error) { work, err = change(); return err }); err != nil {
		return nil, err
	}
	glog.V(2).Infof("Member %s: wrote the Work %s", l.member, work.Name)
	l.works.specs.Wrote(work)
	return holdWork(work), nil
}

// write makes one request, within the member's share.
func (l *workLane) write(ctx context.Context, request func() error) error {
	if err := l.writes.Wait(ctx); err != nil {
		return err
	}
	if err := request(); err != nil {
		return err
	}
	l.written.Inc()
	return nil
}

func (l *workLane) delete(ctx context.Context, request func(context.Context, string, metav1.DeleteOptions) error, name string, uid types.UID) error {
	err := l.write(ctx, func() error {
		return request(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}})
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// withdraw deletes the Work of a source that was dropped, and then the Secret beside it. The watch brings the
// source back after each.
func (l *workLane) withdraw(ctx context.Context, source model.SourceRef, f frozen) (err error) {
	name := bundle.WorkName(source)
	work := l.works.specs.Get(l.namespace, name)
	if work != nil && f.sourceUID != "" && work.sourceUID == f.sourceUID && work.removalFor == "" {
		return l.leave(ctx, work, f.paused)
	}
	if work != nil {
		err = l.delete(ctx, l.works.Atoll.Works(l.namespace).Delete, name, work.uid)
	} else if copies := l.works.copies.Get(l.namespace, name); copies != nil {
		err = l.delete(ctx, l.works.Core.Secrets(l.namespace).Delete, name, copies.uid)
	} else {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.bySource[source] == nil {
			delete(l.byName, name)
		}
	}
	if err != nil && ctx.Err() == nil {
		glog.Warningf("Member %s: deleting the Work %s: %v; will retry", l.member, name, err)
	}
	return err
}

// answer tells an agent that has asked whether it may delete. It is the very check that a Push member's
// deletes wait for.
func (l *workLane) answer(ctx context.Context, e *entry, b *bundle.Bundle, work *heldWork) error {
	a := Answer{Question: work.status.Question}
	if !l.speaksOf(work) || !work.asks() {
		return nil
	}
	a.Refusal = l.dispatcher.confirm(ctx, b, l)
	heldBack := l.holdsBack(b.Source, e)
	l.mu.Lock()
	if a.Refusal == nil && (heldBack || l.election != model.Elected) {
		a.Refusal = errors.New("it is paused, has changed, or is not this host's to order")
	}
	l.mu.Unlock()
	_, err := l.patch(ctx, bundle.WorkName(b.Source), types.MergePatchType, map[string]any{"metadata": map[string]any{"annotations": a.annotations()}})
	return err
}
