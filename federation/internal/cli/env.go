// Package cli is what atollctl's commands share: the way to the host and its members, the terminal, and the
// forms of output.
//
// Results go to standard output, and progress, warnings and errors to standard error. Words that came from
// a user, a file or a server pass through Line or Lines before they reach either.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/process"
)

// Program is the name in help texts, unless atollctl runs as a plugin of kubectl.
const Program = "atollctl"

// The statuses of a command that has not succeeded.
const (
	StatusFailure = 1
	StatusUsage   = 2
)

// Env is one run of atollctl: its streams and its global flags.
type Env struct {
	// Program is how messages spell the command: "atollctl" or "kubectl atoll".
	Program  string
	In       io.Reader
	Out, Err io.Writer

	// Namespace is the controller's, on the host. It is final once Host or Locate has returned.
	Namespace string
	// RequestTimeout bounds each request.
	RequestTimeout time.Duration

	namespaceFlag       *pflag.Flag
	kubeconfig, context string
	color               string
	verbosity           int

	// mu keeps the lines of Err whole, and spinning says that the last of them is yet to be erased.
	mu       sync.Mutex
	spinning bool
}

// AddFlags gives root the flags that every command has.
func (e *Env) AddFlags(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringVar(&e.kubeconfig, "kubeconfig", "", "The kubeconfig file. Unset: KUBECONFIG, else ~/.kube/config.")
	f.StringVar(&e.context, "context", "", "The host's context in the kubeconfig. Unset: the current one.")
	f.StringVar(&e.Namespace, "atoll-namespace", config.DefaultNamespace, "The controller-manager's namespace on the host. Unset: that of the install, if you may see it, else the default.")
	e.namespaceFlag = f.Lookup("atoll-namespace")
	f.DurationVar(&e.RequestTimeout, "request-timeout", 30*time.Second, "How long one request to a cluster may take.")
	f.StringVar(&e.color, "color", colorAuto, "always, never, or auto: on a terminal, unless NO_COLOR is set.")
	f.IntVarP(&e.verbosity, "v", "v", 0, "Log level: 6 shows every request.")
	Complete(root, "context", e.CompleteContexts(&e.kubeconfig))
	Complete(root, "color", cobra.FixedCompletions(colorChoices, cobra.ShellCompDirectiveNoFileComp))
}

// Start checks the global flags, and sets up the log.
func (e *Env) Start() error {
	if faults := validation.IsDNS1123Label(e.Namespace); len(faults) > 0 {
		return fmt.Errorf("--atoll-namespace=%q: %s", e.Namespace, strings.Join(faults, "; "))
	}
	if e.RequestTimeout <= 0 {
		return errors.New("--request-timeout must be more than 0")
	}
	if err := checkColor(e.color); err != nil {
		return err
	}
	if e.verbosity <= 0 {
		klog.SetLogger(klog.Logger{}) // what client-go would log comes back as an error too
	}
	return process.SetupLogging(max(e.verbosity, 0))
}

// Exit ends a command with a status. Any other error that reaches the program is one of usage.
type Exit struct {
	Status int
	// Err is nil if the command has said all that there is to say.
	Err error
}

func (e *Exit) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Err.Error()
}

// Run makes a cobra RunE of a command's work, whose errors are failures. Flags and arguments are checked
// before it, in Args or PreRunE.
func Run(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := work(cmd.Context(), args)
		if _, decided := errors.AsType[*Exit](err); err == nil || decided {
			return err
		}
		return &Exit{Status: StatusFailure, Err: err}
	}
}
