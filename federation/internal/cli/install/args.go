package install

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

const (
	flagFederation     = "federation-name"
	flagNamespaceKinds = "namespace-kinds"
	flagWorkloadKinds  = "workload-kinds"
)

// reserved are the controller-manager's flags that init doesn't pass on, and why.
var reserved = map[string]string{
	"namespace":    "give --atoll-namespace",
	flagFederation: "give init's own --federation-name",
	"http-address": "the probes and the Service depend on it",
	"leader-elect": "two replicas overlap in every rollout, and both would write",
	"help":         "the controller-manager would exit at once",
	"h":            "the controller-manager would exit at once",
	"version":      "the controller-manager would exit at once",
}

// arg is one flag of the controller-manager, as one word or, in a Deployment that was edited, as two.
type arg []string

func (a arg) name() string {
	name, _, _ := strings.Cut(strings.TrimLeft(a[0], "-"), "=")
	return name
}

// args keep their order and their spelling, since any change restarts the pods.
type args []arg

func parseArgs(words []string) (parsed args) {
	for _, word := range words {
		if last := len(parsed) - 1; last >= 0 && !strings.HasPrefix(word, "-") {
			parsed[last] = append(parsed[last], word)
		} else {
			parsed = append(parsed, arg{word})
		}
	}
	return parsed
}

func (as args) words() []string {
	return slices.Concat(as...)
}

func (as args) index(name string) int {
	return slices.IndexFunc(as, func(a arg) bool { return a.name() == name })
}

// value returns what a flag that is no list is set to.
func (as args) value(name string) (value string) {
	for _, a := range as {
		if a.name() == name {
			if _, value, _ = strings.Cut(a[0], "="); len(a) > 1 {
				value = a[1]
			}
		}
	}
	return value
}

func (as args) without(names ...string) args {
	return slices.DeleteFunc(slices.Clone(as), func(a arg) bool { return slices.Contains(names, a.name()) })
}

// with puts the given flags in the place of those of their names. A list may be given in several.
func (as args) with(given ...arg) args {
	for _, a := range given {
		at := as.index(a.name())
		if at < 0 {
			at = len(as)
		}
		namesakes := slices.DeleteFunc(slices.Clone(given), func(other arg) bool { return other.name() != a.name() })
		as = slices.Insert(as.without(a.name()), at, namesakes...)
	}
	return as
}

func (as args) withDefaults(defaults args) args {
	return slices.Concat(slices.DeleteFunc(slices.Clone(defaults), func(a arg) bool { return as.index(a.name()) >= 0 }), as)
}

// checkGiven refuses what can be known to be wrong without the flags that the install has already.
func checkGiven(words, dropped []string) error {
	for _, word := range words {
		if !strings.HasPrefix(word, "-") {
			return fmt.Errorf("--controller-arg %q: write a whole flag, as in --controller-arg=--deletion-delay=5m", word)
		}
		if why, refused := reserved[arg{word}.name()]; refused {
			return fmt.Errorf("--controller-arg can't be %s: %s", word, why)
		}
		if err := config.ManagerFlags().Parse([]string{word}); err != nil {
			return fmt.Errorf("--controller-arg %q: %w", word, err)
		}
	}
	for _, name := range dropped {
		if why, refused := reserved[name]; refused {
			return fmt.Errorf("--drop-controller-arg can't be %s: %s", name, why)
		}
		if parseArgs(words).index(name) >= 0 {
			return fmt.Errorf("--%s is given to both --controller-arg and --drop-controller-arg", name)
		}
	}
	return nil
}
