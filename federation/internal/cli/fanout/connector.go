package fanout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// Connector selects members, and connects to them. It is safe for concurrent use after Load.
type Connector struct {
	// Timeout is how long a member may send nothing while a request waits for it.
	Timeout time.Duration

	env    *cli.Env
	filter cli.MemberFilter
	// named maps a member to the context that the user has given for it.
	named      map[string]string
	path       string
	kubeconfig clientcmdapi.Config
	// warned has the names of the members that were reported as unverified.
	warned sync.Map
}

// NewConnector returns a Connector, and adds its flags to cmd.
func NewConnector(cmd *cobra.Command, env *cli.Env) *Connector {
	c := &Connector{env: env}
	c.filter.AddFlags(cmd, env)
	f := cmd.Flags()
	f.StringToStringVar(&c.named, "member-context", nil,
		"MEMBER=CONTEXT: read a member through this context, instead of one that has its name or address. Repeatable.")
	f.StringVar(&c.path, "member-kubeconfig", "",
		"The kubeconfig that has the members' contexts. Defaults to the host's kubeconfig.")
	f.DurationVar(&c.Timeout, "member-timeout", 5*time.Second,
		"How long a member may leave a request without a response. One that takes longer is named in a warning.")
	cli.Complete(cmd, "member-context", c.completeContext)
	cli.CompleteNothing(cmd, "member-timeout")
	return c
}

func (c *Connector) completeContext(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	member, _, hasMember := strings.Cut(typed, "=")
	if !hasMember {
		members := c.env.Names(cmd.Context(), cli.Clusters)
		for i := range members {
			members[i] += "="
		}
		return members, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	contexts, directive := c.env.CompleteContexts(&c.path)(cmd, args, typed)
	for i := range contexts {
		contexts[i] = member + "=" + contexts[i]
	}
	return contexts, directive
}

// Load validates the flags, and reads the kubeconfig. It makes no request.
func (c *Connector) Load() (err error) {
	if c.Timeout <= 0 {
		return cli.ErrMemberTimeout
	}
	if err := c.filter.Parse(); err != nil {
		return err
	}
	c.kubeconfig, err = c.env.Kubeconfig(c.path, "").RawConfig()
	if err != nil {
		return &cli.Exit{Status: cli.StatusFailure, Err: fmt.Errorf("reading the kubeconfig: %w", err)}
	}
	for _, member := range slices.Sorted(maps.Keys(c.named)) {
		if c.kubeconfig.Contexts[c.named[member]] == nil {
			return fmt.Errorf("--member-context %s: the kubeconfig has no context %q", member, c.named[member])
		}
	}
	return nil
}

// Contexts returns the contexts that Connect may try for a member, in its order. It fails if there is none.
func (c *Connector) Contexts(member Member) ([]string, error) {
	if name, isNamed := c.named[member.Name]; isNamed {
		return []string{name}, nil
	}
	contexts := matchingContexts(&c.kubeconfig, member)
	if len(contexts) == 0 {
		return nil, fmt.Errorf("no context matches it: give --member-context %s=CONTEXT", member.Name)
	}
	return contexts, nil
}

// Connect returns a connection through the first context that proves to be the member's. It tries the next context when
// one fails or has used up its share of Timeout, so a context that hangs hides no other.
func (c *Connector) Connect(ctx context.Context, member Member) (*Connection, error) {
	contexts, err := c.Contexts(member)
	if err != nil {
		return nil, err
	}
	if member.ClusterID == "" {
		return nil, fmt.Errorf("the host gives no cluster ID for it, so no context can be verified: see %s explain member/%s",
			c.env.Program, member.Name)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 2*c.Timeout, silenceError(2*c.Timeout))
	defer cancel()

	connections := make([]*Connection, len(contexts))
	errs := make([]error, len(contexts))
	finished := make(chan int, len(contexts))
	for started, failed := 0, 0; failed < len(contexts); {
		var tryNext <-chan time.Time
		if started < len(contexts) {
			go func(i int) {
				connections[i], errs[i] = c.connectThrough(ctx, contexts[i], member)
				finished <- i
			}(started)
			started++
			tryNext = time.After(c.Timeout / time.Duration(len(contexts)))
		}
		select {
		case <-tryNext:
		case i := <-finished:
			if errs[i] == nil {
				return connections[i], nil
			}
			failed++
		}
	}

	var causes []string
	for i, name := range contexts {
		causes = append(causes, fmt.Sprintf("context %s: %s", name, Describe(errs[i])))
	}
	return nil, errors.New(strings.Join(causes, "; "))
}

func (c *Connector) connectThrough(ctx context.Context, contextName string, member Member) (*Connection, error) {
	overrides := &clientcmd.ConfigOverrides{}
	config, err := clientcmd.NewNonInteractiveClientConfig(*c.kubeconfig.DeepCopy(), contextName, overrides, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	connection, err := newConnection(c.env.ApplyClientDefaults(config), member, c.Timeout)
	if err != nil {
		return nil, err
	}
	err = connection.Verify(ctx)
	if !apierrors.IsForbidden(err) {
		return connection, err
	}

	if c.named[member.Name] != contextName {
		return nil, fmt.Errorf("you may not get the namespace kube-system, whose UID identifies the cluster: "+
			"ask for that permission, or give --member-context %s=%s if you are sure of the context", member.Name, contextName)
	}
	connection.unverified = true
	if _, repeated := c.warned.LoadOrStore(member.Name, true); !repeated {
		c.env.Warn("member %s: the context %s is used without a check of its cluster ID, "+
			"because you may not get the namespace kube-system", member.Name, contextName)
	}
	return connection, nil
}

// Warn reports a problem with a member.
func (c *Connector) Warn(member Member, err error) {
	c.env.Warn("member %s: %s", member.Name, Describe(err))
}
