package cli

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

// Controller is what the Lease says of the controller-manager.
type Controller struct {
	// Settings are those of the leader, or of the last one. Unless Published, they are the defaults.
	*config.Config
	Published bool
	// Leader is the holder of the Lease. It is empty if there is none, or the Lease has expired.
	Leader string
	// LastSeen is when the Lease was last renewed, or zero.
	LastSeen time.Time
}

// Controller reads the Lease. Beside an error it returns the defaults, for commands that can do without.
func (h *Host) Controller(ctx context.Context) (Controller, error) {
	c := Controller{Config: config.Default()}
	c.Namespace = h.env.Namespace
	lease, err := h.Kube.CoordinationV1().Leases(h.env.Namespace).Get(ctx, config.ManagerName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return c, nil
	}
	if err = h.Explain(err); err == nil {
		c.Config, c.Published, err = config.FromLease(lease.Annotations)
		c.Namespace = h.env.Namespace
	}
	if err != nil {
		return c, fmt.Errorf("reading the Lease %s/%s: %w", h.env.Namespace, config.ManagerName, err)
	}
	if renewed := lease.Spec.RenewTime; renewed != nil {
		c.LastSeen = renewed.Time
		if h.Now().Sub(c.LastSeen) <= time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second {
			c.Leader = ptr.Deref(lease.Spec.HolderIdentity, "")
		}
	}
	return c, nil
}

// Policy is what the controller-manager lets a member's Secret ask for.
func (c Controller) Policy() credentials.Policy {
	return credentials.Policy{AllowedExecPlugins: c.AllowedExecPlugins, AllowInsecure: c.AllowInsecureMembers}
}

// Absent reports whether no controller-manager is at work. Of one that runs unelected, nobody can tell.
func (c Controller) Absent() bool {
	return c.Leader == "" && c.LeaderElect
}
