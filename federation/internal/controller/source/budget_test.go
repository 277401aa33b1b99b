package source

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

// A removal whose delay ended while the controller-manager was down is released in its first sync, unless the budget is
// exceeded. So the budget must already count the workloads then.
func TestBudgetCountsWorkloadsBeforeAnythingIsReleased(t *testing.T) {
	members := []model.Member{{Name: "a", ClusterID: "id-a"}}
	var workloads []runtime.Object
	for i := range config.Default().MaxPendingDeletions {
		workload := &v1alpha1.FederatedWorkload{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: fmt.Sprint("web-", i)}}
		workload.Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete
		workload.Status.Ledger.Members = []v1alpha1.LedgerEntry{{Name: "a", ClusterID: "id-a"}}
		workloads = append(workloads, workload)
	}
	env := newTestEnv(t, workloads...)
	var mayList atomic.Bool
	env.client.PrependReactor("list", "federatedworkloads", func(clienttesting.Action) (bool, runtime.Object, error) {
		return !mayList.Load(), nil, errors.New("the host is busy")
	})

	synced := env.start()
	env.await(synced, "FederatedNamespaces", "NamespaceProfiles")
	if synced["FederatedWorkloads"] == nil {
		t.Fatal("Start doesn't return the workloads' cache, so Run would not wait for it")
	}
	select {
	case <-synced["FederatedWorkloads"]:
		t.Fatal("the workloads' cache counts as synced before they are listed")
	default:
	}

	mayList.Store(true)
	env.await(synced, "FederatedWorkloads")
	expect.Equal(t, "exceeded by a namespace", true, env.controller.budgetExceeded(model.NamespaceRef("team"), members))
	expect.Equal(t, "exceeded by the workloads alone", false,
		env.controller.budgetExceeded(model.WorkloadRef("team", "web-0"), members))
}
