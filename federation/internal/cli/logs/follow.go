package logs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
	"github.com/atoll-federation/atoll/util/background"
)

const (
	// pollPeriod is how often the workload is read from the host.
	pollPeriod = 2 * time.Second
	// gracePeriod is how long a member is still followed after it has lost its instance, whose pods may be terminating.
	gracePeriod = 30 * time.Second
)

// followers runs a follower for each member that has an instance.
type followers struct {
	*options
	host       *cli.Host
	registered fanout.Members
	// byName keeps a follower after it has stopped, so that it repeats no line if the workload comes back.
	byName map[string]*followed
}

type followed struct {
	*follower
	// stop is nil while the follower doesn't run.
	stop func()
	// lastListed is when the workload last had an instance in the member.
	lastListed time.Time
}

// followWorkload follows the workload from member to member, until it is deleted or ctx ends.
func (o *options) followWorkload(
	ctx context.Context, host *cli.Host, workload *v1alpha1.FederatedWorkload, registered fanout.Members,
) error {
	if err := o.checkFollowable(fanout.WithInstances(registered, *workload)); err != nil {
		return err
	}
	f := &followers{options: o, host: host, registered: registered, byName: map[string]*followed{}}
	defer f.stopIf(func(*followed) bool { return true })
	f.sync(ctx, workload, o.tail)

	var lastErr error
	for sleep(ctx, pollPeriod) {
		latest, err := host.Atoll.FederatedWorkloads(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			o.env.Note("%s was deleted.", o.workload)
			return nil
		}
		if err == nil {
			err = f.refreshMembers(ctx, workload, latest)
		}
		if err == nil {
			workload = latest
			f.sync(ctx, workload, -1) // everything in a member that the workload moves to is new
		} else if lastErr == nil && ctx.Err() == nil {
			o.env.Warn("moves of %s are not followed until the host responds: %v", o.workload, host.Explain(err))
		}
		lastErr = err
	}
	return nil
}

// checkFollowable fails if waiting can't help, because the kubeconfig has no context for any instance.
func (o *options) checkFollowable(instances fanout.Members) error {
	members := o.connector.Select(instances)
	if len(members) == 0 {
		o.env.Note("Waiting, because %s", o.describeNoInstance(instances))
		return nil
	}
	var errs []error
	for _, member := range members {
		_, err := o.connector.Contexts(member)
		if err == nil {
			return nil
		}
		errs = append(errs, fmt.Errorf("member %s: %w", member.Name, err))
	}
	return errors.Join(errs...)
}

// refreshMembers lists the members again if the workload has an instance in a cluster that it had none in.
func (f *followers) refreshMembers(ctx context.Context, before, after *v1alpha1.FederatedWorkload) error {
	had := fanout.WithInstances(nil, *before)
	for name, member := range fanout.WithInstances(nil, *after) {
		if old, exists := had[name]; exists && old.ClusterID == member.ClusterID {
			continue
		}
		registered, err := fanout.List(ctx, f.host)
		if err == nil {
			f.registered = registered
		}
		return err
	}
	return nil
}

// sync starts and stops followers. tail applies to the members that it sees for the first time.
func (f *followers) sync(ctx context.Context, workload *v1alpha1.FederatedWorkload, tail int64) {
	members := f.connector.Select(fanout.WithInstances(f.registered, *workload))
	f.stopIf(func(m *followed) bool {
		i := slices.IndexFunc(members, func(member fanout.Member) bool { return member.Name == m.member.Name })
		if i < 0 {
			return time.Since(m.lastListed) > gracePeriod
		}
		return members[i].ClusterID != "" && members[i].ClusterID != m.member.ClusterID
	})
	for _, member := range members {
		m := f.byName[member.Name]
		if m == nil {
			m = &followed{follower: f.newFollower(tail)}
			f.byName[member.Name] = m
		}
		m.lastListed = time.Now()
		if m.stop == nil {
			m.member = member
			m.stop = background.Start(ctx, func(ctx context.Context) { m.run(ctx, workload) })
		}
	}
}

func (f *followers) stopIf(isDue func(*followed) bool) {
	for _, m := range f.byName {
		if m.stop != nil && isDue(m) {
			m.stop()
			m.stop = nil
		}
	}
}

// sleep returns true after some time, or false when ctx ends.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
