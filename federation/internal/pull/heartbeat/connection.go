package heartbeat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/connrotation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
	"github.com/atoll-federation/atoll/util/mirror"
)

// Connection is everything that talks to one host with one kubeconfig.
type Connection struct {
	// Atoll and Core are for Works and their Secrets. Beats have clients of their own, so that no rate limit
	// holds them up.
	Atoll typed.FederationV1alpha1Interface
	Core  corev1client.CoreV1Interface

	address, member string
	sockets         *connrotation.Dialer
	leases          coordinationv1client.LeaseInterface
	announces       typed.MemberClusterAnnounceInterface
	leaseMirror     *mirror.Mirror[*coordinationv1.Lease, Lease]
	announceMirror  *mirror.Mirror[*v1alpha1.MemberClusterAnnounce, *v1alpha1.MemberClusterAnnounce]
}

// newConnection calls changed whenever the Lease or the announce does.
func newConnection(config *rest.Config, member string, changed func()) (*Connection, error) {
	c := &Connection{address: config.Host, member: member}
	c.sockets = connrotation.NewDialer((&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
	config.Dial = c.sockets.DialContext
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: transport, CheckRedirect: credentials.RefuseRedirect}
	leases, leasesErr := NewLeaseClient(config, client)
	announces, announcesErr := typed.NewForConfigAndClient(config, client)
	atoll, atollErr := typed.NewForConfigAndClient(config, client)
	core, coreErr := corev1client.NewForConfigAndClient(config, client)
	if err := errors.Join(leasesErr, announcesErr, atollErr, coreErr); err != nil {
		return nil, err
	}
	c.Atoll, c.Core, c.leases, c.announces = atoll, core, leases.Leases(c.Namespace()), announces.MemberClusterAnnounces(c.Namespace())

	one := func(client cache.Getter, resource, name string) mirror.Source {
		return mirror.Source{Client: client, Resource: resource, Namespace: c.Namespace(), FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
	}
	notify := func(cache.ObjectName) { changed() }
	c.leaseMirror = mirror.New(one(leases.RESTClient(), "leases", v1alpha1.HeartbeatLease), LeaseOf, notify)
	c.announceMirror = mirror.New(one(announces.RESTClient(), "memberclusterannounces", member), AnnounceOf, notify)
	return c, nil
}

// AnnounceOf returns an announce without the metadata that nobody reads, and that an agent can inflate. Of
// its finalizers, one is kept.
func AnnounceOf(a *v1alpha1.MemberClusterAnnounce) *v1alpha1.MemberClusterAnnounce {
	meta := metav1.ObjectMeta{Finalizers: slices.Clone(a.Finalizers[:min(len(a.Finalizers), 1)])}
	return &v1alpha1.MemberClusterAnnounce{ObjectMeta: meta, Spec: a.Spec, Status: a.Status}
}

// Namespace returns the member's namespace on the host.
func (c *Connection) Namespace() string {
	return v1alpha1.MemberNamespace(c.member)
}

// watch runs until stop is called, which also closes the sockets.
func (c *Connection) watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { c.leaseMirror.Run(ctx) })
	running.Go(func() { c.announceMirror.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
		c.sockets.CloseAll()
	}
}

// awaitListing returns nil once lease and announce can be trusted, and an error as soon as a listing has failed.
func (c *Connection) awaitListing(ctx context.Context) error {
	if err := c.leaseMirror.Await(ctx); err != nil {
		return err
	}
	return c.announceMirror.Await(ctx)
}

func (c *Connection) lease() Lease {
	return c.leaseMirror.Get(c.Namespace(), v1alpha1.HeartbeatLease)
}

// announce returns nil if there is none.
func (c *Connection) announce() *v1alpha1.MemberClusterAnnounce {
	return c.announceMirror.Get(c.Namespace(), c.member)
}

func (c *Connection) renew(ctx context.Context, holder string, at time.Time) error {
	patch, err := json.Marshal(map[string]any{"spec": coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: &metav1.MicroTime{Time: at}}})
	if err != nil {
		return err
	}
	lease, err := c.leases.Patch(ctx, v1alpha1.HeartbeatLease, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager})
	if err != nil {
		return fmt.Errorf("renewing the Lease: %w", err)
	}
	c.leaseMirror.Wrote(lease)
	return nil
}

// writeAnnounce creates by applying, which RBAC can limit to one name, and replaces by patching, which also
// clears the fields that another manager set.
func (c *Connection) writeAnnounce(ctx context.Context, spec v1alpha1.MemberClusterAnnounceSpec) error {
	kind, body := types.JSONPatchType, any([]map[string]any{{"op": "add", "path": "/spec", "value": spec}})
	if c.announce() == nil {
		kind, body = types.ApplyPatchType, v1alpha1.MemberClusterAnnounce{
			TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "MemberClusterAnnounce"},
			ObjectMeta: metav1.ObjectMeta{Name: c.member},
			Spec:       spec,
		}
	}
	patch, err := json.Marshal(body)
	if err != nil {
		return err
	}
	written, err := c.announces.Patch(ctx, c.member, kind, patch, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager})
	if err != nil {
		return fmt.Errorf("announcing the cluster: %w", err)
	}
	c.announceMirror.Wrote(written)
	return nil
}
