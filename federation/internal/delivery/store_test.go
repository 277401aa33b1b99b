package delivery

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		// write is whether Atoll has written version 12 when the watch acts, and late whether the answer
		// comes only afterwards.
		write, late bool
		watch       func(*store) error
		// version is empty if the object is absent.
		version string
		changes bool
	}{
		{"a write shows before the watch brings it", true, false, (*store).Resync, "12", false},
		{"the echo of a write is no change", true, false, func(s *store) error { return s.Update(at("12")) }, "12", false},
		{"an older event doesn't undo a write", true, false, func(s *store) error { return s.Update(at("11", drifted)) }, "12", false},
		{"an older deletion doesn't undo a write", true, false, func(s *store) error { return s.Delete(at("11")) }, "12", false},
		{"an older list doesn't undo a write", true, false, func(s *store) error { return s.Replace(nil, "11") }, "12", false},
		{"a late answer brings no deleted object back", true, true, func(s *store) error { return s.Delete(at("13")) }, "", true},
		{"drift is a change", false, false, func(s *store) error { return s.Update(at("11", drifted)) }, "11", true},
		{"a label of others is none", false, false, func(s *store) error { return s.Update(at("11", label("mesh", "on"))) }, "11", false},
		{"a list shows a missed deletion", false, false, func(s *store) error { return s.Replace(nil, "11") }, "", true},
		{"a list shows missed drift", false, false, func(s *store) error { return s.Replace([]any{at("11", drifted)}, "15") }, "11", true},
		{"a restored etcd is believed", false, false, func(s *store) error { return s.Replace([]any{at("4", drifted)}, "5") }, "4", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			changes := false
			s := &store{changed: func(source model.SourceRef) { changes = changes || source == testOwner.Source }, listed: func() {}}
			check(t, s.Replace([]any{at("10")}, "10"))
			if c.write && !c.late {
				s.wrote(name, observe(at("12")))
			}
			check(t, c.watch(s))
			if c.late {
				s.wrote(name, observe(at("12")))
			}
			version := ""
			if o := s.get(name); o != nil {
				version = o.version
			}
			if version != c.version || changes != c.changes {
				t.Errorf("got version %q and change %t, want %q and %t", version, changes, c.version, c.changes)
			}
		})
	}
}

func TestEchoOfAWriteDoesNotUndoADelete(t *testing.T) {
	name := cache.ObjectName{Name: "team"}
	s := &store{changed: func(model.SourceRef) { t.Error("the echo counts as a change") }, listed: func() {}}
	check(t, s.Replace(nil, "9"))
	s.wrote(name, observe(applied()))
	s.discarded(name, s.get(name))
	check(t, s.Add(applied()))
	if !s.get(name).terminating {
		t.Error("the object would be deleted again")
	}
}
