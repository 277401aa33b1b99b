package join

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// wantError fails unless err mentions some words, or is nil if there are none.
func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want %q", err, words)
	}
}

func clusterWith(name, secret, pin, seen string) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.ClusterSpec{SecretRef: &v1alpha1.SecretReference{Name: secret}, ClusterID: pin},
		Status:     v1alpha1.ClusterStatus{ClusterID: seen},
	}
}

func joined(cluster *v1alpha1.Cluster) *v1alpha1.Cluster {
	cluster.Annotations = map[string]string{"atoll.dev/joined-to": "old-host"}
	return cluster
}

func secretFor(member, id string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Name:        "eu",
		Labels:      map[string]string{"atoll.dev/joined-as": member, "atoll.dev/joined-to": "old-host"},
		Annotations: map[string]string{"atoll.dev/cluster-id": id},
	}}
}

// In each case, the cluster with the ID "A" is to join as "eu".
func TestWhatJoinRefuses(t *testing.T) {
	others := func(c *v1alpha1.Cluster) []v1alpha1.Cluster { return []v1alpha1.Cluster{*c} }
	going := joined(clusterWith("eu", "eu", "A", ""))
	going.DeletionTimestamp = new(metav1.Now())
	for name, c := range map[string]struct {
		records
		want string
	}{
		"a first join":                   {records{others: others(clusterWith("us", "us", "B", "B"))}, ""},
		"a repeat":                       {records{cluster: joined(clusterWith("eu", "eu", "A", "A")), secret: secretFor("eu", "A")}, ""},
		"a repeat beside a duplicate":    {records{cluster: joined(clusterWith("eu", "eu", "A", "")), secret: secretFor("eu", "A"), others: others(clusterWith("copy", "eu", "", "A"))}, ""},
		"a Secret from a broken-off run": {records{secret: secretFor("eu", "B")}, ""},
		"a duplicate by its pin":         {records{others: others(clusterWith("us", "us", "A", ""))}, "already the member us"},
		"a duplicate by its status":      {records{others: others(clusterWith("us", "us", "", "A"))}, "already the member us"},
		"a name that is pinned":          {records{cluster: joined(clusterWith("eu", "eu", "B", "A"))}, "taken by another cluster"},
		"a name that is in use":          {records{cluster: clusterWith("eu", "eu", "", "B")}, "taken by another cluster"},
		"a hand-made Cluster":            {records{cluster: clusterWith("eu", "eu", "", "A")}, "Cluster eu that join didn't make"},
		"a Cluster that is going":        {records{cluster: going}, "being deleted"},
		"a Cluster with another Secret":  {records{cluster: joined(clusterWith("eu", "mine", "A", ""))}, "uses the Secret atoll-system/mine"},
		"a hand-made Secret":             {records{secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "eu"}}}, "Secret atoll-system/eu that join didn't make"},
		"a copy of another's Secret":     {records{secret: secretFor("us", "A")}, "that join didn't make"},
		"a Secret that another needs":    {records{secret: secretFor("eu", "B"), others: others(clusterWith("us", "eu", "", "B"))}, "the member us uses the Secret"},
	} {
		t.Run(name, func(t *testing.T) {
			c.name, c.namespace = "eu", "atoll-system"
			err := c.checkIdentity("A", "atollctl")
			if err == nil {
				err = c.checkOwnership("A", "atollctl")
			}
			wantError(t, err, c.want)
		})
	}
}

func TestARestoredHostKeepsItsAccounts(t *testing.T) {
	for want, rs := range map[string][]records{
		"old-host": {{secret: secretFor("eu", "A")}, {cluster: joined(clusterWith("eu", "eu", "A", ""))}},
		"new-host": {{}, {secret: secretFor("us", "A"), cluster: clusterWith("eu", "eu", "A", "")}},
	} {
		for _, r := range rs {
			r.name, r.hostID = "eu", "new-host"
			if got := r.account(); got != (account{"eu", want}) {
				t.Errorf("got the account %v, want that of %s", got, want)
			}
		}
	}
}

// A release that named accounts otherwise would lose those of the releases before it.
func TestAccountNamesAreStable(t *testing.T) {
	if got := (account{"eu-1", "abc"}).name(); got != "atoll-eu-1-ba7816bf" {
		t.Errorf("got %s", got)
	}
}

func TestOutlivedOwner(t *testing.T) {
	owned := func(name string, uid types.UID) *metav1.ObjectMeta {
		return &metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "ClusterRole", Name: name, UID: uid}}}
	}
	for live, want := range map[*metav1.ObjectMeta]bool{owned("role", "old"): true, owned("role", "new"): false, owned("theirs", "old"): false, {}: false} {
		if got := outlivedOwner(live, owned("role", "new")); got != want {
			t.Errorf("%v: got %t", live.OwnerReferences, got)
		}
	}
}

func TestAModeIsNeverChanged(t *testing.T) {
	with := func(m v1alpha1.ClusterMode) records {
		return records{name: "eu", cluster: &v1alpha1.Cluster{Spec: v1alpha1.ClusterSpec{Mode: m}}}
	}
	wantError(t, records{}.checkMode("pull", "atollctl"), "")
	wantError(t, with("Pull").checkMode("pull", "atollctl"), "")
	wantError(t, with("Push").checkMode("", "atollctl"), "")
	wantError(t, with("Pull").checkMode("", "atollctl"), "give --mode pull, or run atollctl unjoin eu")
	wantError(t, with("Push").checkMode("pull", "atollctl"), "give --mode push")
}
