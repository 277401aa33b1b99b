package delivery

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func TestStore(t *testing.T) {
	name := cache.ObjectName{Name: "team"}
	at := func(version string, edits ...edit) *metav1.PartialObjectMetadata {
		return applied(append(edits, func(o *metav1.PartialObjectMetadata) { o.ResourceVersion = version })...)
	}
	write := func(s *store) error {
		s.wrote(name, observe(at("12")))
		return nil
	}
	drifted := label("team", "b")

	for _, c := range []struct {
		name string
		act  func(*store) error
		// version is empty if the object is absent.
		version string
		changes bool
	}{
		{"a write shows before the watch brings it", write, "12", false},
		{"the echo of a write is no change", func(s *store) error { return errors.Join(write(s), s.Update(at("12"))) }, "12", false},
		{"an older event doesn't undo a write", func(s *store) error { return errors.Join(write(s), s.Update(at("11", drifted))) }, "12", false},
		{"an older deletion doesn't undo a write", func(s *store) error { return errors.Join(write(s), s.Delete(at("11"))) }, "12", false},
		{"an older list doesn't undo a write", func(s *store) error { return errors.Join(write(s), s.Replace(nil, "11")) }, "12", false},
		{"a late answer brings no deleted object back", func(s *store) error { return errors.Join(s.Delete(at("13")), write(s)) }, "", true},
		{"drift is a change", func(s *store) error { return s.Update(at("11", drifted)) }, "11", true},
		{"a label of others is none", func(s *store) error { return s.Update(at("11", label("mesh", "on"))) }, "11", false},
		{"a list shows a missed deletion", func(s *store) error { return s.Replace(nil, "11") }, "", true},
		{"a list shows missed drift", func(s *store) error { return s.Replace([]any{at("11", drifted)}, "15") }, "11", true},
		{"a restored etcd is believed", func(s *store) error { return s.Replace([]any{at("4", drifted)}, "5") }, "4", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			changes := false
			s := &store{changed: func(source Source) { changes = changes || source == testOwner.Source }, listed: func() {}}
			if err := errors.Join(s.Replace([]any{at("10")}, "10"), c.act(s)); err != nil {
				t.Fatal(err)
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
