package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/test/localfleet"
)

// memberSpec describes one member of the demo.
type memberSpec struct {
	name, env, region string
	// zones is sorted, as in a Cluster's status. Each has one node.
	zones []string
}

var memberSpecs = []memberSpec{
	{"eu-1", "prod", "eu-west", []string{"eu-west-a", "eu-west-b"}},
	{"us-1", "prod", "us-east", []string{"us-east-a", "us-east-b", "us-east-c"}},
	{"ap-1", "staging", "ap-south", []string{"ap-south-a"}},
}

// pullMember is the member to which the host never connects.
const pullMember = "ap-1"

type member struct {
	memberSpec
	cluster *localfleet.Cluster
}

// split returns the member with that name, and the others.
func (d *demo) split(name string) (named member, others []member) {
	for _, m := range d.members {
		if m.name == name {
			named = m
		} else {
			others = append(others, m)
		}
	}
	return named, others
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
