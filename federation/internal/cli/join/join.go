// Package join registers members with the host, and takes them out again.
//
// join marks all that it makes, on either side, and neither command changes an object that lacks the marks.
// The one exception is the Cluster that unjoin is told to remove. Both can be repeated after any failure.
package join

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// joining is one run of join.
type joining struct {
	*joinOptions
	env        *cli.Env
	host       *cli.Host
	controller cli.Controller
	// member is nil if a Pull member joins without memberFlags. id is its ID, or empty if nothing tells.
	member  *member
	id      string
	records records
	account account
}

func (o *joinOptions) run(ctx context.Context, env *cli.Env) error {
	j := &joining{joinOptions: o, env: env}
	if o.mode.isPull() {
		return (&pulling{joining: j}).run(ctx)
	}
	if err := j.prepare(ctx); err != nil {
		return err
	}
	if j.printRBAC {
		rules, err := j.rules(ctx)
		if err != nil {
			return err
		}
		return j.format.PrintObjects(env.Out, j.account.role(rules), j.account.serviceAccount(), j.account.binding())
	}

	obtain := j.accountCredential
	if j.useExisting {
		obtain = j.existingCredential
	}
	data, err := obtain(ctx)
	if err != nil {
		return err
	}
	secret, cluster := j.secret(data), j.cluster()
	if j.format.IsSet() {
		env.Note("Nothing was written to the host. The Secret holds a credential for %s: encrypt it before you commit it.", j.name)
		return j.format.PrintObjects(env.Out, secret, cluster)
	}
	if err := j.storeSecret(ctx, secret); err != nil {
		return err
	}
	if err := j.storeCluster(ctx, cluster); err != nil {
		return err
	}
	if !j.wait {
		return nil
	}
	if err := j.awaitReady(ctx); err != nil {
		return err
	}
	return j.followSettings(ctx)
}

// prepare reads both sides, and refuses what must be refused before the first write.
func (j *joining) prepare(ctx context.Context) error {
	if err := j.read(ctx, !j.format.IsSet()); err != nil {
		return err
	}
	if err := j.records.checkIdentity(j.id, j.env.Program); err != nil || j.format.IsSet() {
		return err
	}
	if err := j.records.checkOwnership(j.id, j.env.Program); err != nil {
		return err
	}
	return j.checkNamespace(ctx)
}

// read learns what the host holds and who the member is, and refuses a change of mode.
func (j *joining) read(ctx context.Context, needsAtoll bool) (err error) {
	if j.given() {
		if j.member, err = j.load(j.env); err != nil {
			return err
		}
	}
	if !needsAtoll {
		j.host, err = j.env.Connect()
	} else {
		j.host, err = j.env.Host(ctx)
	}
	if err != nil {
		return err
	}
	if j.records, err = readRecords(ctx, j.env, j.host, j.name); err != nil {
		return err
	}
	j.account = j.records.account()
	if j.controller, err = j.host.Controller(ctx); err != nil {
		j.env.Warn("going by the controller-manager's default settings: %v", err)
	}
	if err := j.records.checkMode(j.mode, j.env.Program); err != nil || j.member == nil {
		return err
	}

	defer j.env.Progress("Waiting for the member " + j.member.cluster.Server).Done()
	err = j.member.identify(ctx)
	j.id = j.member.id
	return err
}

// followSettings corrects the role if the controller-manager started during the join, with other kinds
// than the default ones.
func (j *joining) followSettings(ctx context.Context) error {
	if j.useExisting || j.controller.Published {
		return nil
	}
	now, _ := j.host.Controller(ctx) // prepare has warned
	if !now.Published || slices.Equal(now.NamespaceKinds, j.controller.NamespaceKinds) && slices.Equal(now.WorkloadKinds, j.controller.WorkloadKinds) {
		return nil
	}
	j.controller = now
	_, err := j.ensureRole(ctx)
	return err
}

// say tells of a step, and keeps clear of the manifests that -o prints.
func (j *joining) say(format string, args ...any) {
	if j.format.IsSet() {
		j.env.Note(format, args...)
	} else {
		j.env.Say(format, args...)
	}
}

// unfinished adds to a failure that the account may have been made.
func (j *joining) unfinished(err error) error {
	return errors.Join(err, fmt.Errorf("nothing was written to the host: join again, or remove the member's account with %s unjoin %s %s",
		j.env.Program, j.name, j.memberFlags))
}
