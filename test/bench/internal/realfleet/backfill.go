package realfleet

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

const (
	backlog = 5000
	// backfillSpan is how much of a backfill is measured. It covers the start, when the most work is queued ahead of an
	// edit.
	backfillSpan = 20 * time.Second
)

// backfill times edits while sources that the host already has are being delivered. In a fill, by contrast, the host is
// also busy creating the sources.
type backfill struct {
	harness.Options
	names []string
	// progress is recorded too, because fast edits would mean little if they had stalled the backfill.
	edits, progress *report.Figure
}

func runBackfill(ctx context.Context, o harness.Options, result *report.Result) error {
	b := backfill{Options: o, names: harness.Names("team", o.Size(backlog))}
	b.edits = result.Figure(fmt.Sprintf("An edit reaches all members during a backfill of %d namespaces",
		len(b.names)), "ms", report.RatioAtMost(1.5))
	b.progress = result.Figure("Namespaces that a member gets meanwhile", "namespaces", report.NoTarget)
	result.Note(fmt.Sprintf("The sources are created while nothing delivers. Then an edit of another starts "+
		"every %s, for the first %s of their delivery.", editPeriod, backfillSpan))
	return onNewFleets(ctx, o, result, b.byBaseline, b.byAtoll)
}

func (b backfill) byBaseline(ctx context.Context, r *harness.Harness) error {
	c, err := newBaseline(ctx, r)
	if err != nil {
		return err
	}
	if _, err := c.federate(ctx, subjects); err != nil {
		return err
	}
	sources, err := b.create(ctx, r)
	if err != nil {
		return err
	}
	took, arrived, err := b.measure(ctx, r, c, func(ctx context.Context) error {
		return harness.Each(ctx, baselineWorkers, sources, c.deliver)
	})
	if err == nil {
		b.edits.AddBaseline("baseline", took)
		b.progress.AddBaseline("baseline", arrived)
	}
	return err
}

func (b backfill) byAtoll(ctx context.Context, r *harness.Harness) error {
	manager, err := startAtoll(ctx, r)
	if err != nil {
		return err
	}
	if _, err := (atoll{r}).federate(ctx, subjects); err != nil {
		return err
	}
	if err := manager.Stop(ctx); err != nil {
		return err
	}
	if _, err := b.create(ctx, r); err != nil {
		return err
	}
	synced := r.ExpectSynced(b.names, len(members))
	manager, err = r.StartManager(ctx)
	if err != nil {
		return err
	}
	var took, arrived float64
	err = manager.Profile(ctx, "edits", func() (err error) {
		took, arrived, err = b.measure(ctx, r, atoll{r}, func(ctx context.Context) error {
			_, err := synced.Wait(ctx)
			return err
		})
		return err
	})
	if err == nil {
		b.edits.Add(took)
		b.progress.Add(arrived)
	}
	return err
}

func (b backfill) create(ctx context.Context, r *harness.Harness) (sources []*v1alpha1.FederatedNamespace, err error) {
	var mu sync.Mutex
	err = harness.Each(ctx, harness.Concurrency, b.names, func(ctx context.Context, name string) error {
		source, err := r.CreateSource(ctx, name)
		mu.Lock()
		defer mu.Unlock()
		sources = append(sources, source)
		return err
	})
	return sources, err
}

// measure returns the median time of an edit while deliver runs, in milliseconds, and how many namespaces arrived
// meanwhile.
func (b backfill) measure(
	ctx context.Context, r *harness.Harness, c deliverer, deliver func(context.Context) error,
) (median, arrived float64, err error) {
	watch, err := newStopwatch(ctx, r)
	if err != nil {
		return 0, 0, err
	}
	edits, err := watch.editsDuring(ctx, c, func(ctx context.Context) error {
		span, cancel := context.WithTimeout(ctx, backfillSpan)
		defer cancel()
		if err := deliver(span); span.Err() == nil {
			return err
		}
		return ctx.Err()
	})
	if err != nil {
		return 0, 0, err
	}
	held, err := r.Members[0].Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelFederation})
	if err != nil {
		return 0, 0, err
	}
	median = milliseconds(report.Median(edits))
	arrived = float64(len(held.Items) - len(subjects))
	b.Logf("%d edits: median %.1f ms, slowest %.1f ms; %.0f namespaces came meanwhile", len(edits), median,
		milliseconds(slices.Max(edits)), arrived)
	return median, arrived, nil
}
