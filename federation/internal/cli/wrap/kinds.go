package wrap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// hostTimeout limits the requests to the host. It is short, because wrap also works without the host.
const hostTimeout = 3 * time.Second

// kindFlags holds the flags that determine which kinds a workload may contain. The kinds decide whether wrap accepts
// the input. They never change the output.
type kindFlags struct {
	names   []string
	offline bool
	// kinds is the parsed form of names.
	kinds manifest.Kinds
}

// allowedKinds is the controller-manager's --workload-kinds.
type allowedKinds struct {
	manifest.Kinds
	// isDefault is true if the real value is unknown, and Kinds contains the default.
	isDefault bool
}

func (k *kindFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&k.names, "workload-kinds", nil,
		"The controller-manager's --workload-kinds, as Kind or Kind.group. By default, they are read from the host.")
	cmd.Flags().BoolVar(&k.offline, "offline", false,
		"Don't connect to the host. Use --workload-kinds if it is set, and otherwise the default kinds.")
	cli.CompleteNothing(cmd, "workload-kinds")
}

// parse validates the flags and sets k.kinds.
func (k *kindFlags) parse(flags *pflag.FlagSet) (err error) {
	k.kinds, err = manifest.ParseKinds(k.names)
	if err != nil {
		return fmt.Errorf("--workload-kinds: %w", err)
	}
	return cli.TrimNames(flags, "workload-kinds", k.names)
}

// resolve returns the kinds from the flag, from the host, or else the default kinds. An empty list from the host is
// valid: it means that workloads are turned off.
func (k *kindFlags) resolve(ctx context.Context, env *cli.Env) (allowedKinds, error) {
	if len(k.kinds) > 0 {
		return allowedKinds{Kinds: k.kinds}, ctx.Err()
	}
	if !k.offline {
		controller, err := readController(ctx, env)
		if err == nil {
			if err := controller.KindErrors[config.FlagWorkloadKinds]; err != nil {
				return allowedKinds{}, fmt.Errorf("%w, or give --workload-kinds", err)
			}
			return allowedKinds{Kinds: controller.WorkloadKinds}, ctx.Err()
		}
		if !errors.Is(err, cli.ErrNoCluster) {
			env.Warn("using the default --workload-kinds (give --offline to skip asking the host): %v", err)
		}
	}
	return allowedKinds{Kinds: manifest.DefaultWorkloadKinds, isDefault: true}, ctx.Err()
}

// readController reads the controller-manager's settings. It fails if none has published any.
func readController(ctx context.Context, env *cli.Env) (cli.Controller, error) {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	host, err := env.Host(ctx)
	if err != nil {
		return cli.Controller{}, err
	}
	controller, err := host.Controller(ctx)
	if err == nil && !controller.Published {
		err = errors.New("no controller-manager has published its flags on the host")
	}
	return controller, err
}
