package mirror

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// object returns a ConfigMap for a string of the form name@version.
func object(s string) *corev1.ConfigMap {
	name, version, _ := strings.Cut(s, "@")
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, ResourceVersion: version}}
}

func newMirror(changed func(cache.ObjectName)) *Mirror[*corev1.ConfigMap, string] {
	summarize := func(o *corev1.ConfigMap) string { return o.Name + "@" + o.ResourceVersion }
	return New(Source{Resource: "configmaps"}, summarize, changed)
}

func TestStore(t *testing.T) {
	// Each case begins with a@1 and b@2, listed at version 5.
	for name, test := range map[string]struct{ steps, held, changed string }{
		"events are applied":                          {"update a@6; add c@7; delete b@8", "a@6 c@7", "a b c"},
		"a write is seen before the watch brings it":  {"wrote c@9", "a@1 b@2 c@9", ""},
		"a watch that lags doesn't undo a write":      {"wrote a@9; update a@7", "a@9 b@2", "a"},
		"an older deletion doesn't undo a write":      {"wrote a@9; delete a@7", "a@9 b@2", "a"},
		"a list that lags doesn't undo a write":       {"wrote c@9; wrote a@8; list 7 a@1 b@2", "a@8 b@2 c@9", ""},
		"a late response brings nothing back":         {"add c@6; delete c@7; wrote c@6", "a@1 b@2", "c c"},
		"of two responses the newer wins":             {"wrote a@9; wrote a@8", "a@9 b@2", ""},
		"a list reports only what has changed":        {"list 9 a@1 c@8", "a@1 c@8", "b c"},
		"a list reports what a write has stored":      {"wrote a@7; list 9 a@7 b@2", "a@7 b@2", "a"},
		"a list finds a written object deleted":       {"wrote c@7; list 9 a@1 b@2", "a@1 b@2", "c"},
		"a restored server's older versions are used": {"update a@6; list 3 a@1", "a@1", "a a b"},
	} {
		t.Run(name, func(t *testing.T) {
			var changed []string
			m := newMirror(func(name cache.ObjectName) { changed = append(changed, name.Name) })
			s := m.store
			for i, step := range append([]string{"list 5 a@1 b@2"}, strings.Split(test.steps, "; ")...) {
				var err error
				switch words := strings.Fields(step); words[0] {
				case "list":
					var list []any
					for _, word := range words[2:] {
						item, _ := s.Transformer()(object(word))
						list = append(list, item)
					}
					err = s.Replace(list, words[1])
				case "wrote":
					m.Wrote(object(words[1]))
				default:
					events := map[string]func(any) error{"add": s.Add, "update": s.Update, "delete": s.Delete}
					err = events[words[0]](object(words[1]))
				}
				if err != nil {
					t.Fatal(err)
				}
				if i == 0 {
					changed = nil
				}
			}
			var held []string
			for _, name := range m.Names("ns") {
				held = append(held, m.Get("ns", name))
			}
			slices.Sort(held)
			slices.Sort(changed)
			got := []string{strings.Join(held, " "), strings.Join(changed, " ")}
			if diff := cmp.Diff([]string{test.held, test.changed}, got); diff != "" {
				t.Errorf("held and changed (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAwaitFailsOnlyUntilTheFirstList(t *testing.T) {
	m, refused := newMirror(func(cache.ObjectName) {}), errors.New("refused")
	m.Wrote(object("a@1"))
	m.setFailure(t.Context(), refused)
	if err := m.Await(t.Context()); !errors.Is(err, refused) {
		t.Errorf("before a list: %v, want the refusal", err)
	}
	if err := m.store.Replace(nil, "2"); err != nil {
		t.Fatal(err)
	}
	if err := m.Await(t.Context()); err != nil {
		t.Errorf("after a list: %v, want the last known state to remain valid", err)
	}
}
