package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

// Dialer reaches members: with the credentials that the host stores, or by contexts that the user names.
type Dialer struct {
	Env *cli.Env
	// ReadOnly makes every client refuse to send a write that is not a dry run.
	ReadOnly bool

	// Contexts are by member.
	Contexts   map[string]string
	kubeconfig string
	timeout    time.Duration
}

// AddFlags gives cmd the flags that say how members are reached.
func (d *Dialer) AddFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringToStringVar(&d.Contexts, "member-context", nil, "MEMBER=CONTEXT: reach a member by a context of yours, not with the credential on the host. A Pull member is reached in no other way. Repeatable.")
	f.StringVar(&d.kubeconfig, "member-kubeconfig", "", "The kubeconfig that has those contexts. Unset: the host's.")
	f.DurationVar(&d.timeout, "member-timeout", 5*time.Second, "How long a member has to answer at first. One that doesn't is passed over, with a warning.")
}

// Check finds the faults in the flags.
func (d *Dialer) Check() error {
	if d.timeout <= 0 {
		return errors.New("--member-timeout must be more than 0")
	}
	for _, member := range slices.Sorted(maps.Keys(d.Contexts)) {
		if d.Contexts[member] == "" {
			return fmt.Errorf("--member-context %s= names no context", member)
		}
		if _, err := d.Env.RESTConfig(d.kubeconfig, d.Contexts[member]); err != nil {
			return fmt.Errorf("--member-context %s: %w", member, err)
		}
	}
	return nil
}

// CanDial is false for a Pull member with no context: the host has neither an address nor a credential for it.
func (d *Dialer) CanDial(c *v1alpha1.Cluster) bool {
	return c.Spec.Mode != v1alpha1.ClusterModePull || d.Contexts[c.Name] != ""
}

// Dial returns the cluster that answers for a member, whichever that is.
func (d *Dialer) Dial(ctx context.Context, host *cli.Host, s *State, name string) (*Member, error) {
	m := &Member{redact: func(text string) string { return text }}
	var config *rest.Config
	if context, given := d.Contexts[name]; given {
		var err error
		if config, err = d.Env.RESTConfig(d.kubeconfig, context); err != nil {
			return nil, err
		}
	} else if !d.CanDial(s.Clusters[name]) {
		return nil, fmt.Errorf("it is a Pull member, which only --member-context %s=CONTEXT reaches", name)
	} else {
		stored, err := s.credentialsOf(ctx, host, s.Clusters[name])
		if err != nil {
			return nil, fmt.Errorf("%w; --member-context %s=CONTEXT does without it", err, name)
		}
		config, m.redact = d.Env.Tune(stored.RESTConfig()), stored.Redact
	}
	if d.ReadOnly {
		config.Wrap(ReadOnly)
	}
	if err := m.connect(ctx, config, d.timeout); err != nil {
		return nil, fmt.Errorf("%s can't be reached from here: %s", config.Host, m.Describe(err))
	}
	return m, nil
}

// DialKnown fails unless the cluster that answers is the one that the member's Cluster stands for.
func (d *Dialer) DialKnown(ctx context.Context, host *cli.Host, s *State, name string) (*Member, error) {
	m, err := d.Dial(ctx, host, s, name)
	if err != nil {
		return nil, err
	}
	if want := cmp.Or(cli.IDOf(s.Clusters[name]), m.ID); want != m.ID {
		return nil, fmt.Errorf("the server is cluster %s, not %s", m.ID, want)
	}
	// A Pull member has no ID until its agent has connected, and a context of another member must not pass for it.
	for other, c := range s.Clusters {
		if cli.IDOf(s.Clusters[name]) == "" && c.Status.ClusterID == m.ID {
			return nil, errors.New("the server is the member " + other)
		}
	}
	return m, nil
}

// credentialsOf allows no exec plugin, whatever the controller does: it would run as the user, on the word of
// whoever wrote the Secret.
func (s *State) credentialsOf(ctx context.Context, host *cli.Host, c *v1alpha1.Cluster) (_ *credentials.Credentials, err error) {
	name := cli.SecretOf(c, s.Namespace)
	if name.Namespace != s.Namespace && !slices.Contains(s.Controller.CredentialNamespaces, name.Namespace) {
		return nil, fmt.Errorf("its Secret %s is not in --credential-namespaces", name)
	}
	secret := s.Secrets[name.String()]
	if secret == nil {
		if secret, err = host.Kube.CoreV1().Secrets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{}); err != nil {
			return nil, fmt.Errorf("its Secret can't be read: %w", err)
		}
	}
	parsed, err := credentials.Parse(secret.Data, c.Spec.APIEndpoint, s.Controller.Policy())
	switch {
	case err != nil:
		return nil, fmt.Errorf("its Secret %s: %w", name, err)
	case parsed.RESTConfig().ExecProvider != nil:
		return nil, fmt.Errorf("its Secret %s names an exec plugin, which only the controller runs", name)
	}
	return parsed, nil
}
