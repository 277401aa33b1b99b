package apply

import (
	"fmt"
	"runtime"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

func TestStore(t *testing.T) {
	name := cache.ObjectName{Name: "team"}
	at := func(version string, edits ...edit) *metav1.PartialObjectMetadata {
		return applied(append(edits, func(o *metav1.PartialObjectMetadata) { o.ResourceVersion = version })...)
	}
	drifted := label("team", "b")

	for _, c := range []struct {
		name string
		// write is whether Atoll has written version 12 when the watch acts, and late whether the response
		// arrives only afterwards.
		write, late bool
		watch       func(*store) error
		// version is empty if the object is absent.
		version string
		changes bool
	}{
		{"a write shows before the watch brings it", true, false, (*store).Resync, "12", false},
		{"the echo of a write is no change", true, false, func(s *store) error { return s.Update(at("12")) }, "12", false},
		{"an older event doesn't undo a write", true, false, func(s *store) error {
			return s.Update(at("11", drifted))
		}, "12", false},
		{"an older deletion doesn't undo a write", true, false, func(s *store) error { return s.Delete(at("11")) }, "12", false},
		{"an older list doesn't undo a write", true, false, func(s *store) error { return s.Replace(nil, "11") }, "12", false},
		{"a late response brings no deleted object back", true, true, func(s *store) error {
			return s.Delete(at("13"))
		}, "", true},
		{"drift is a change", false, false, func(s *store) error { return s.Update(at("11", drifted)) }, "11", true},
		{"someone else's label is no change", false, false, func(s *store) error {
			return s.Update(at("11", label("mesh", "on")))
		}, "11", false},
		{"a list shows a missed deletion", false, false, func(s *store) error { return s.Replace(nil, "11") }, "", true},
		{"a list shows missed drift", false, false, func(s *store) error {
			return s.Replace([]any{at("11", drifted)}, "15")
		}, "11", true},
		{"a restored etcd is accepted", false, false, func(s *store) error {
			return s.Replace([]any{at("4", drifted)}, "5")
		}, "4", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			changes := false
			changed := func(source model.SourceRef) { changes = changes || source == testOwner.Source }
			s := newStore(&Handlers{Changed: changed}, func() {})
			check(t, s.Replace([]any{at("10")}, "10"))
			if c.write && !c.late {
				s.Wrote(name, packObject(at("12")))
			}
			check(t, c.watch(s))
			if c.late {
				s.Wrote(name, packObject(at("12")))
			}
			version := ""
			if o := s.get(name); o != nil {
				version = o.resourceVersion
			}
			if version != c.version || changes != c.changes {
				t.Errorf("got version %q and change %t, want %q and %t", version, changes, c.version, c.changes)
			}
		})
	}
}

func TestEchoOfAWriteDoesNotUndoADelete(t *testing.T) {
	name := cache.ObjectName{Name: "team"}
	s := newStore(&Handlers{Changed: func(model.SourceRef) { t.Error("the echo counts as a change") }}, func() {})
	check(t, s.Replace(nil, "9"))
	s.Wrote(name, packObject(applied()))
	s.markDiscarded(name, s.get(name))
	check(t, s.Add(applied()))
	if !s.get(name).terminating {
		t.Error("the object would be deleted again")
	}
}

// BenchmarkHeapPerObject measures the heap that one cached object takes, if all members have the same objects.
func BenchmarkHeapPerObject(b *testing.B) {
	const members, namespaces, objectsPerNamespace = 50, 200, 5
	const fields = `{"f:data":{"f:key":{}},"f:metadata":{"f:labels":{"f:atoll.dev/federation":{}},
		"f:annotations":{"f:atoll.dev/source":{},"f:atoll.dev/source-uid":{}}}}`
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before := heap()
		stores := make([]*store, members)
		for m := range stores {
			stores[m] = newStore(&Handlers{}, func() {})
			var list []any
			for i := range namespaces * objectsPerNamespace {
				namespace := fmt.Sprint("team-", i%namespaces)
				item, _ := stores[m].Transformer()(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
					Namespace:       namespace,
					Name:            fmt.Sprint("object-", i),
					UID:             types.UID(fmt.Sprintf("%018d%018d", m, i)),
					ResourceVersion: fmt.Sprint(100000 + i),
					Labels:          map[string]string{"atoll.dev/federation": "fed"},
					Annotations: map[string]string{
						"atoll.dev/source":     "FederatedNamespace/" + namespace,
						"atoll.dev/source-uid": namespace,
					},
					ManagedFields: []metav1.ManagedFieldsEntry{{
						Manager:   "atoll",
						Operation: metav1.ManagedFieldsOperationApply,
						FieldsV1:  metav1.NewFieldsV1(fields),
					}},
				}})
				list = append(list, item)
			}
			if err := stores[m].Replace(list, "200000"); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric((heap()-before)/(members*namespaces*objectsPerNamespace), "heap-B/object")
		runtime.KeepAlive(stores)
	}
}
