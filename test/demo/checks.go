package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func respondsOK(url string) check {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answered %s: %q", url, response.Status, body)
		}
		return err
	}
}

// haveReason checks that the members' Ready conditions have the reason, and are True only for Healthy.
func (d *demo) haveReason(reason string, members ...member) check {
	return d.eachStatus(members, func(_ member, status v1alpha1.ClusterStatus) error {
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || ready.Reason != reason ||
			(ready.Status == metav1.ConditionTrue) != (reason == v1alpha1.ReasonHealthy) {
			return fmt.Errorf("its Ready condition is %s", describe(ready))
		}
		return nil
	})
}

func (d *demo) haveZones(members ...member) check {
	return d.eachStatus(members, func(m member, status v1alpha1.ClusterStatus) error {
		if status.Region != m.region || !slices.Equal(status.Zones, m.zones) {
			return fmt.Errorf("the region is %q and the zones are %v", status.Region, status.Zones)
		}
		return nil
	})
}

func (d *demo) eachStatus(members []member, verify func(member, v1alpha1.ClusterStatus) error) check {
	return func(ctx context.Context) error {
		for _, m := range members {
			cluster, err := d.host.FederationV1alpha1().Clusters().Get(ctx, m.name, metav1.GetOptions{})
			if err == nil {
				err = verify(m, cluster.Status)
			}
			if err != nil {
				return fmt.Errorf("member %s: %w", m.name, err)
			}
		}
		return nil
	}
}

// haveNamespace reads the members directly, so it doesn't depend on what Atoll reports.
func haveNamespace(name string, desired labels.Set, members ...member) check {
	return func(ctx context.Context) error {
		for _, m := range members {
			namespace, err := m.cluster.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return fmt.Errorf("member %s: %w", m.name, err)
			}
			if has := labels.Set(namespace.Labels); !desired.AsSelector().Matches(has) {
				return fmt.Errorf("member %s: the namespace %s has the labels %s", m.name, name, has)
			}
		}
		return nil
	}
}

// haveQuota checks that the namespaces allow 10 pods, or inProd in a member labelled env=prod.
func (d *demo) haveQuota(inProd int64, namespaces ...string) check {
	return func(ctx context.Context) error {
		for _, m := range d.members {
			want := int64(10)
			if m.env == "prod" {
				want = inProd
			}
			for _, name := range namespaces {
				quota, err := m.cluster.Client.CoreV1().ResourceQuotas(name).Get(ctx, "default", metav1.GetOptions{})
				if err != nil {
					return fmt.Errorf("member %s: %w", m.name, err)
				}
				if pods := quota.Spec.Hard.Pods(); pods.Value() != want {
					return fmt.Errorf("member %s: the namespace %s allows %s pods", m.name, name, pods)
				}
			}
		}
		return nil
	}
}

// isSynced checks that the source's status is current and counts every member as in sync.
func (d *demo) isSynced(name string) check {
	return d.sourceStatus(name, func(status v1alpha1.FederatedNamespaceStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSynced) && int(status.Synced) == len(d.members)
	})
}

// waitsFor checks that the source's status is current, and names m, and no other member, as not Ready.
func (d *demo) waitsFor(name string, m member) check {
	return d.sourceStatus(name, func(status v1alpha1.FederatedNamespaceStatus) bool {
		return meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionSynced) &&
			int(status.Synced) == len(d.members)-1 &&
			len(status.Problems) == 1 && status.Problems[0].Cluster == m.name &&
			status.Problems[0].Reason == v1alpha1.ReasonClusterNotReady
	})
}

func (d *demo) sourceStatus(name string, matches func(v1alpha1.FederatedNamespaceStatus) bool) check {
	return func(ctx context.Context) error {
		source, err := d.host.FederationV1alpha1().FederatedNamespaces().Get(ctx, name, metav1.GetOptions{})
		switch {
		case err != nil:
			return err
		case source.Status.ObservedGeneration != source.Generation:
			return fmt.Errorf("fedns %s: the status describes generation %d, not %d", name,
				source.Status.ObservedGeneration, source.Generation)
		case !matches(source.Status):
			return fmt.Errorf("fedns %s: Synced is %s", name,
				describe(meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionSynced)))
		}
		return nil
	}
}

func describe(c *metav1.Condition) string {
	if c == nil {
		return "not set"
	}
	return fmt.Sprintf("%s (%s): %s", c.Status, c.Reason, c.Message)
}
