package namespace

import (
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
)

// The ledger changes without a new generation, so the basis doesn't show that a bundle goes too far.
func TestConfirmationCoversOnlyWhatIsReleased(t *testing.T) {
	host := controller.Host{ID: "host", Clock: clock.RealClock{}}
	c := &Controller{host: host, dispatcher: delivery.NewDispatcher(delivery.Options{}, host.Clock, prometheus.NewRegistry())}
	for _, name := range []string{"eu", "us"} {
		c.dispatcher.MemberChanged(cluster.Member{Name: name, ID: name})
	}
	us := c.dispatcher.Targets()[1]

	released := v1alpha1.Removal{Cause: v1alpha1.RemovalCauseDeselected, Policy: v1alpha1.DeletionPolicyDelete, State: v1alpha1.RemovalReleased}
	source := newSource(spec{DeselectPolicy: v1alpha1.DeletionPolicyDelete, Placement: &v1alpha1.Placement{ClusterNames: []string{"eu"}}})
	source.Status.Ledger.Members = []v1alpha1.LedgerEntry{{Name: us.Name, ClusterID: us.ID, Removal: &released}}

	if err := c.confirmRemoval(t.Context(), c.newRemoval(source, &released, us), source, us); err != nil {
		t.Errorf("the removal that is released: %v", err)
	}
	withClaims := released
	withClaims.State = v1alpha1.RemovalReleasedWithClaims
	if err := c.confirmRemoval(t.Context(), c.newRemoval(source, &withClaims, us), source, us); !errors.Is(err, lifecycle.ErrOutdated) {
		t.Errorf("a removal that would take claims too: got %v, want %v", err, lifecycle.ErrOutdated)
	}
}
