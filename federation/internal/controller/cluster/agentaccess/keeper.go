// Package agentaccess keeps each Pull member's namespace on the host: the namespace itself, the agent's account
// and role, and the heartbeat Lease. It also watches what the agent writes there.
//
// It guarantees that:
//   - it uses and deletes only a namespace that was made for a Cluster of that name;
//   - no credential outlasts its Cluster, so a member that joins under an old name starts with none;
//   - it makes no request before the first Pull member, and none for one that is as it should be.
package agentaccess

import (
	"context"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
	"github.com/atoll-federation/atoll/util/mirror"
)

// Observer is told of members by name. Its methods must not block.
type Observer interface {
	// NamespaceChanged says that the member needs keeping, or has a new announce.
	NamespaceChanged(member string)
	// LeaseChanged brings every version of the member's Lease, and the zero Lease for its deletion.
	LeaseChanged(member string, lease heartbeat.Lease)
}

// Keeper keeps the namespaces of all Pull members.
type Keeper struct {
	host controller.Host
	// needed is closed once there is a Pull member.
	needed chan struct{}
	need   func()

	namespaces *mirror.Mirror[*corev1.Namespace, *namespace]
	accounts   *mirror.Mirror[*corev1.ServiceAccount, bool]
	roles      *mirror.Mirror[*rbacv1.Role, []rbacv1.PolicyRule]
	bindings   *mirror.Mirror[*rbacv1.RoleBinding, *rbacv1.RoleBinding]
	leases     *mirror.Mirror[*coordinationv1.Lease, heartbeat.Lease]
	announces  *mirror.Mirror[*v1alpha1.MemberClusterAnnounce, *v1alpha1.MemberClusterAnnounce]
}

// NewKeeper returns a Keeper that tells observer what it sees.
func NewKeeper(host controller.Host, observer Observer) *Keeper {
	k := &Keeper{host: host, needed: make(chan struct{})}
	k.need = sync.OnceFunc(func() { close(k.needed) })
	of := func(tell func(member string)) func(cache.ObjectName) {
		return func(name cache.ObjectName) {
			if name.Namespace == "" {
				name.Namespace = name.Name
			}
			if member, ok := strings.CutPrefix(name.Namespace, v1alpha1.MemberNamespacePrefix); ok {
				tell(member)
			}
		}
	}
	changed := of(observer.NamespaceChanged)
	labelled := func(client cache.Getter, resource string) mirror.Source {
		return mirror.Source{Client: client, Resource: resource, LabelSelector: v1alpha1.LabelMember}
	}
	core, rbac := host.Core.RESTClient(), host.RBAC.RESTClient()
	k.namespaces = mirror.New(labelled(core, "namespaces"), namespaceOf, changed)
	k.accounts = mirror.New(labelled(core, "serviceaccounts"), func(*corev1.ServiceAccount) bool { return true }, changed)
	k.roles = mirror.New(labelled(rbac, "roles"), func(r *rbacv1.Role) []rbacv1.PolicyRule { return r.Rules }, changed)
	k.bindings = mirror.New(labelled(rbac, "rolebindings"), func(b *rbacv1.RoleBinding) *rbacv1.RoleBinding {
		return &rbacv1.RoleBinding{RoleRef: b.RoleRef, Subjects: b.Subjects}
	}, changed)

	// An agent can take a label off these two, so they go by name.
	heartbeats := fields.OneTermEqualSelector(metav1.ObjectNameField, v1alpha1.HeartbeatLease).String()
	k.leases = mirror.New(mirror.Source{Client: host.Leases.RESTClient(), Resource: "leases", FieldSelector: heartbeats}, heartbeat.LeaseOf,
		of(func(member string) { observer.LeaseChanged(member, k.lease(member)) }))
	k.announces = mirror.New(mirror.Source{Client: host.Client.FederationV1alpha1().RESTClient(), Resource: "memberclusterannounces"}, heartbeat.AnnounceOf, changed)
	return k
}

// watch is a mirror of any kind.
type watch interface {
	Run(context.Context)
	State() (synced bool, failure error)
}

func (k *Keeper) watches() []watch {
	return []watch{k.namespaces, k.accounts, k.roles, k.bindings, k.leases, k.announces}
}

// Run returns once ctx has ended and its watches have.
func (k *Keeper) Run(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-k.needed:
	}
	var running sync.WaitGroup
	for _, w := range k.watches() {
		running.Go(func() { w.Run(ctx) })
	}
	running.Wait()
}

func (k *Keeper) lease(member string) heartbeat.Lease {
	return k.leases.Get(v1alpha1.MemberNamespace(member), v1alpha1.HeartbeatLease)
}
