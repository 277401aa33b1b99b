package harness

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// Member is what the host must know of a Push member.
type Member struct {
	Name, Endpoint, Token string
	// CA is the PEM certificate of the endpoint's authority.
	CA     []byte
	Labels map[string]string
}

// RealMembers returns the harness's own members, with the user whose requests their audit logs record.
func (r *Harness) RealMembers() []Member {
	var members []Member
	for _, c := range r.Members {
		members = append(members, Member{Name: c.Name, Endpoint: c.Endpoint, Token: c.Token(localfleet.AtollUser), CA: c.CA})
	}
	return members
}

// Join gives each member a Secret and a Cluster, and returns once the controller-manager has found all Ready.
func (r *Harness) Join(ctx context.Context, members ...Member) error {
	if err := Each(ctx, Concurrency, members, r.register); err != nil {
		return err
	}
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	_, err := r.Clusters.Expect("Ready", names, IsReady).Wait(ctx)
	return err
}

func (r *Harness) register(ctx context.Context, m Member) error {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name}, Data: map[string][]byte{"token": []byte(m.Token), "ca.crt": m.CA},
	}
	if _, err := r.Host.Client.CoreV1().Secrets(Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating the Secret of member %s: %w", m.Name, err)
	}
	cluster := &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: m.Labels},
		Spec:       v1alpha1.ClusterSpec{APIEndpoint: m.Endpoint, SecretRef: &v1alpha1.SecretReference{Name: m.Name}},
	}
	if _, err := r.Atoll.FederationV1alpha1().Clusters().Create(ctx, cluster, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating Cluster %s: %w", m.Name, err)
	}
	return nil
}

// IsReady reports whether a member's Ready is True.
func IsReady(c *v1alpha1.Cluster) bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionReady)
}
