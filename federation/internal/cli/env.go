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

// Program is the name of the binary in help texts, unless atollctl runs as a kubectl plugin.
const Program = "atollctl"

// The exit statuses of a command that did not succeed.
const (
	StatusFailure = 1
	StatusUsage   = 2
)

// Env holds the streams and the global flags of one run of atollctl.
type Env struct {
	// Program is the command as messages show it: "atollctl" or "kubectl atoll".
	Program  string
	In       io.Reader
	Out, Err io.Writer

	// Namespace is the controller-manager's namespace on the host. It does not change after Host or Locate has
	// returned.
	Namespace string
	// RequestTimeout is the timeout of each request.
	RequestTimeout time.Duration

	namespaceFlag       *pflag.Flag
	kubeconfig, context string
	color               string
	verbosity           int

	// mu serializes messages and progress lines, and guards progressShown.
	mu sync.Mutex
	// progressShown is true if the terminal shows a progress line, which must be erased before the next output.
	progressShown bool
}

// AddFlags adds the global flags to the root command.
func (e *Env) AddFlags(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringVar(&e.kubeconfig, "kubeconfig", "",
		"Path to the kubeconfig file. Defaults to $KUBECONFIG, then to ~/.kube/config.")
	f.StringVar(&e.context, "context", "", "The kubeconfig context of the host. Defaults to the current context.")
	f.StringVar(&e.Namespace, "atoll-namespace", config.DefaultNamespace,
		"The controller-manager's namespace on the host. If not set, it is detected if your permissions allow that.")
	e.namespaceFlag = f.Lookup("atoll-namespace")
	f.DurationVar(&e.RequestTimeout, "request-timeout", 30*time.Second,
		"The timeout of each request to a cluster.")
	f.StringVar(&e.color, "color", colorAuto,
		"When to use colors: always, never, or auto (on a terminal, unless NO_COLOR is set).")
	f.IntVarP(&e.verbosity, "v", "v", 0, "The log level. Level 6 logs every request.")
	Complete(root, "context", e.CompleteContexts(&e.kubeconfig))
	CompleteChoices(root, "color", colorChoices...)
}

// Start validates the global flags and sets up logging.
func (e *Env) Start() error {
	if problems := validation.IsDNS1123Label(e.Namespace); len(problems) > 0 {
		return fmt.Errorf("--atoll-namespace=%q: %s", e.Namespace, strings.Join(problems, "; "))
	}
	if e.RequestTimeout <= 0 {
		return errors.New("--request-timeout must be more than 0")
	}
	if err := checkColor(e.color); err != nil {
		return err
	}
	if e.verbosity <= 0 {
		klog.SetLogger(klog.Logger{}) // client-go also returns the errors that it logs
	}
	return process.SetupLogging(max(e.verbosity, 0))
}

// Exit is an error that ends atollctl with the given exit status. Any other error that a command returns is treated as
// a usage error.
type Exit struct {
	Status int
	// Err is the error to print. It is nil if the command has already reported the cause.
	Err error
}

func (e *Exit) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Err.Error()
}

// Run adapts a function to cobra's RunE. It wraps errors in an Exit with StatusFailure, so that they are not treated as
// usage errors. Commands must therefore validate their flags and arguments earlier, in Args or PreRunE.
func Run(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := work(cmd.Context(), args)
		if _, hasStatus := errors.AsType[*Exit](err); err == nil || hasStatus {
			return err
		}
		return &Exit{Status: StatusFailure, Err: err}
	}
}
