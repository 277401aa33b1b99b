package fanout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
)

// Member is what the host says about a member.
type Member struct {
	Name string
	// ClusterID is empty if the member has never responded.
	ClusterID string
	// Addresses and Labels are known only to a user who may list Clusters.
	Addresses []string
	Labels    map[string]string
}

// Members maps names to members.
type Members map[string]Member

// List returns the members that have a Cluster. It returns nil if the user may not list Clusters.
func List(ctx context.Context, host *cli.Host) (Members, error) {
	clusters, err := host.Atoll.Clusters().List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	members := Members{}
	for i := range clusters.Items {
		members[clusters.Items[i].Name] = memberOf(&clusters.Items[i])
	}
	return members, nil
}

// Registered is List, but fails if a flag names a member that doesn't exist, or needs labels that the user can't read.
func (c *Connector) Registered(ctx context.Context, host *cli.Host) (Members, error) {
	members, err := List(ctx, host)
	switch {
	case err != nil:
		return nil, fmt.Errorf("listing the members: %w", host.Explain(err))
	case members == nil && !c.filter.Selector.Empty():
		return nil, errors.New("--member-selector needs permission to list the members: name them with --member")
	case members == nil:
		return nil, nil
	}
	for _, name := range slices.Concat(c.filter.Names, slices.Sorted(maps.Keys(c.named))) {
		if _, exists := members[name]; !exists {
			return nil, ref.Member.Named(name).NotFound(slices.Sorted(maps.Keys(members)))
		}
	}
	return members, nil
}

func memberOf(cluster *v1alpha1.Cluster) Member {
	member := Member{Name: cluster.Name, ClusterID: cli.MemberID(cluster), Labels: cluster.Labels}
	// A Pull member's address comes from its agent, which must not choose the contexts that get a request.
	if cluster.Spec.Mode != v1alpha1.ClusterModePull {
		server, _, _ := strings.Cut(cluster.Status.Address, " ")
		member.Addresses = []string{cluster.Spec.APIEndpoint, server}
	}
	return member
}

// WithInstances returns the members that have an instance of one of the workloads, including the old instance of a move.
// It describes a member as registered does, and otherwise as the workload's status does.
func WithInstances(registered Members, workloads ...v1alpha1.FederatedWorkload) Members {
	members := Members{}
	add := func(name, clusterID string) {
		member, isRegistered := registered[name]
		if !isRegistered {
			member = Member{Name: name, ClusterID: cmp.Or(members[name].ClusterID, clusterID)}
		}
		members[name] = member
	}
	// Current instances come first, because an old one can have the ID of a cluster that was rebuilt since.
	for _, workload := range workloads {
		for _, instance := range workload.Status.Clusters {
			add(instance.Name, instance.ClusterID)
		}
	}
	for _, workload := range workloads {
		for _, eviction := range workload.Status.Evictions {
			if eviction.State != v1alpha1.EvictionPurged {
				add(eviction.Cluster, eviction.ClusterID)
			}
		}
		for _, entry := range workload.Status.Ledger.Members {
			if entry.Removal != nil {
				add(entry.Name, entry.ClusterID)
			}
		}
		for _, move := range workload.Status.PendingMoves {
			add(move.Cluster, "")
		}
	}
	return members
}

// Select returns the members that the flags select, sorted by name.
func (c *Connector) Select(members Members) (selected []Member) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if c.filter.Matches(name, members[name].Labels) {
			selected = append(selected, members[name])
		}
	}
	return selected
}

// Missing returns the names given with --member that are not among some members.
func (c *Connector) Missing(members Members) []string {
	return slices.DeleteFunc(slices.Clone(c.filter.Names), func(name string) bool {
		_, exists := members[name]
		return exists
	})
}

// StatusPartial is the exit status of a command that could read some members, but not all.
const StatusPartial = 3

// Outcome returns the error with which a command ends, after it has reported each member that failed.
func Outcome(failed, asked int) error {
	switch failed {
	case 0:
		return nil
	case asked:
		return errors.New("no member could be read in full")
	}
	err := fmt.Errorf("the output is incomplete: %d of %d members could not be read in full", failed, asked)
	return &cli.Exit{Status: StatusPartial, Err: err}
}
