package get

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
)

// target is a kind as the user has spelled it, with the name of an object or without.
type target struct {
	kind, name string
}

func (t target) String() string {
	return strings.TrimSuffix(t.kind+"/"+t.name, "/")
}

// parseTargets parses KIND[,KIND...] [NAME...] or KIND/NAME..., and removes duplicates. All targets have a name, or none.
func parseTargets(args []string) ([]target, error) {
	if len(args) == 0 {
		return nil, errors.New("give a kind, such as pods")
	}
	var targets []target
	switch {
	case strings.Contains(args[0], "/"):
		for _, arg := range args {
			kind, name, _ := strings.Cut(arg, "/")
			targets = append(targets, target{kind, name})
		}
	case len(args) == 1:
		for kind := range strings.SplitSeq(args[0], ",") {
			targets = append(targets, target{kind: kind})
		}
	default:
		for kind := range strings.SplitSeq(args[0], ",") {
			for _, name := range args[1:] {
				targets = append(targets, target{kind, name})
			}
		}
	}

	needsName := len(args) > 1 || strings.Contains(args[0], "/")
	var unique []target
	for _, t := range targets {
		if t.kind == "" || needsName && t.name == "" || len(rest.IsValidPathSegmentName(t.name)) > 0 {
			return nil, fmt.Errorf("%q: give KIND [NAME...] or KIND/NAME..., and the namespace with -n", strings.Join(args, " "))
		}
		if !slices.Contains(unique, t) {
			unique = append(unique, t)
		}
	}
	return unique, nil
}
