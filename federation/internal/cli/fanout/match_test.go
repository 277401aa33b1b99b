package fanout

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestMatchingContexts(t *testing.T) {
	const elsewhere = "https://elsewhere.invalid"
	kubeconfig := clientcmdapi.NewConfig()
	for name, server := range map[string]string{
		"eu": elsewhere, "kind-eu": elsewhere, "k3d-eu": elsewhere, "admin@eu": elsewhere,
		"gke_shop_europe-west1_eu": elsewhere, "arn:aws:eks:eu-west-1:123456789012:cluster/eu": elsewhere,
		"by-address": "https://GATEWAY.invalid:443/eu/", "by-status": "https://direct.invalid:6443",

		"prod-eu": elsewhere, "eu-2": elsewhere, "kind-prod-eu": elsewhere, "eu@prod": elsewhere, "EU": elsewhere,
		"gke_eu_europe-west1_prod": elsewhere, "other-path": "https://gateway.invalid/us",
		"other-port": "https://direct.invalid", "plain": "http://gateway.invalid:443/eu", "no-server": "",
	} {
		kubeconfig.Contexts[name] = &clientcmdapi.Context{Cluster: name}
		kubeconfig.Clusters[name] = &clientcmdapi.Cluster{Server: server}
	}
	kubeconfig.Contexts["no-cluster"] = &clientcmdapi.Context{Cluster: "missing"}

	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "eu"}}
	cluster.Spec.APIEndpoint = "https://gateway.invalid/eu"
	cluster.Status.Address = "https://direct.invalid:6443 as kubernetes through proxy.invalid"
	byName := []string{
		"eu", "admin@eu", "arn:aws:eks:eu-west-1:123456789012:cluster/eu", "gke_shop_europe-west1_eu", "k3d-eu", "kind-eu",
	}
	expect.Equal(t, "Push", append(byName, "by-address", "by-status"), matchingContexts(kubeconfig, memberOf(cluster)))

	cluster.Spec = v1alpha1.ClusterSpec{Mode: v1alpha1.ClusterModePull}
	expect.Equal(t, "Pull, whose agent reports the address", byName, matchingContexts(kubeconfig, memberOf(cluster)))
}

func TestWithInstances(t *testing.T) {
	workload := v1alpha1.FederatedWorkload{Status: v1alpha1.FederatedWorkloadStatus{
		Clusters: []v1alpha1.WorkloadCluster{{Name: "new", ClusterID: "1"}, {Name: "rebuilt", ClusterID: "2"}},
		Evictions: []v1alpha1.Eviction{
			{Cluster: "rebuilt", ClusterID: "old", State: v1alpha1.EvictionPurging},
			{Cluster: "evicted", ClusterID: "3", State: v1alpha1.EvictionReplacing},
			{Cluster: "purged", ClusterID: "4", State: v1alpha1.EvictionPurged},
		},
		PendingMoves: []v1alpha1.PendingMove{{Cluster: "deselected"}},
		Ledger: v1alpha1.Ledger{Members: []v1alpha1.LedgerEntry{
			{Name: "deselected", ClusterID: "5", Removal: &v1alpha1.Removal{}}, {Name: "spare", ClusterID: "6"},
		}},
	}}
	registered := Members{"new": {Name: "new", ClusterID: "1", Addresses: []string{"https://new.invalid"}}, "idle": {Name: "idle"}}
	expect.Equal(t, "members", Members{
		"new":        registered["new"],
		"rebuilt":    {Name: "rebuilt", ClusterID: "2"},
		"evicted":    {Name: "evicted", ClusterID: "3"},
		"deselected": {Name: "deselected", ClusterID: "5"},
	}, WithInstances(registered, workload))
}
