package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

// Named lists the objects that have the controller-manager's name.
var Named = metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, config.ManagerName).String()}

// Locate sets Env.Namespace to the install's, unless the flag was given. For a user who may not look, the default stays.
//
// It goes by the ClusterRoleBinding, which only an administrator can write. Any tenant can make a Lease or a
// Deployment of that name, and would then be handed the next member's token.
func (h *Host) Locate(ctx context.Context) {
	h.located.Do(func() {
		if !h.env.namespaceFlag.Changed && !h.atWork(ctx) {
			h.env.Namespace = cmp.Or(h.installedIn(ctx), h.env.Namespace)
		}
	})
}

// CheckNamespace fails if the host shows that Env.Namespace is not the controller's.
func (h *Host) CheckNamespace(ctx context.Context) error {
	if h.atWork(ctx) {
		return nil
	}
	switch installed := h.installedIn(ctx); installed {
	case h.env.Namespace:
		return nil
	case "":
	default:
		return fmt.Errorf("nothing was changed: Atoll is installed in the namespace %s, not %s: leave --atoll-namespace out", installed, h.env.Namespace)
	}
	if leased := h.lastLeasedIn(ctx); leased != h.env.Namespace {
		return fmt.Errorf("nothing was changed: the controller-manager's Lease is in the namespace %s, not %s: if that one is yours, give --atoll-namespace %[1]s; if not, delete it",
			leased, h.env.Namespace)
	}
	return nil
}

// atWork reports whether a controller-manager is known to work in Env.Namespace.
func (h *Host) atWork(ctx context.Context) bool {
	controller, _ := h.Controller(ctx) // absent, if it fails
	return !controller.Absent()
}

func (h *Host) installedIn(ctx context.Context) string {
	binding, err := h.Kube.RbacV1().ClusterRoleBindings().Get(ctx, config.ManagerName, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return BoundNamespace(binding)
}

// BoundNamespace returns the namespace of the controller-manager's account in a binding, or nothing.
func BoundNamespace(binding *rbacv1.ClusterRoleBinding) string {
	for _, subject := range binding.Subjects {
		if subject.Name == config.ManagerName {
			return subject.Namespace
		}
	}
	return ""
}

// lastLeasedIn returns the namespace whose Lease was in use last, or Env.Namespace if none can be seen.
func (h *Host) lastLeasedIn(ctx context.Context) string {
	namespace, last := h.env.Namespace, time.Time{}
	leases, err := h.Kube.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, Named)
	if err != nil {
		return namespace
	}
	for _, lease := range leases.Items {
		if used := cmp.Or(lease.Spec.RenewTime, &metav1.MicroTime{Time: lease.CreationTimestamp.Time}); used.After(last) {
			namespace, last = lease.Namespace, used.Time
		}
	}
	return namespace
}
