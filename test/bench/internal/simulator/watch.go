package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

// bookmarkPeriod is the same as kube-apiserver's.
const bookmarkPeriod = time.Minute

// event is a watch event. The object of a bookmark has only a version.
type event struct {
	watch.EventType
	object
	endsInitialEvents bool
}

// watcher is one running watch.
type watcher struct {
	filter
	wake chan struct{}
	// pending is guarded by the store's lock.
	pending []event
}

func (m *member) watch(c *call) error {
	options, f, err := c.listOptions("watch", "allowWatchBookmarks", "sendInitialEvents")
	if err != nil {
		return err
	}
	w := &watcher{filter: f, wake: make(chan struct{}, 1)}
	if err := m.store.subscribe(w, options); err != nil {
		return err
	}
	defer m.store.unsubscribe(w)

	var timeout, bookmarks <-chan time.Time
	if seconds := ptr.Deref(options.TimeoutSeconds, 0); seconds > 0 {
		timeout = time.After(time.Duration(seconds) * time.Second)
	}
	if options.AllowWatchBookmarks {
		bookmarks = time.Tick(bookmarkPeriod)
	}
	c.send(http.StatusOK, c.encoding.streamType(), nil)
	for withBookmark, last := false, false; ; {
		for _, e := range m.store.drain(w, withBookmark) {
			frame, err := c.frame(e)
			if err != nil {
				return err
			}
			_, _ = c.w.Write(frame) // a client that has left ends the context
		}
		c.w.(http.Flusher).Flush()
		if last {
			return nil
		}
		select {
		case <-c.r.Context().Done():
			return nil
		case <-w.wake:
			withBookmark = false
		case <-bookmarks:
			withBookmark = true
		case <-timeout:
			withBookmark, last = options.AllowWatchBookmarks, true
		}
	}
}

func (c *call) frame(e event) (data []byte, err error) {
	if e.EventType == watch.Bookmark {
		data, err = c.bookmark(e)
	} else {
		data, err = e.encode(c.encoding)
	}
	if err != nil {
		return nil, err
	}
	return c.encoding.frame(e.EventType, data)
}

func (c *call) bookmark(e event) ([]byte, error) {
	empty, err := scheme.Scheme.New(c.kind.GroupVersionKind)
	if err != nil {
		return nil, err
	}
	empty.GetObjectKind().SetGroupVersionKind(c.kind.GroupVersionKind)
	meta := metaOf(empty.(apiObject))
	meta.ResourceVersion = e.resourceVersion()
	if e.endsInitialEvents {
		metav1.SetMetaDataAnnotation(meta, metav1.InitialEventsAnnotationKey, "true")
	}
	return c.encoding.encode(c.encoding.view(empty.(apiObject)))
}

// subscribe begins a watch. One that resumes gets the last version of each object that has changed since.
func (s *store) subscribe(w *watcher, options metav1.ListOptions) error {
	from, err := strconv.ParseUint(cmp.Or(options.ResourceVersion, "0"), 10, 32)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	since, streams := uint32(from), ptr.Deref(options.SendInitialEvents, false)
	switch {
	case streams:
		since = 0
	case since == 0 && options.SendInitialEvents != nil:
		since = s.version
	case since != 0 && since < s.forgotten[w.kind]:
		return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", since, s.forgotten[w.kind]))
	}
	for _, o := range s.matching(w.filter) {
		if o.firstVersion > since {
			w.pending = append(w.pending, event{EventType: watch.Added, object: o})
		} else if o.version > since {
			w.pending = append(w.pending, event{EventType: watch.Modified, object: o})
		}
	}
	slices.SortFunc(w.pending, func(a, b event) int { return cmp.Compare(a.version, b.version) })
	if streams {
		w.pending = append(w.pending, s.bookmark(true))
	}
	s.watchers[w] = struct{}{}
	return nil
}

func (s *store) unsubscribe(w *watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watchers, w)
}

func (s *store) drain(w *watcher, withBookmark bool) []event {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := w.pending
	w.pending = nil
	if withBookmark {
		events = append(events, s.bookmark(false))
	}
	return events
}

// The methods below need the lock held.

func (s *store) bookmark(endsInitialEvents bool) event {
	return event{watch.Bookmark, object{stamp: stamp{version: s.version}}, endsInitialEvents}
}

// publish notifies the watchers that old has become now. A watcher whose filter no longer matches gets a deletion.
func (s *store) publish(old, now object) {
	for w := range s.watchers {
		e := event{EventType: watch.Modified, object: now}
		switch was, is := w.matches(old), w.matches(now); {
		case !was && !is:
			continue
		case !was:
			e.EventType = watch.Added
		case !is:
			e.EventType, e.object = watch.Deleted, old
			e.version = s.version
		}
		w.pending = append(w.pending, e)
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}
