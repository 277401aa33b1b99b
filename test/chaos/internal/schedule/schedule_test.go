package schedule

import (
	"maps"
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

func TestScheduleHasEveryFaultAndMistakeAndCanConverge(t *testing.T) {
	want := sets.New("hang", "kill", "kill host", "rebuild", "crash controller-manager", "crash member-agent", "rotate",
		"429", "500", "lost request", "lost answer", "cut watch", "refused apply", "break pods", "restore")
	for _, mistake := range Mistakes {
		want.Insert(string(mistake))
	}
	for seed := range uint64(50) {
		for _, length := range []time.Duration{10 * time.Second, 90 * time.Second} {
			// unfit has the objects that keep a source from converging.
			got, unfit, backup := sets.New[string](), sets.New[Ref](), sets.New[Ref]()
			for _, step := range New(seed, length).Steps {
				switch a := step.Action.(type) {
				case Put:
					unfit.Delete(a.Ref)
					if a.Mistake == invalidProfile || a.Mistake == invalidSource || a.Mistake == renamedBroken {
						unfit.Insert(a.Ref)
					}
					if a.Mistake != "" {
						got.Insert(string(a.Mistake))
					}
				case Delete:
					if a.Kind == "Secret" || a.Kind == "NamespaceProfile" || a.Name == Home {
						unfit.Insert(a.Ref)
					}
				case BackUp:
					backup = unfit.Clone()
				case Restore:
					got.Insert("restore")
					maps.DeleteFunc(unfit, func(r Ref, _ sets.Empty) bool { return r.Kind != "Secret" })
					maps.DeleteFunc(backup, func(r Ref, _ sets.Empty) bool { return r.Kind == "Secret" })
					unfit = unfit.Union(backup)
				case Fault:
					got.Insert(nameOf(a))
				}
			}
			if !got.Equal(want) {
				t.Errorf("seed %d, %s: the faults and mistakes are %q, want %q", seed, length, sets.List(got), sets.List(want))
			}
			for r := range unfit {
				t.Errorf("seed %d, %s: %s is missing, invalid or broken at the end", seed, length, r)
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
