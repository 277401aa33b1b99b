// Package specflags reads the flags from which commands make up a source's spec.
package specflags

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// TrimNames trims a flag's values in place. A flag that is given and empty, as from a shell variable that is
// not set, is refused: for a placement it would mean every member.
func TrimNames(given *pflag.FlagSet, flag string, values []string) error {
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	if given.Changed(flag) && (len(values) == 0 || slices.Contains(values, "")) {
		return fmt.Errorf("--%s has an empty value: give one, or leave the flag out", flag)
	}
	if sets.New(values...).Len() < len(values) {
		return fmt.Errorf("--%s has a name twice", flag)
	}
	return nil
}

// Choices are the values of an enumeration that a flag takes.
type Choices[T ~string] []T

// Parse takes a choice in any case, and passes the empty value on.
func (c Choices[T]) Parse(flag, value string) (T, error) {
	if i := slices.IndexFunc(c, func(choice T) bool { return strings.EqualFold(string(choice), value) }); i >= 0 {
		return c[i], nil
	}
	if value != "" {
		return "", fmt.Errorf("--%s %q: give one of %s", flag, value, strings.Join(c.strings(), ", "))
	}
	return "", nil
}

// Complete offers the choices for one of cmd's flags.
func (c Choices[T]) Complete(cmd *cobra.Command, flag string) {
	cli.Complete(cmd, flag, cobra.FixedCompletions(c.strings(), cobra.ShellCompDirectiveNoFileComp))
}

func (c Choices[T]) strings() (choices []string) {
	for _, choice := range c {
		choices = append(choices, string(choice))
	}
	return choices
}
