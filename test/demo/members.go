package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/test/localfleet"
)

// traits is what tells one member from another.
type traits struct {
	name, env, region string
	// zones is sorted, as in a Cluster's status. Each has one node.
	zones []string
}

var fleetPlan = []traits{
	{"eu-1", "prod", "eu-west", []string{"eu-west-a", "eu-west-b"}},
	{"us-1", "prod", "us-east", []string{"us-east-a", "us-east-b", "us-east-c"}},
	{"ap-1", "staging", "ap-south", []string{"ap-south-a"}},
}

// pullMember is the one that the host never dials.
const pullMember = "ap-1"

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

func (m member) joinCommand() string {
	return fmt.Sprintf("atollctl join %s --member-context %[1]s --label env=%s", m.name, m.env)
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
