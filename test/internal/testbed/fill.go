package testbed

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
)

// AddConfigMaps creates many ConfigMaps in the namespace default, and waits until the API server lists them. Use it
// only on a cluster of AddMember: on the local fleet it stops the cluster's controllers, which would track every
// object.
func (c *Cluster) AddConfigMaps(ctx context.Context, count int) (err error) {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("unrelated-", i)
	}
	if local, ok := c.provider.(Local); ok {
		local.Cluster(c.Name).StopControllers()
		err = local.Cluster(c.Name).SeedConfigMaps(ctx, names)
	} else {
		err = c.createConfigMaps(ctx, names)
	}
	if err != nil {
		return err
	}
	// The objects of one etcd transaction share a revision, so the server's cache reaches that revision before it has
	// them all.
	listed := 0
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, controlTimeout, true, func(ctx context.Context) (bool, error) {
		list, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return false, err
		}
		listed = len(list.Items) + int(ptr.Deref(list.RemainingItemCount, 0))
		return listed >= count, nil
	})
	if err != nil {
		return fmt.Errorf("cluster %s lists %d ConfigMaps of %d: %w", c.Name, listed, count, err)
	}
	return nil
}

func (c *Cluster) createConfigMaps(ctx context.Context, names []string) error {
	var group errgroup.Group
	group.SetLimit(32)
	for _, name := range names {
		group.Go(func() error {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
			_, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, object, metav1.CreateOptions{})
			return err
		})
	}
	return group.Wait()
}
