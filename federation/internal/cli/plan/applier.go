package plan

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/cli/memberclient"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
)

// This file is the package's only use of the lanes' applier.

// step is one write to one object in a member.
type step = delivery.Step

// dryRunner runs the applier against a member, with dry runs in place of its writes.
type dryRunner = delivery.Rehearsal

// newDryRunner watches a member until ctx ends. It watches the kinds of workloads only on request, because a member
// that gets no workloads need not grant access to them.
func newDryRunner(ctx context.Context, client *memberclient.Client, cfg *config.Config, withWorkloads bool) *dryRunner {
	options := delivery.Options{Federation: cfg.FederationName, Kinds: cfg.ManagedNamespaceKinds()}
	if withWorkloads {
		options.WorkloadKinds = cfg.ManagedWorkloadKinds()
	}
	return delivery.NewRehearsal(ctx, client, options)
}

// estimateSteps returns the steps from one bundle to the next, in a member that has exactly the first. That may be nil.
func estimateSteps(before, after *bundle.Bundle) []step {
	return delivery.Estimate(before, after)
}

// countHolders returns how many sources hold an object that is given as JSON, or 0 if it can't be decoded.
func countHolders(object []byte) int {
	live := delivery.Marked{Metadata: &metav1.PartialObjectMetadata{}}
	if json.Unmarshal(object, live.Metadata) != nil {
		return 0
	}
	return len(live.Holders())
}
