package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
)

// MemberFilter holds the flags --member and --member-selector. A member must satisfy both.
type MemberFilter struct {
	// Names is nil without --member.
	Names []string
	// Selector is set by Parse.
	Selector labels.Selector

	flags    *pflag.FlagSet
	selector string
}

// AddFlags adds the flags to cmd.
func (f *MemberFilter) AddFlags(cmd *cobra.Command, env *Env) {
	f.flags = cmd.Flags()
	f.flags.StringSliceVar(&f.Names, "member", nil, "Only these members.")
	f.flags.StringVar(&f.selector, "member-selector", "", "Only the members whose labels match.")
	Complete(cmd, "member", env.CompleteNames(Clusters))
	CompleteNothing(cmd, "member-selector")
}

// Parse validates the flags.
func (f *MemberFilter) Parse() (err error) {
	if f.flags.Changed("member") && (len(f.Names) == 0 || slices.Contains(f.Names, "")) {
		return errors.New("--member needs a name")
	}
	f.Selector, err = labels.Parse(f.selector)
	if err != nil {
		return fmt.Errorf("--member-selector: %w", err)
	}
	return nil
}

// Matches reports whether the flags select the member with a name and labels.
func (f *MemberFilter) Matches(name string, memberLabels labels.Set) bool {
	return (f.Names == nil || slices.Contains(f.Names, name)) && f.Selector.Matches(memberLabels)
}
