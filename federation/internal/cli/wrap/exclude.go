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

// shellSafe matches text that needs no quoting in a shell, or in a comma-separated list.
var shellSafe = regexp.MustCompile(`^[-\w.:/]+$`)

// excludePatterns returns the values of --exclude that match an object: those with only its kind, and those that
// include its name. Each list is ordered from the shortest to the most specific.
func excludePatterns(o input.Object) (byKind, byName []string) {
	byKind = slices.Compact([]string{o.GetKind(), o.GroupVersionKind().GroupKind().String()})
	name := cmp.Or(o.GetName(), o.GetGenerateName())
	for _, key := range []string{name, o.GetNamespace() + "/" + name} {
		if name == "" || strings.HasPrefix(key, "/") {
			continue
		}
		for _, kind := range byKind {
			byName = append(byName, kind+"/"+key)
		}
	}
	return byKind, byName
}

// excludeKeys returns the normalized form of every value of --exclude that matches an object.
func excludeKeys(o input.Object) (keys []string) {
	byKind, byName := excludePatterns(o)
	for _, pattern := range slices.Concat(byKind, byName) {
		keys = append(keys, excludeKey(pattern))
	}
	return keys
}

// excludeKey normalizes a value of --exclude for comparison.
func excludeKey(pattern string) string {
	return strings.ToLower(strings.TrimSpace(pattern))
}

// isExcluded reports whether --exclude matches an object.
func (o *options) isExcluded(object input.Object) bool {
	keys := excludeKeys(object)
	return slices.ContainsFunc(o.exclude, func(pattern string) bool { return slices.Contains(keys, excludeKey(pattern)) })
}

// withoutExcluded removes the objects that --exclude matches, and prints a note for each.
func (o *options) withoutExcluded(objects []input.Object) []input.Object {
	used := sets.New[string]()
	objects = slices.DeleteFunc(objects, func(object input.Object) bool {
		if !o.isExcluded(object) {
			return false
		}
		used.Insert(excludeKeys(object)...)
		o.env.Note("%v", object.Errorf("left out by --exclude"))
		return true
	})
	for _, pattern := range o.exclude {
		if !used.Has(excludeKey(pattern)) {
			o.env.Warn("--exclude %q matches nothing in the input", pattern)
		}
	}
	return objects
}

// rejectionSummary returns the final error after objects were rejected. If possible, it suggests a value of --exclude
// that leaves out exactly those objects.
func (b *builder) rejectionSummary() error {
	summary := "nothing was printed, because " + b.kind.withArticle + " can't contain the objects above"
	var suggestions []string
	seen := sets.New[string]()
	for _, r := range b.rejections {
		byKind, candidates := excludePatterns(r.object)
		if r.wholeKind {
			candidates = slices.Concat(byKind, candidates)
		}
		i := slices.IndexFunc(candidates, func(pattern string) bool {
			return shellSafe.MatchString(pattern) && !b.acceptedKeys.Has(excludeKey(pattern))
		})
		if i < 0 {
			return errors.New(summary + "; fix them, or remove them from the input")
		}
		if !seen.Has(candidates[i]) {
			seen.Insert(candidates[i])
			suggestions = append(suggestions, candidates[i])
		}
	}
	if len(b.manifests) == 0 {
		return errors.New(summary + ", and there is no other manifest")
	}
	return fmt.Errorf("%s; fix them, or to continue without them, add --exclude %s", summary, strings.Join(suggestions, ","))
}
