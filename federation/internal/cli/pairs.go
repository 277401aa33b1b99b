package cli

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// ParsePairs reads the values of a flag that takes key=value. It returns nil if there are none.
func ParsePairs(flag string, pairs []string) (parsed map[string]string, err error) {
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if old, twice := parsed[key]; !found || twice && old != value {
			return nil, fmt.Errorf("--%s %q: give key=value, and each key once", flag, pair)
		}
		parsed = labels.Merge(parsed, labels.Set{key: value})
	}
	return parsed, nil
}
