// Package lifecycle holds what the controllers of both kinds of source do alike, around their decisions: the
// fleet's one brake, the finalizer, the timing of status writes, events and metrics.
package lifecycle

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// ByRemoval is the index of sources whose values RemovalKeys gives.
const ByRemoval = "removal"

// The values of ByRemoval.
const (
	// MayRemove is every source that has a removal or could get one without an edit.
	MayRemove   = "possible"
	hasPending  = "pending"
	hasHeld     = "held"
	hasReleased = "released"
)

// RemovalKeys returns a source's values in the index ByRemoval.
func RemovalKeys(source removal.Source) (keys []string) {
	if source.DeletionTimestamp != nil || len(source.Ledger.Members) > 0 {
		keys = append(keys, MayRemove)
	}
	for _, e := range source.Ledger.Members {
		switch {
		case e.Removal == nil:
		case e.Removal.State == v1alpha1.RemovalPending:
			keys = append(keys, hasPending)
		case removal.IsHeld(e.Removal):
			keys = append(keys, hasHeld)
		default:
			keys = append(keys, hasReleased)
		}
	}
	return keys
}

// Indexed returns the keys of the objects that have a value in an index.
func Indexed(indexer cache.Indexer, index, value string) []string {
	keys, _ := indexer.IndexKeys(index, value) // fails only for an unknown index
	return keys
}

// Sources are those of one kind, as the brake sees them.
type Sources struct {
	Kind string
	// Indexer has the index ByRemoval.
	Indexer cache.Indexer
	// Waits is removal.Waits for the source of a key.
	Waits    func(key string, fleet []removal.Member) bool
	Backfill func(key string)
}

// Crowd counts the sources of every kind whose removals wait.
type Crowd struct {
	most int

	mu    sync.Mutex
	kinds []Sources
}

// NewCrowd returns a Crowd in which at most so many sources may wait, and publishes how many do.
func NewCrowd(most int, registry prometheus.Registerer) *Crowd {
	c := &Crowd{most: most}
	for _, state := range []string{hasPending, hasHeld, hasReleased} {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
			Name:        "atoll_deletions_waiting",
			Help:        "Sources with a removal that waits for its delay (pending), for approval (held), or only for its member (released).",
			ConstLabels: prometheus.Labels{"state": state},
		}, func() (count float64) {
			for _, sources := range c.all() {
				count += float64(len(Indexed(sources.Indexer, ByRemoval, state)))
			}
			return count
		})
	}
	return c
}

// Add counts one more kind.
func (c *Crowd) Add(sources Sources) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kinds = append(c.kinds, sources)
}

func (c *Crowd) all() []Sources {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.kinds
}

// Crowded reports whether more sources wait than may, given that this one does. It works that out from the
// caches and not from their statuses alone, so the first source that a mistake reaches already sees the rest.
func (c *Crowd) Crowded(source delivery.Source, targets []delivery.Target) bool {
	waiting, fleet := 1, Members(targets)
	for _, sources := range c.all() {
		for _, key := range Indexed(sources.Indexer, ByRemoval, MayRemove) {
			if waiting <= c.most && delivery.NewSource(sources.Kind, key) != source && sources.Waits(key, fleet) {
				waiting++
			}
		}
	}
	if waiting <= c.most {
		return false
	}
	for _, sources := range c.all() {
		for _, key := range Indexed(sources.Indexer, ByRemoval, hasPending) {
			sources.Backfill(key) // so that they are held too, whatever becomes of this one
		}
	}
	return true
}
