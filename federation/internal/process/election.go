package process

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/golang/glog"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

// releaseTimeout limits the release of a Lease. A failed release only makes the next leader wait for it to expire.
const releaseTimeout = 3 * time.Second

// ErrLeaseLost is the error of a leader that could not renew its Lease.
var ErrLeaseLost = errors.New("lost the Lease")

// NewIdentity returns a unique name for the holder of a Lease.
func NewIdentity() string {
	hostname, _ := os.Hostname() // only informative: the UUID makes the name unique
	return hostname + "_" + string(uuid.NewUUID())
}

// Election runs work in one replica at a time.
//
// It is not a lock: a replica that is paused for longer than its Lease can finish a request after another replica has
// taken over. It does guarantee that a replica releases the Lease only after its work has ended.
type Election struct {
	config *config.Config
	lease  types.NamespacedName
	client coordinationv1client.LeaseInterface
}

// NewElection returns the election for a Lease in the cluster of restConfig. It sends no request.
func NewElection(restConfig *rest.Config, cfg *config.Config, lease types.NamespacedName) (*Election, error) {
	// The election has its own connection and rate limit, so that no other request delays a renewal. A hung request is
	// canceled early enough to retry it before the renew deadline.
	restConfig = rest.CopyConfig(restConfig)
	restConfig.Timeout = max(cfg.RenewDeadline/2, time.Second)
	// With HTTP/1.1, a request never shares its connection, and a timeout closes it. With HTTP/2, the retry would
	// use the same connection, which may be the reason for the timeout.
	restConfig.NextProtos = []string{"http/1.1"}
	client, err := coordinationv1client.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	return &Election{config: cfg, lease: lease, client: client.Leases(lease.Namespace)}, nil
}

// CheckAccess returns nil if the replica can read the Lease, or needs none. Without access, it would be a standby
// forever. The check uses the caller's client, so that it never delays a renewal.
func (e *Election) CheckAccess(ctx context.Context, client metadata.Interface) error {
	if !e.config.LeaderElect {
		return nil
	}
	leases := client.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases")).Namespace(e.lease.Namespace)
	_, err := leases.Get(ctx, e.lease.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil // the first leader creates it
	}
	return err
}

// Run waits until it holds the Lease, and then calls work. The Lease has the annotations from the moment it is acquired.
//
// The context of work ends when ctx ends or the Lease is lost. Run returns after work does, with ErrLeaseLost in the
// second case.
func (e *Election) Run(ctx context.Context, annotations map[string]string, work func(context.Context) error) error {
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: e.lease.Namespace, Name: e.lease.Name},
		Client:     annotatingClient{LeaseInterface: e.client, annotations: annotations},
		LockConfig: resourcelock.ResourceLockConfig{Identity: NewIdentity()},
	}
	elected := make(chan context.Context, 1)
	// ReleaseOnCancel is off, because it would release the Lease before the work has ended.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: e.config.LeaseDuration,
		RenewDeadline: e.config.RenewDeadline,
		RetryPeriod:   e.config.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leaderCtx context.Context) { elected <- leaderCtx },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}

	// The elector outlives ctx, so that it renews the Lease while the work shuts down.
	electorCtx, stopElector := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { elector.Run(electorCtx) })
	select {
	case <-ctx.Done():
	case leaderCtx := <-elected:
		err = e.lead(ctx, leaderCtx, work)
	}
	stopElector()
	running.Wait()
	if elector.IsLeader() {
		release(context.WithoutCancel(ctx), lock)
	}
	return err
}

// lead calls work with a context that ends when either of the two does. leaderCtx ends when the Lease is lost.
func (e *Election) lead(ctx, leaderCtx context.Context, work func(context.Context) error) error {
	workCtx, stopWork := context.WithCancel(leaderCtx)
	defer stopWork()
	unregister := context.AfterFunc(ctx, stopWork)
	defer unregister()

	err := work(workCtx)
	if leaderCtx.Err() != nil && ctx.Err() == nil {
		return errors.Join(err, fmt.Errorf("%w %s: it could not be renewed within %s; check the API server",
			ErrLeaseLost, e.lease, e.config.RenewDeadline))
	}
	return err
}

func release(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	// A canceled renewal may still reach the API server, and cause a conflict.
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

// Annotate adds annotations to the Lease without acquiring it. It is for a replica that runs without leader election.
func (e *Election) Annotate(ctx context.Context, annotations map[string]string) error {
	client := annotatingClient{LeaseInterface: e.client, annotations: annotations}
	lease, err := client.Get(ctx, e.lease.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.lease.Name}}
		_, err = client.Create(ctx, lease, metav1.CreateOptions{})
	case err == nil && !maps.Equal(lease.Annotations, client.annotated(lease).Annotations):
		_, err = client.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

// annotatingClient adds annotations to every Lease that it writes. client-go's LeaseLock has no option for that.
type annotatingClient struct {
	coordinationv1client.LeaseInterface
	annotations map[string]string
}

// Leases implements LeasesGetter. The client is already bound to the election's namespace.
func (c annotatingClient) Leases(string) coordinationv1client.LeaseInterface {
	return c
}

func (c annotatingClient) Create(
	ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions,
) (*coordinationv1.Lease, error) {
	return c.LeaseInterface.Create(ctx, c.annotated(lease), options)
}

func (c annotatingClient) Update(
	ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	return c.LeaseInterface.Update(ctx, c.annotated(lease), options)
}

func (c annotatingClient) annotated(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	for key, value := range c.annotations {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, key, value)
	}
	return lease
}
