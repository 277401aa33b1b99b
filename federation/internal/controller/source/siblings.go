package source

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// siblingReaders remembers, by namespace, the sources whose last plan has read the other sources of that namespace. Few
// plans do, so a change of a source queues only these. Its zero value is ready to use.
type siblingReaders struct {
	mu          sync.Mutex
	byNamespace map[string]sets.Set[model.SourceRef]
}

func (s *siblingReaders) add(reader model.SourceRef) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byNamespace == nil {
		s.byNamespace = map[string]sets.Set[model.SourceRef]{}
	}
	if s.byNamespace[reader.Namespace()] == nil {
		s.byNamespace[reader.Namespace()] = sets.New[model.SourceRef]()
	}
	s.byNamespace[reader.Namespace()].Insert(reader)
}

// take returns and forgets the readers of a source, apart from itself. An add-on may deliver to any namespace, so it is taken to
// read every source, and to be read by every reader.
func (s *siblingReaders) take(source model.SourceRef) (readers []model.SourceRef) {
	s.mu.Lock()
	defer s.mu.Unlock()
	namespaces := []string{source.Namespace(), ""}
	if source.IsAddon() {
		namespaces = slices.Collect(maps.Keys(s.byNamespace))
	}
	for _, namespace := range namespaces {
		for reader := range s.byNamespace[namespace] {
			if reader != source {
				readers = append(readers, reader)
				s.removeLocked(reader)
			}
		}
	}
	return readers
}

func (s *siblingReaders) remove(reader model.SourceRef) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeLocked(reader)
}

func (s *siblingReaders) removeLocked(reader model.SourceRef) {
	if s.byNamespace[reader.Namespace()].Delete(reader).Len() == 0 {
		delete(s.byNamespace, reader.Namespace())
	}
}

// siblings returns the other sources that deliver to one of a source's namespaces. The source is queued when one of them changes.
func (c *Controller) siblings(source plan.Source) []plan.Source {
	c.siblingReaders.add(source.Ref)
	return source.Siblings(func(name string) []plan.Source {
		sources := slices.Collect(c.workloads.sourcesIn(cache.NamespaceIndex, name))
		if namespace := c.cachedNamespace(name); namespace != nil {
			sources = append(sources, c.namespaces.cachedSource(namespace))
		}
		return slices.AppendSeq(sources, c.addons.sourcesIn(indexNamespaces, name))
	})
}

// siblingChanged is called when a source, or one of its results, has changed.
func (c *Controller) siblingChanged(source model.SourceRef) {
	for _, reader := range c.siblingReaders.take(source) {
		switch {
		case reader.IsWorkload():
			c.workloads.queue.Backfill(reader.Key())
		case reader.IsAddon():
			c.addons.queue.Backfill(reader.Key())
		default:
			c.namespaces.queue.Backfill(reader.Key())
		}
	}
}
