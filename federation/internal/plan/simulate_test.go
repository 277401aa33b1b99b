package plan

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

func TestSimulateCountsAllKindsAgainstOneBudget(t *testing.T) {
	for name, test := range map[string]struct {
		namespaces, workloads int
		want                  v1alpha1.RemovalState
	}{
		"at the limit":                 {namespaces: 5, workloads: 5, want: v1alpha1.RemovalPending},
		"over the limit only together": {namespaces: 6, workloads: 6, want: v1alpha1.RemovalHeld},
	} {
		t.Run(name, func(t *testing.T) {
			host := newRelabelledHost(test.namespaces, test.workloads)
			got := map[v1alpha1.RemovalState]int{}
			for _, outcome := range Simulate(host, nil) {
				if r := outcome.Intents["b"].Removal; r != nil {
					got[r.State]++
				}
			}
			check(t, "removals", map[v1alpha1.RemovalState]int{test.want: test.namespaces + test.workloads}, got)
		})
	}
}

// newRelabelledHost returns a host with the default budget of 10. Its sources are in the members a and b, and b has just
// lost the label that they select.
func newRelabelledHost(namespaces, workloads int) *Host {
	const byLabel = "placement: {clusterSelector: {matchLabels: {env: prod}}}"
	host := &Host{
		Config:     config.Default(),
		ID:         "host",
		Now:        epoch,
		Clusters:   map[string]*v1alpha1.Cluster{},
		Namespaces: map[string]*v1alpha1.FederatedNamespace{"apps": {ObjectMeta: metav1.ObjectMeta{Name: "apps"}}},
		Workloads:  map[string]*v1alpha1.FederatedWorkload{},
	}
	for name, env := range map[string]string{"a": "prod", "b": "test"} {
		host.Clusters[name] = &v1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"env": env}},
			Status: v1alpha1.ClusterStatus{
				ClusterID:  "id-" + name,
				Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: v1alpha1.ReasonHealthy}},
			},
		}
	}
	ledger := v1alpha1.Ledger{Members: []v1alpha1.LedgerEntry{{Name: "a", ClusterID: "id-a"}, {Name: "b", ClusterID: "id-b"}}}
	for i := range namespaces {
		namespace := &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team-", i)}}
		mergeYAML(byLabel+", deselectPolicy: Delete", &namespace.Spec)
		namespace.Status.Ledger = ledger
		host.Namespaces[namespace.Name] = namespace
	}
	for i := range workloads {
		workload := &v1alpha1.FederatedWorkload{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: fmt.Sprint("web-", i)}}
		mergeYAML(byLabel+", deletionPolicy: Delete, "+configMap, &workload.Spec)
		workload.Status.Clusters = []v1alpha1.WorkloadCluster{{Name: "a", ClusterID: "id-a"}, {Name: "b", ClusterID: "id-b"}}
		workload.Status.Ledger = ledger
		host.Workloads["apps/"+workload.Name] = workload
	}
	return host
}
