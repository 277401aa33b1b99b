package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/golang/glog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

// This file runs work in one replica at a time.
//
// It is no fence: a replica that is paused past its lease can finish a request after another has taken
// over. What it does promise is that a replica gives the lease up only after its work has ended.

// releaseTimeout bounds the release, which only spares the next leader a wait.
const releaseTimeout = 3 * time.Second

// ErrLeaseLost marks the error of a leader that could not renew its lease.
var ErrLeaseLost = errors.New("lost the Lease")

// NewIdentity returns a name for a Lease's holder that no other process has.
func NewIdentity() string {
	hostname, _ := os.Hostname() // only for people: the UUID makes the identity unique
	return hostname + "_" + string(uuid.NewUUID())
}

// Timings are those of client-go's leader election.
type Timings struct {
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// Election is one replica's part in the election for a Lease.
type Election struct {
	Timings
	// Leases should come from NewClient and serve only this election, so that no other request delays a renewal.
	Leases          coordinationv1.LeasesGetter
	Namespace, Name string
	// Annotations are on the Lease from the moment that this replica takes it.
	Annotations map[string]string
}

// Run waits for the lease and then calls work, whose context ends when ctx does or the lease is lost. It
// returns once work has, with ErrLost if the lease was lost.
func (e Election) Run(ctx context.Context, work func(context.Context) error) error {
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name},
		Client:     e.leases(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: NewIdentity()},
	}
	elected := make(chan context.Context, 1)
	// ReleaseOnCancel stays off: it would release before the work has ended.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: e.LeaseDuration,
		RenewDeadline: e.RenewDeadline,
		RetryPeriod:   e.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}

	// Renewals go on while the work winds down.
	electing, stopElecting := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		elector.Run(electing)
	}()
	select {
	case <-ctx.Done():
	case leading := <-elected:
		working, stopWorking := context.WithCancel(leading)
		defer stopWorking()
		defer context.AfterFunc(ctx, stopWorking)()
		err = work(working)
		if leading.Err() != nil && ctx.Err() == nil {
			err = errors.Join(err, fmt.Errorf("%w %s: it could not be renewed within %s; check the API server", ErrLeaseLost, lock.Describe(), e.RenewDeadline))
		}
	}
	stopElecting()
	<-stopped
	if elector.IsLeader() {
		release(context.WithoutCancel(ctx), lock)
	}
	return err
}

func release(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	// A renewal that was cut off may still land.
	err := retry.OnError(retry.DefaultRetry, apierrors.IsConflict, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return err
		}
		record.HolderIdentity = ""
		return lock.Update(ctx, *record)
	})
	if err != nil {
		glog.Warningf("The Lease %s was not released, so the next leader waits for it to expire: %v", lock.Describe(), err)
	}
}

// TimingsFrom returns the Timings that a Config asks for.
func TimingsFrom(cfg *config.Config) Timings {
	return Timings{LeaseDuration: cfg.LeaseDuration, RenewDeadline: cfg.RenewDeadline, RetryPeriod: cfg.RetryPeriod}
}
