package install

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

const flagFederation = "federation-name"

// reserved maps the controller-manager flags that init refuses to pass on to the reason.
var reserved = map[string]string{
	"namespace":    "give --atoll-namespace",
	flagFederation: "give init's own --federation-name",
	"http-address": "the probes and the Service depend on it",
	"leader-elect": "two replicas overlap in every rollout, and both would write",
	"help":         "the controller-manager would exit at once",
	"h":            "the controller-manager would exit at once",
	"version":      "the controller-manager would exit at once",
}

// arg is one flag of the controller-manager. It is one word, or two if someone edited the Deployment to "--flag value".
type arg []string

func (a arg) name() string {
	name, _, _ := strings.Cut(strings.TrimLeft(a[0], "-"), "=")
	return name
}

// args is a command line. Its methods keep the order and the spelling of flags, because any change restarts the pods.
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

func (as args) has(name string) bool {
	return as.index(name) >= 0
}

func (as args) names() []string {
	names := make([]string, len(as))
	for i, a := range as {
		names[i] = a.name()
	}
	return names
}

// value returns the last value of a flag, or the empty string.
func (as args) value(name string) (value string) {
	for _, a := range as {
		if a.name() == name {
			_, value, _ = strings.Cut(a[0], "=")
			if len(a) > 1 {
				value = a[1]
			}
		}
	}
	return value
}

func (as args) without(names ...string) args {
	return slices.DeleteFunc(slices.Clone(as), func(a arg) bool { return slices.Contains(names, a.name()) })
}

// with replaces the flags that have the given names, in place, and appends the others. A name may be given repeatedly.
func (as args) with(given ...arg) args {
	for _, a := range given {
		at := as.index(a.name())
		if at < 0 {
			at = len(as)
		}
		sameName := slices.DeleteFunc(slices.Clone(given), func(other arg) bool { return other.name() != a.name() })
		as = slices.Insert(as.without(a.name()), at, sameName...)
	}
	return as
}

// withDefaults prepends the defaults for flags that are not set.
func (as args) withDefaults(defaults args) args {
	return slices.Concat(defaults.without(as.names()...), as)
}

// checkControllerArgs validates --controller-arg and --drop-controller-arg, without knowing the installed flags.
func checkControllerArgs(words, dropped []string) error {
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
		if parseArgs(words).has(name) {
			return fmt.Errorf("--%s is given to both --controller-arg and --drop-controller-arg", name)
		}
	}
	return nil
}
