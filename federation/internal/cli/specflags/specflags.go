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

// TrimNames trims the spaces around a flag's values in place, and rejects duplicates. It also rejects a flag that is
// given with an empty value, for example from an unset shell variable: in a placement, that would select every member.
func TrimNames(flags *pflag.FlagSet, flag string, values []string) error {
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	if flags.Changed(flag) && (len(values) == 0 || slices.Contains(values, "")) {
		return fmt.Errorf("--%s has an empty value: give one, or leave the flag out", flag)
	}
	if sets.New(values...).Len() < len(values) {
		return fmt.Errorf("--%s has a name twice", flag)
	}
	return nil
}

// Choices lists the allowed values of a flag.
type Choices[T ~string] []T

// Parse returns the choice that equals value, ignoring case. It returns "" for an empty value.
func (c Choices[T]) Parse(flag, value string) (T, error) {
	if i := slices.IndexFunc(c, func(choice T) bool { return strings.EqualFold(string(choice), value) }); i >= 0 {
		return c[i], nil
	}
	if value != "" {
		return "", fmt.Errorf("--%s %q: give one of %s", flag, value, strings.Join(c.strings(), ", "))
	}
	return "", nil
}

// Complete registers the choices as the completions of one of cmd's flags.
func (c Choices[T]) Complete(cmd *cobra.Command, flag string) {
	cli.Complete(cmd, flag, cobra.FixedCompletions(c.strings(), cobra.ShellCompDirectiveNoFileComp))
}

func (c Choices[T]) strings() (choices []string) {
	for _, choice := range c {
		choices = append(choices, string(choice))
	}
	return choices
}
