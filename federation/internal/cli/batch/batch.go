// Package batch is for the commands that patch each of several objects on the host: pause, resume, approve, cordon,
// uncordon, drain and evict. It parses their arguments, patches the objects, and prints the results.
//
// A failure for one object doesn't stop the others, and makes the command exit with status 1.
package batch

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// Parallelism is how many objects are written at once, so that pausing many members is quick.
const Parallelism = 16

// Parser parses and completes the names of objects. ref.Kinds is one.
type Parser interface {
	Parse(args []string) ([]ref.Ref, error)
	Complete(*cli.Env) cobra.CompletionFunc
}

// Targets are the objects that a command line names.
type Targets struct {
	Refs []ref.Ref
	// All is true if the user gave --all instead of names.
	All bool
}

// AddTo makes cmd parse its arguments into Refs, and complete them. It sets cmd.Args and cmd.ValidArgsFunction.
func (t *Targets) AddTo(cmd *cobra.Command, env *cli.Env, parser Parser) {
	cmd.ValidArgsFunction = parser.Complete(env)
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		if t.All {
			if len(args) > 0 {
				return errors.New("give names or --all, not both")
			}
			return nil
		}
		t.Refs, err = parser.Parse(args)
		if len(args) == 0 && cmd.Flags().Lookup("all") != nil {
			return fmt.Errorf("%w, or --all", err)
		}
		return err
	}
}

// AddAllFlag gives cmd the flag --all, as an alternative to names.
func (t *Targets) AddAllFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVar(&t.All, "all", false, usage)
}

// Result is what a command did to one object.
type Result struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// From is the member that a workload is to leave. Eviction is the state of that eviction, once there is one.
	From     string                 `json:"from,omitempty"`
	Eviction v1alpha1.EvictionState `json:"eviction,omitempty"`
	// Changed is false in a dry run, after an Error, and if the object already was as requested.
	Changed bool   `json:"changed"`
	Error   string `json:"error,omitempty"`
	// Entries are what a resume or an approval lets continue.
	Entries []report.Entry `json:"standings,omitempty"`
	// Waits are what an approval covers.
	Waits []report.Wait `json:"waits,omitempty"`

	// Lines are the result as text. They are not printed after an Error.
	Lines []string `json:"-"`
}

// NewResult returns the empty result for an object.
func NewResult(r ref.Ref) Result {
	return Result{Kind: r.Kind.APIName(), Namespace: r.Namespace, Name: r.Name}
}

// AddLine adds a line to the result's text.
func (r *Result) AddLine(format string, args ...any) {
	r.Lines = append(r.Lines, fmt.Sprintf(format, args...))
}

// AddEntry adds an entry to the result, without the fields of an instance.
func (r *Result) AddEntry(e report.Entry) {
	e.Instance = report.Instance{}
	r.Entries = append(r.Entries, e)
}

// ForEach calls act for several objects in parallel, and returns their results in the order of refs.
func ForEach(refs []ref.Ref, act func(ref.Ref, *Result) error) []Result {
	results := make([]Result, len(refs))
	cli.ForEach(refs, Parallelism, func(i int, r ref.Ref) {
		results[i] = NewResult(r)
		if err := act(r, &results[i]); err != nil {
			results[i].Error = err.Error()
		}
	})
	return results
}

// output is the output of -o json. Its lists are never null.
type output struct {
	Warnings []string `json:"warnings"`
	Results  []Result `json:"results"`
}

// Print prints the results and the warnings. It fails if one of the results has an Error.
func Print(env *cli.Env, format cli.Format, results []Result, warnings ...string) error {
	var failure error
	for _, r := range results {
		if r.Error != "" {
			env.Fail(errors.New(r.Error))
			failure = &cli.Exit{Status: cli.StatusFailure}
		} else if !format.IsSet() && len(r.Lines) > 0 {
			env.Say("%s", strings.Join(r.Lines, "\n"))
		}
	}
	for _, warning := range warnings {
		env.Warn("%s", warning)
	}
	if !format.IsSet() {
		return failure
	}
	out := output{Warnings: append([]string{}, warnings...), Results: append([]Result{}, results...)}
	return cmp.Or(format.Print(env.Out, out), failure)
}
