package importer

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const anyName = "*"

// exclusions holds the values of --exclude. Each Name is a pattern for path.Match.
type exclusions []manifest.Ref

func parseExclusions(values []string, kinds manifest.Kinds) (parsed exclusions, err error) {
	kinds = kinds.Union(manifest.Kinds{manifest.Namespace})
	for _, value := range values {
		kindName, pattern, hasName := strings.Cut(value, "/")
		if !hasName {
			pattern = anyName
		}
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.Contains(pattern, "/") {
			return nil, fmt.Errorf("--exclude %q: give KIND or KIND/NAME, where NAME can contain *", value)
		}
		before := len(parsed)
		for _, kind := range kinds {
			if strings.EqualFold(kindName, kind.Kind) || strings.EqualFold(kindName, kind.String()) {
				parsed = append(parsed, manifest.Ref{GroupKind: kind, Name: pattern})
			}
		}
		if len(parsed) == before {
			return nil, fmt.Errorf("--exclude %q: the kinds that are imported are %s", value, strings.Join(kinds.Names(), ", "))
		}
	}
	return parsed, nil
}

func (e exclusions) cover(ref manifest.Ref) bool {
	return slices.ContainsFunc(e, func(exclusion manifest.Ref) bool {
		matches, _ := path.Match(exclusion.Name, ref.Name) // parseExclusions has checked the pattern
		return matches && exclusion.GroupKind == ref.GroupKind
	})
}

// coverKind reports whether a kind needn't be listed at all.
func (e exclusions) coverKind(kind schema.GroupKind) bool {
	return slices.Contains(e, manifest.Ref{GroupKind: kind, Name: anyName})
}
