package schedule

import (
	"reflect"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestScheduleDependsOnItsSeedAlone(t *testing.T) {
	first := New(7, time.Minute)
	if !reflect.DeepEqual(first, New(7, time.Minute)) {
		t.Error("one seed gave two schedules")
	}
	if reflect.DeepEqual(first, New(8, time.Minute)) {
		t.Error("two seeds gave one schedule")
	}
}

func TestScheduleHasEveryFaultAndCanConverge(t *testing.T) {
	want := sets.New("hang", "kill", "kill host", "rebuild", "crash controller-manager", "crash member-agent", "rotate",
		"429", "500", "lost request", "lost answer", "cut watch")
	for seed := range uint64(50) {
		for _, length := range []time.Duration{10 * time.Second, 90 * time.Second} {
			got, deleted := sets.New[string](), sets.New[Ref]()
			for _, step := range New(seed, length).Steps {
				switch a := step.Action.(type) {
				case Put:
					deleted.Delete(a.Ref)
				case Delete:
					deleted.Insert(a.Ref)
				case Fault:
					got.Insert(nameOf(a))
				}
			}
			if !got.Equal(want) {
				t.Errorf("seed %d, %s: the faults are %q, want %q", seed, length, sets.List(got), sets.List(want))
			}
			for r := range deleted {
				if r.Kind == "Secret" || r.Kind == "NamespaceProfile" || r.Name == Home {
					t.Errorf("seed %d, %s: %s is missing at the end", seed, length, r)
				}
			}
		}
	}
}

func nameOf(f Fault) string {
	switch {
	case f.Kind == Disturb:
		return string(f.Injection.Type)
	case f.Kind == Crash || f.Target == Host:
		return string(f.Kind) + " " + f.Target
	default:
		return string(f.Kind)
	}
}
