package namespace

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// Everything in this file is pure.

// overview is how a source stands in the whole fleet.
type overview struct {
	synced.Overview
	// variants says which overrides hold, by member.
	variants map[string]baseline.Variant
	// passedOver counts the members that are not placed, by why.
	passedOver map[placement.Verdict]int
	// references names the versions of the profiles and the copies.
	references string
	// awaited counts the lanes whose answers are still to be expected.
	awaited int
}

func (o overview) digest() string {
	hash := sha256.New()
	line := []byte(o.references)
	hash.Write(line)
	for i := range o.Placed {
		s := &o.Placed[i]
		line = line[:0]
		for _, part := range [...]string{s.Member, " ", s.ClusterID, string(o.variants[s.Member]), "\n"} {
			line = append(line, part...)
		}
		hash.Write(line)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

var removed = map[v1alpha1.DeletionPolicy]string{
	v1alpha1.DeletionPolicyDeleteContents: "what Atoll put in the namespace",
	v1alpha1.DeletionPolicyDelete:         "the namespace (or, unless Atoll created it, what Atoll put in it)",
}

// status keeps conditions that others set.
func (o overview) status(source *v1alpha1.FederatedNamespace, now time.Time) v1alpha1.FederatedNamespaceStatus {
	if len(o.Placed) == 0 {
		o.WhyNone = o.whyNone()
	}
	r := o.Report(synced.Subject{ObjectMeta: &source.ObjectMeta, Kubectl: "fedns " + source.Name, Atollctl: source.Name, Removed: removed, DeselectField: "deselectPolicy"})
	status := v1alpha1.FederatedNamespaceStatus{
		ObservedGeneration: source.Generation, Placed: r.Placed, Synced: r.Synced, Problems: r.Problems, Ledger: o.Ledger,
		Conditions: synced.WithCondition(source.Status.Conditions, v1alpha1.ConditionSynced, r.Reason, r.Message, source.Generation, now),
	}
	if o.Fault == nil {
		status.PlacementDigest = o.digest()
	}
	return status
}

func (o overview) whyNone() string {
	if len(o.passedOver) == 0 {
		return "no member is registered"
	}
	why := "the placement selects no member: " + placement.Tally(o.passedOver)
	if len(o.Ledger.Members) > 0 {
		why += "; nothing is removed until it selects one"
	}
	return why
}
