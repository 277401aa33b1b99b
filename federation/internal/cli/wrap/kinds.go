package wrap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/specflags"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// hostTimeout is short, since wrap can do without the host.
const hostTimeout = 3 * time.Second

// kindFlags say how wrap learns the controller's --workload-kinds. These decide whether there is an output, and
// never what is in it.
type kindFlags struct {
	names   []string
	offline bool
}

// allowedKinds are the controller's --workload-kinds, as far as they are known.
type allowedKinds struct {
	manifest.Kinds
	// areAssumed is set if they are the default, for want of better knowledge.
	areAssumed bool
}

func (k *kindFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&k.names, "workload-kinds", nil, "The controller's flag of this name, as Kind or Kind.group. Unset: ask the host.")
	cmd.Flags().BoolVar(&k.offline, "offline", false, "Don't ask the host: go by --workload-kinds, or else by the default.")
	cli.Complete(cmd, "workload-kinds", cobra.NoFileCompletions)
}

func (k *kindFlags) check(given *pflag.FlagSet) error {
	if _, err := manifest.ParseKinds(k.names); err != nil {
		return fmt.Errorf("--workload-kinds: %w", err)
	}
	return specflags.TrimNames(given, "workload-kinds", k.names)
}

func (k *kindFlags) resolve(ctx context.Context, env *cli.Env) (allowed allowedKinds, err error) {
	names := k.names
	if names == nil && !k.offline {
		if names, err = askHost(ctx, env); err != nil && !errors.Is(err, cli.ErrNoCluster) {
			env.Warn("going by the default --workload-kinds, which --offline does without asking: %v", err)
		}
	}
	if allowed.areAssumed = names == nil; allowed.areAssumed {
		names = manifest.DefaultWorkloadKinds.Names()
	}
	if allowed.Kinds, err = manifest.ParseKinds(names); err != nil {
		return allowed, fmt.Errorf("the host's --workload-kinds are beyond this %s, so upgrade it or give the flag yourself: %w", env.Program, err)
	}
	return allowed, ctx.Err()
}

func askHost(ctx context.Context, env *cli.Env) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	host, err := env.Host(ctx)
	if err != nil {
		return nil, err
	}
	switch controller, err := host.Controller(ctx); {
	case err != nil:
		return nil, err
	case !controller.Published:
		return nil, errors.New("no controller-manager has told the host its flags")
	default:
		return controller.WorkloadKinds.Names(), nil
	}
}
