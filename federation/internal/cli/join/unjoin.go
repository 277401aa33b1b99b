package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// unjoining is one run of unjoin.
type unjoining struct {
	memberFlags
	timeout        time.Duration
	ignoreNotFound bool
	format         cli.Format

	env  *cli.Env
	host *cli.Host
	records
	// member is nil without memberFlags. silence is why it has not said who it is.
	member  *member
	silence error
	// metAgent says that the member had an agent's objects for this host.
	metAgent bool
	outcome  outcome
}

// UnjoinCommand returns unjoin.
func UnjoinCommand(env *cli.Env) *cobra.Command {
	u := unjoining{env: env}
	cmd := &cobra.Command{
		Use:   "unjoin NAME",
		Short: "Take a member out of the federation",
		Long: `Take a member out of the federation. All that Atoll delivered there stays as it is.

unjoin deletes the Cluster, then the Secret and the member's account if join made them and no other Cluster
uses them. The account removes itself with the stored credential, unless you give --member-context.

A member that doesn't answer is unjoined all the same, and keeps the account. To remove that later, repeat
the command with --member-context, which works even after Atoll has been uninstalled.

Of a Pull member, unjoin deletes the Cluster, and the controller-manager then removes the agent's account
on the host. The agent stays in the member unless you give --member-context, now or later: that takes this
host off its list, and with the last host removes the agent, but not its namespace.

It fails if it finds nothing to remove, as with a misspelt name, unless you give --ignore-not-found.`,
		Example: `  atollctl unjoin eu-1

  # Remove the account of a member that was down, or a Pull member's agent
  atollctl unjoin eu-1 --member-context eu-1

  # In a script that may run twice, and must know what is left
  atollctl unjoin eu-1 --ignore-not-found -o json`,
		Args: oneName,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return env.CompleteNames(cli.Clusters)(cmd, args, typed)
		},
		PreRunE: func(*cobra.Command, []string) error {
			if u.timeout <= 0 {
				return errors.New("--member-timeout must be more than 0")
			}
			return nil
		},
		RunE: cli.Run(func(ctx context.Context, args []string) error { return u.run(ctx, args[0]) }),
	}
	u.add(cmd, env)
	cmd.Flags().DurationVar(&u.timeout, "member-timeout", 5*time.Second, "How long the member has for its first answer.")
	cmd.Flags().BoolVar(&u.ignoreNotFound, "ignore-not-found", false, "Succeed even if there is nothing to remove.")
	u.format.AddFlagWithUsage(cmd, "Print what was removed and what was left as json or yaml.")
	cli.Complete(cmd, "member-timeout", cobra.NoFileCompletions)
	return cmd
}

func (u *unjoining) run(ctx context.Context, name string) error {
	if err := u.prepare(ctx, name); err != nil {
		return err
	}
	u.outcome = outcome{Member: name, Removed: []entry{}, Left: []entry{}}
	err := u.remove(ctx)
	if err == nil && len(u.outcome.Removed) == 0 && !u.ignoreNotFound {
		err = fmt.Errorf("nothing of %s was found to remove: check the name and the contexts, or give --ignore-not-found if this is a repeat", name)
	}
	if !u.format.IsSet() {
		return err
	}
	if err != nil {
		u.outcome.Error = err.Error()
	}
	return cmp.Or(err, u.format.Print(u.env.Out, u.outcome))
}

func (u *unjoining) remove(ctx context.Context) error {
	if err := u.deregister(ctx); err != nil {
		return err
	}
	if u.cluster == nil || u.isPull() {
		if err := u.dismissAgent(ctx); err != nil {
			return err
		}
	}
	// A Pull member has no account, unless an unjoin before it was broken off.
	if !u.isPull() || u.madeSecret() {
		if err := u.dismissAccount(ctx); err != nil {
			return err
		}
	}
	if u.cluster != nil {
		u.say("%s has left the federation. The namespaces that Atoll delivered there stay, with all that is in them.", u.name)
	}
	return nil
}

// dismissAccount fails only if removing the account is all that there was to do.
func (u *unjoining) dismissAccount(ctx context.Context) error {
	registered := u.cluster != nil || u.madeSecret()
	switch err := u.removeAccount(ctx); {
	case err != nil && (!registered || ctx.Err() != nil):
		return err
	case err != nil:
		u.leave(u.accountEntry(), err.Error())
		left := "The account %s stays in the member."
		if !u.holdsToken() {
			left = "If the member has the account %s, that stays."
		}
		u.env.Warn("%v\n"+left+" To remove it later: %s unjoin %s %s", err, u.account().name(), u.env.Program, u.name, u.memberFlags)
	case !registered && !u.given():
		u.say("To remove an account that an earlier unjoin left, give --member-context. So too for an agent.")
	}
	return nil
}

// prepare refuses a context that is not this member's, since the name may be the mistake.
func (u *unjoining) prepare(ctx context.Context, name string) (err error) {
	if u.given() {
		if u.member, err = u.load(u.env); err == nil {
			u.host, err = u.env.Connect()
		}
	} else {
		u.host, err = u.env.Host(ctx)
	}
	if err != nil {
		return err
	}
	if u.records, err = readRecords(ctx, u.env, u.host, name); err != nil || u.member == nil {
		return err
	}
	if u.silence = u.greet(ctx, u.member); u.silence == nil && u.clusterID() != "" && u.member.id != u.clusterID() {
		return fmt.Errorf("nothing was changed: %s is the cluster %s, but %s leads to %s; correct that, or leave it out if the member was rebuilt",
			name, u.clusterID(), u.memberFlags, u.member.id)
	}
	return nil
}

func (u *unjoining) greet(ctx context.Context, m *member) error {
	ctx, cancel := context.WithTimeout(ctx, u.timeout)
	defer cancel()
	defer u.env.Progress("Waiting for the member " + m.cluster.Server).Done()
	return m.identify(ctx)
}

// deregister deletes the Cluster first, so that the controller never meets a member without a credential.
func (u *unjoining) deregister(ctx context.Context) error {
	if u.cluster == nil {
		u.say("host: there is no Cluster %s", u.name)
	} else {
		if err := u.deleted(entry{In: "host", Kind: "Cluster", Name: u.name}, u.host.Atoll.Clusters().Delete(ctx, u.name, cli.Exactly(u.cluster))); err != nil {
			return err
		}
		if used := cli.SecretOf(u.cluster, u.namespace); !u.isPull() && (used != u.secretName() || u.secret != nil && !u.madeSecret()) {
			u.spare(secretEntry(used), "join didn't make it")
		}
	}
	switch {
	case !u.madeSecret():
		return nil
	case u.sharer() != "":
		u.spare(secretEntry(u.secretName()), "the member "+u.sharer()+" uses it")
		return nil
	}
	return u.deleted(secretEntry(u.secretName()), u.host.Kube.CoreV1().Secrets(u.namespace).Delete(ctx, u.name, cli.Exactly(u.secret)))
}
