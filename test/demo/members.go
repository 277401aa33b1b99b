package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/internal/localfleet"
)

const (
	systemNamespace = "atoll-system"

	driftingMember = "eu-1"
	hangingMember  = "us-1"
)

// traits is what tells one member from another.
type traits struct {
	name   string
	labels map[string]string
	region string
	// zones is sorted, as in a Cluster's status. Each has one node.
	zones []string
}

var fleetPlan = []traits{
	{"eu-1", map[string]string{"env": "prod"}, "eu-west", []string{"eu-west-a", "eu-west-b"}},
	{"us-1", map[string]string{"env": "prod"}, "us-east", []string{"us-east-a", "us-east-b", "us-east-c"}},
	{"ap-1", map[string]string{"env": "staging"}, "ap-south", []string{"ap-south-a"}},
}

type member struct {
	traits
	cluster *localfleet.Cluster
}

// pick returns the member of that name, and the others.
func (d *demo) pick(name string) (picked member, others []member) {
	for _, m := range d.members {
		if m.name == name {
			picked = m
		} else {
			others = append(others, m)
		}
	}
	return picked, others
}

func (m member) addNodes(ctx context.Context) error {
	for _, zone := range m.zones {
		labels := map[string]string{corev1.LabelTopologyRegion: m.region, corev1.LabelTopologyZone: zone}
		if err := m.cluster.AddNode(ctx, "node-"+zone, labels); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) register(ctx context.Context, m member) error {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: m.name},
		Data:       map[string][]byte{"token": []byte(m.cluster.Token(localfleet.AtollUser)), "ca.crt": m.cluster.CA},
	}
	if _, err := d.fleet.Host.Client.CoreV1().Secrets(systemNamespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating the Secret %s: %w", m.name, err)
	}
	cluster := &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: m.labels},
		Spec:       v1alpha1.ClusterSpec{APIEndpoint: m.cluster.Endpoint, SecretRef: &v1alpha1.SecretReference{Name: secret.Name}},
	}
	if _, err := d.host.FederationV1alpha1().Clusters().Create(ctx, cluster, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating the Cluster %s: %w", m.name, err)
	}
	return nil
}
