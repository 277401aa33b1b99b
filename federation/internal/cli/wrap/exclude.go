package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli/input"
)

// plainWord matches what can be pasted into a shell, as one item of a list.
var plainWord = regexp.MustCompile(`^[-\w.:/]+$`)

// spellings returns the values of --exclude that name an object: first by its kind alone, and then by its name,
// each from the shortest to the most exact.
func spellings(o input.Object) (byKind, byName []string) {
	byKind = slices.Compact([]string{o.GetKind(), o.GroupVersionKind().GroupKind().String()})
	name := cmp.Or(o.GetName(), o.GetGenerateName())
	for _, key := range []string{name, o.GetNamespace() + "/" + name} {
		for _, kind := range byKind {
			if name != "" && !strings.HasPrefix(key, "/") {
				byName = append(byName, kind+"/"+key)
			}
		}
	}
	return byKind, byName
}

// keysOf returns all of an object's spellings as they are compared.
func keysOf(o input.Object) (keys []string) {
	byKind, byName := spellings(o)
	for _, spelling := range slices.Concat(byKind, byName) {
		keys = append(keys, keyOf(spelling))
	}
	return keys
}

func keyOf(spelling string) string {
	return strings.ToLower(strings.TrimSpace(spelling))
}

// withoutExcluded names each object that it leaves out.
func (o *options) withoutExcluded(objects []input.Object) []input.Object {
	excluded, used := sets.New[string](), sets.New[string]()
	for _, spelling := range o.exclude {
		excluded.Insert(keyOf(spelling))
	}
	objects = slices.DeleteFunc(objects, func(object input.Object) bool {
		keys := keysOf(object)
		if !excluded.HasAny(keys...) {
			return false
		}
		used.Insert(keys...)
		o.env.Note("%v", object.Errorf("left out by --exclude"))
		return true
	})
	for _, spelling := range o.exclude {
		if !used.Has(keyOf(spelling)) {
			o.env.Warn("--exclude %q names nothing in the input", spelling)
		}
	}
	return objects
}

// whatNext sums up the refusals. It offers the --exclude that leaves out those objects and no other, if there is one.
func (p *parcel) whatNext() error {
	const summary = "nothing was printed, since a workload can't hold the objects above"
	var offer []string
	offered := sets.New[string]()
	for _, r := range p.refusals {
		byKind, fit := spellings(r.object)
		if r.isOfKind {
			fit = slices.Concat(byKind, fit)
		}
		i := slices.IndexFunc(fit, func(s string) bool { return plainWord.MatchString(s) && !p.takenKeys.Has(keyOf(s)) })
		if i < 0 {
			return errors.New(summary + "; put them right, or take them out of the input")
		}
		if !offered.Has(fit[i]) {
			offer = append(offer, fit[i])
			offered.Insert(fit[i])
		}
	}
	if len(p.manifests) == 0 {
		return errors.New(summary + ", and there is no other manifest")
	}
	return fmt.Errorf("%s; to go on without them, add --exclude %s", summary, strings.Join(offer, ","))
}
