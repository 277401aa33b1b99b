// Package steer is the commands that stop Atoll and let it go on, which are pause, resume and approve, and those that
// move workloads out of a member: cordon, uncordon, drain and evict.
package steer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

const (
	// parallelism is how many objects are written at once, so that a stop of many members is quick.
	parallelism = 16
	// fieldManager is not the one that sets a Cluster's labels, or status would take a pause for a change of those.
	fieldManager = cli.FieldManager + "-steer"
)

// options are those of each command: the objects that it acts on, and its output.
type options struct {
	env    *cli.Env
	refs   []ref.Ref
	all    bool
	dryRun bool
	format cli.Format
}

// arguments reads and completes the names of objects, as ref.Kinds does.
type arguments interface {
	Parse(args []string) ([]ref.Ref, error)
	Complete(*cli.Env) cobra.CompletionFunc
}

// complete gives cmd its arguments, which are objects of some kinds or else, if that has a usage, --all.
func (o *options) complete(cmd *cobra.Command, kinds arguments, allUsage string, run func(context.Context) error) *cobra.Command {
	if allUsage != "" {
		cmd.Flags().BoolVar(&o.all, "all", false, allUsage)
	}
	o.format.AddFlag(cmd)
	cmd.ValidArgsFunction = kinds.Complete(o.env)
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		switch {
		case !o.all:
			if o.refs, err = kinds.Parse(args); len(args) == 0 && allUsage != "" {
				return fmt.Errorf("%w, or --all", err)
			}
		case len(args) > 0:
			return errors.New("give names or --all, not both")
		}
		return err
	}
	cmd.RunE = cli.Run(func(ctx context.Context, _ []string) error { return run(ctx) })
	return cmd
}

// outcome is the output of -o json.
type outcome struct {
	Warnings []string `json:"warnings"`
	Results  []result `json:"results"`
}

// result is what became of one object.
type result struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// From is the member that a workload is to leave, and Eviction the state of that, once it has one.
	From     string                 `json:"from,omitempty"`
	Eviction v1alpha1.EvictionState `json:"eviction,omitempty"`
	// Changed is false in a dry run, if it already was as asked, or if Error says why it could not be.
	Changed bool   `json:"changed"`
	Error   string `json:"error,omitempty"`
	// Standings are what a resume or an approval lets go on.
	Standings []standing.Standing `json:"standings,omitempty"`

	// said is the same for a person.
	said []string
	// unheard is why a Pull member may not learn of its pause.
	unheard string
}

// each acts on every object, whatever becomes of the others. The results are in the order of refs.
func each(refs []ref.Ref, act func(ref.Ref, *result) error) []result {
	results := make([]result, len(refs))
	cli.Each(refs, parallelism, func(i int, r ref.Ref) {
		results[i] = resultOf(r)
		if err := act(r, &results[i]); err != nil {
			results[i].Error = err.Error()
		}
	})
	return results
}

func resultOf(r ref.Ref) result {
	return result{Kind: r.Kind.APIName(), Namespace: r.Namespace, Name: r.Name}
}

func (r *result) say(format string, args ...any) {
	r.said = append(r.said, fmt.Sprintf(format, args...))
}

// report prints the results, and fails if one of them did.
func (o *options) report(results []result, warnings []string) (err error) {
	for _, r := range results {
		if r.Error != "" {
			o.env.Fail(errors.New(r.Error))
			err = &cli.Exit{Status: cli.StatusFailure}
		} else if !o.format.IsSet() {
			o.env.Say("%s", strings.Join(r.said, "\n"))
		}
	}
	for _, warning := range warnings {
		o.env.Warn("%s", warning)
	}
	if o.format.IsSet() {
		return cmp.Or(o.format.Print(o.env.Out, outcome{append([]string{}, warnings...), results}), err)
	}
	return err
}

// fields are those of a merge patch.
type fields = map[string]any

func patch(ctx context.Context, host *cli.Host, r ref.Ref, changes fields) error {
	data, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	switch r.Kind {
	case ref.Member:
		_, err = host.Atoll.Clusters().Patch(ctx, r.Name, types.MergePatchType, data, options)
	case ref.Workload:
		_, err = host.Atoll.FederatedWorkloads(r.Namespace).Patch(ctx, r.Name, types.MergePatchType, data, options)
	default:
		_, err = host.Atoll.FederatedNamespaces().Patch(ctx, r.Name, types.MergePatchType, data, options)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r, host.Explain(err))
	}
	return nil
}
