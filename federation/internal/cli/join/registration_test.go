package join

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// wantError fails unless err contains text. If text is empty, err must be nil.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want %q", err, text)
	}
}

func clusterWith(name, secret, pin, probed string) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.ClusterSpec{SecretRef: &v1alpha1.SecretReference{Name: secret}, ClusterID: pin},
		Status:     v1alpha1.ClusterStatus{ClusterID: probed},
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

// In each case, the cluster with the ID "A" joins as "eu".
func TestWhatJoinRefuses(t *testing.T) {
	others := func(c *v1alpha1.Cluster) []v1alpha1.Cluster { return []v1alpha1.Cluster{*c} }
	terminating := joined(clusterWith("eu", "eu", "A", ""))
	terminating.DeletionTimestamp = new(metav1.Now())
	for name, c := range map[string]struct {
		registration
		want string
	}{
		"a first join": {
			registration: registration{others: others(clusterWith("us", "us", "B", "B"))},
		},
		"a repeat": {
			registration: registration{cluster: joined(clusterWith("eu", "eu", "A", "A")), secret: secretFor("eu", "A")},
		},
		"a repeat beside a duplicate": {
			registration: registration{
				cluster: joined(clusterWith("eu", "eu", "A", "")),
				secret:  secretFor("eu", "A"),
				others:  others(clusterWith("copy", "eu", "", "A")),
			},
		},
		"a Secret from an interrupted run": {registration: registration{secret: secretFor("eu", "B")}},
		"a duplicate by its pin": {
			registration: registration{others: others(clusterWith("us", "us", "A", ""))},
			want:         "already the member us",
		},
		"a duplicate by its status": {
			registration: registration{others: others(clusterWith("us", "us", "", "A"))},
			want:         "already the member us",
		},
		"a duplicate of a member that has a wrong pin": {
			registration: registration{others: others(clusterWith("us", "us", "B", "A"))},
			want:         "already the member us",
		},
		"a name that is pinned": {
			registration: registration{cluster: joined(clusterWith("eu", "eu", "B", "A"))},
			want:         "taken by another cluster",
		},
		"a name that is in use": {
			registration: registration{cluster: clusterWith("eu", "eu", "", "B")},
			want:         "taken by another cluster",
		},
		"someone else's Cluster": {
			registration: registration{cluster: clusterWith("eu", "eu", "", "A")},
			want:         "Cluster eu that join didn't make",
		},
		"a Cluster that is being deleted": {
			registration: registration{cluster: terminating},
			want:         "being deleted",
		},
		"a Cluster with another Secret": {
			registration: registration{cluster: joined(clusterWith("eu", "mine", "A", ""))},
			want:         "uses the Secret atoll-system/mine",
		},
		"someone else's Secret": {
			registration: registration{secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "eu"}}},
			want:         "Secret atoll-system/eu that join didn't make",
		},
		"a copy of another's Secret": {
			registration: registration{secret: secretFor("us", "A")},
			want:         "that join didn't make",
		},
		"a Secret that another needs": {
			registration: registration{secret: secretFor("eu", "B"), others: others(clusterWith("us", "eu", "", "B"))},
			want:         "the member us uses the Secret",
		},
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
	for want, rs := range map[string][]registration{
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

// If the name changed, join and unjoin would no longer find the ServiceAccounts that exist in members.
func TestAccountNamesAreStable(t *testing.T) {
	if got := (account{"eu-1", "abc"}).name(); got != "atoll-eu-1-ba7816bf" {
		t.Errorf("got %s", got)
	}
}

func TestAModeIsNeverChanged(t *testing.T) {
	with := func(m v1alpha1.ClusterMode) registration {
		return registration{name: "eu", cluster: &v1alpha1.Cluster{Spec: v1alpha1.ClusterSpec{Mode: m}}}
	}
	wantError(t, registration{}.checkMode("pull", "atollctl"), "")
	wantError(t, with("Pull").checkMode("pull", "atollctl"), "")
	wantError(t, with("Push").checkMode("", "atollctl"), "")
	wantError(t, with("Pull").checkMode("", "atollctl"), "give --mode pull, or run atollctl unjoin eu")
	wantError(t, with("Push").checkMode("pull", "atollctl"), "give --mode push")
}
