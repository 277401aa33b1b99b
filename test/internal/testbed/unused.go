package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// stockNamespaces are those of a new cluster. The last is kind's.
var stockNamespaces = []string{
	metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease, "local-path-storage",
}

// inventory has the facts that distinguish a new cluster from one that is in use.
type inventory struct {
	name        string
	id          types.UID
	namespaces  []string
	servesAtoll bool
	// pods counts those in the namespace default.
	pods int
}

// checkUnused returns an error unless all clusters are new, because the tests delete what they find.
func checkUnused(ctx context.Context, clusters []*Cluster) error {
	var all []inventory
	for _, c := range clusters {
		found, err := c.inventory(ctx)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", c.Name, err)
		}
		all = append(all, found)
	}
	if err := signsOfUse(all); err != nil {
		return fmt.Errorf("the tests delete objects and kill servers, so they need four new clusters for each run:\n%w", err)
	}
	return nil
}

func (c *Cluster) inventory(ctx context.Context) (inventory, error) {
	found := inventory{name: c.Name}
	namespaces, err := c.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return found, err
	}
	for _, namespace := range namespaces.Items {
		found.namespaces = append(found.namespaces, namespace.Name)
		if namespace.Name == metav1.NamespaceSystem {
			found.id = namespace.UID
		}
	}
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return found, err
	}
	found.pods = len(pods.Items)
	err = c.Client.Discovery().RESTClient().Get().AbsPath("/apis", v1alpha1.SchemeGroupVersion.Group).Do(ctx).Error()
	found.servesAtoll = err == nil
	if apierrors.IsNotFound(err) {
		return found, nil
	}
	return found, err
}

func signsOfUse(all []inventory) error {
	var signs []error
	for i, c := range all {
		if j := slices.IndexFunc(all[:i], func(other inventory) bool { return other.id == c.id }); j >= 0 {
			signs = append(signs, fmt.Errorf("%s is the same cluster as %s", c.name, all[j].name))
		}
		if c.servesAtoll {
			signs = append(signs, fmt.Errorf("%s has Atoll's CRDs", c.name))
		}
		if j := slices.IndexFunc(c.namespaces, func(name string) bool {
			return !slices.Contains(stockNamespaces, name)
		}); j >= 0 {
			signs = append(signs, fmt.Errorf("%s has the namespace %s", c.name, c.namespaces[j]))
		}
		if c.pods > 0 {
			signs = append(signs, fmt.Errorf("%s has pods in the namespace default", c.name))
		}
	}
	return errors.Join(signs...)
}
