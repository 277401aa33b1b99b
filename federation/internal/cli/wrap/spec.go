package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// The values of --failover.
const (
	onApplication = "application"
	onCluster     = "cluster"
)

var (
	spreads      = cli.Choices[v1alpha1.SpreadBy]{v1alpha1.SpreadByRegion}
	replicaModes = cli.Choices[v1alpha1.ReplicaMode]{
		v1alpha1.ReplicaModeDuplicated, v1alpha1.ReplicaModeDivided, v1alpha1.ReplicaModeUnmanaged,
	}
	failures   = cli.Choices[string]{onApplication, onCluster}
	purgeModes = cli.Choices[v1alpha1.PurgeMode]{
		v1alpha1.PurgeGracefully, v1alpha1.PurgeImmediately, v1alpha1.PurgeNever,
	}
	policies = cli.Choices[v1alpha1.DeletionPolicy]{v1alpha1.DeletionPolicyDelete, v1alpha1.DeletionPolicyRetain}
)

// specFlags holds the flags for all fields of the spec except manifests and copies.
type specFlags struct {
	placement                                        cli.PlacementFlags
	strategy                                         cli.StrategyFlag
	clusterCount                                     int32
	spreadBy, replicaMode, purgeMode, deletionPolicy string
	weights, failures                                []string
	toleration                                       time.Duration
	allMembers, propagate, adopt, variables          bool
}

func (s *specFlags) addTo(cmd *cobra.Command, env *cli.Env) {
	s.placement.AddTo(cmd, env)
	s.strategy.AddTo(cmd, env)
	f := cmd.Flags()
	f.BoolVar(&s.allMembers, "all-members", false,
		"Select every member. Use it for a workload or add-on that had a placement, because a placement can't be removed.")
	f.Int32Var(&s.clusterCount, "cluster-count", 0,
		"The number of selected members that run the workload. Defaults to all of them.")
	f.StringVar(&s.spreadBy, "spread-by", "",
		"Set to Region to spread the instances over as many regions as possible. Requires --cluster-count.")
	f.StringVar(&s.replicaMode, "replica-mode", "",
		"Duplicated (each member runs all replicas; the default), Divided (the members share the replicas) "+
			"or Unmanaged (the member sets the replicas).")
	f.StringSliceVar(&s.weights, "weight", nil,
		"A member's share of the replicas in the mode Divided, as MEMBER=N. Other members have 1. Can be repeated.")
	f.StringSliceVar(&s.failures, "failover", nil,
		"The failures that move an instance to another member: application, cluster, or both.")
	f.DurationVar(&s.toleration, "toleration", 0,
		"How long a failure must last before the instance is moved. Defaults to 5m.")
	f.StringVar(&s.purgeMode, "purge-mode", "",
		"When to delete an evicted instance: Gracefully (after the new one is healthy; the default), "+
			"Immediately or Never.")
	f.BoolVar(&s.propagate, "propagate-dependencies", false,
		"Also copy the ConfigMaps and Secrets that the pods refer to, if they are labelled on the host.")
	f.BoolVar(&s.adopt, "adopt", false,
		"Take ownership of objects that already exist in a member. A workload's FederatedNamespace must also use Adopt.")
	f.BoolVar(&s.variables, "variables", false,
		"Have Atoll replace variables in the manifests, such as ${cluster.name} and ${cluster.labels.KEY}, for each member.")
	f.StringVar(&s.deletionPolicy, "deletion-policy", "",
		"What happens to an instance when the workload or add-on is deleted or its member is deselected: "+
			"Delete (the default for a workload) or Retain (the default for an add-on).")
	spreads.Complete(cmd, "spread-by")
	replicaModes.Complete(cmd, "replica-mode")
	failures.Complete(cmd, "failover")
	purgeModes.Complete(cmd, "purge-mode")
	policies.Complete(cmd, "deletion-policy")
	cli.CompleteNothing(cmd, "cluster-count", "weight", "toleration")
}

// spec returns a spec with only the fields that the flags set. The API server adds the defaults.
func (s *specFlags) spec(flags *pflag.FlagSet) (spec v1alpha1.FederatedWorkloadSpec, err error) {
	spec.PropagateDependencies = s.propagate
	spec.Variables = s.variables
	spec.RolloutStrategy = string(s.strategy)
	if s.adopt {
		spec.ConflictPolicy = v1alpha1.ConflictPolicyAdopt
	}
	var errs [4]error
	spec.Placement, errs[0] = s.parsePlacement(flags)
	spec.Scheduling, errs[1] = s.scheduling(flags)
	spec.Failover, errs[2] = s.failover(flags)
	spec.DeletionPolicy, errs[3] = policies.Parse("deletion-policy", s.deletionPolicy)
	_, placementErrs := placement.Compile(spec.Placement, field.NewPath("placement"))
	return spec, cmp.Or(cmp.Or(errs[:]...), error(placementErrs.ToAggregate()))
}

// parsePlacement returns nil if no flag selects members. The host then refuses to update a workload that has a
// placement, so a forgotten flag can't send it to every member.
func (s *specFlags) parsePlacement(flags *pflag.FlagSet) (*v1alpha1.Placement, error) {
	selected, err := s.placement.Parse(flags)
	if err != nil || !s.allMembers {
		return selected, err
	}
	if selected != nil {
		return nil, errors.New("--all-members can't be combined with --member, --member-selector or --region")
	}
	return &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{}}, nil
}

func (s *specFlags) scheduling(flags *pflag.FlagSet) (scheduling v1alpha1.Scheduling, err error) {
	var errs [3]error
	scheduling.SpreadBy, errs[0] = spreads.Parse("spread-by", s.spreadBy)
	scheduling.ReplicaMode, errs[1] = replicaModes.Parse("replica-mode", s.replicaMode)
	scheduling.Weights, errs[2] = parseWeights(s.weights)
	if flags.Changed("cluster-count") {
		scheduling.ClusterCount = &s.clusterCount
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return scheduling, err
	}
	switch {
	case scheduling.ClusterCount != nil && (s.clusterCount < 1 || s.clusterCount > maxClusterCount):
		err = fmt.Errorf("--cluster-count must be from 1 to %d", maxClusterCount)
	case scheduling.SpreadBy != "" && scheduling.ClusterCount == nil:
		err = errors.New("--spread-by needs --cluster-count")
	case scheduling.Weights != nil && scheduling.ReplicaMode != v1alpha1.ReplicaModeDivided:
		err = errors.New("--weight needs --replica-mode Divided")
	}
	return scheduling, err
}

func parseWeights(pairs []string) (weights []v1alpha1.Weight, err error) {
	byMember, err := cli.ParsePairs("weight", pairs)
	if err != nil {
		return nil, err
	}
	if len(byMember) > maxWeights {
		return nil, fmt.Errorf("--weight may name %d members; "+
			"for more, edit spec.scheduling.weights, which also takes selectors", maxWeights)
	}
	for _, member := range slices.Sorted(maps.Keys(byMember)) {
		weight, err := strconv.ParseInt(byMember[member], 10, 32)
		if err != nil || member == "" || weight < 1 || weight > maxWeight {
			return nil, fmt.Errorf("--weight %s=%s: give MEMBER=N, with N from 1 to %d",
				member, byMember[member], maxWeight)
		}
		weights = append(weights, v1alpha1.Weight{
			Placement: v1alpha1.Placement{ClusterNames: []string{member}},
			Weight:    int32(weight),
		})
	}
	return weights, nil
}

func (s *specFlags) failover(flags *pflag.FlagSet) (*v1alpha1.Failover, error) {
	mode, err := purgeModes.Parse("purge-mode", s.purgeMode)
	if err := cmp.Or(err, cli.TrimNames(flags, "failover", s.failures)); err != nil {
		return nil, err
	}
	toleration, err := s.tolerationSeconds(flags)
	if err != nil {
		return nil, err
	}
	if s.failures == nil && mode == "" {
		return nil, nil
	}
	failover := &v1alpha1.Failover{PurgeMode: mode}
	for _, value := range s.failures {
		switch failure, err := failures.Parse("failover", value); failure {
		case onApplication:
			failover.Application = &v1alpha1.ApplicationFailover{TolerationSeconds: toleration}
		case onCluster:
			failover.Cluster = &v1alpha1.ClusterFailover{TolerationSeconds: toleration}
		default:
			return nil, err
		}
	}
	return failover, nil
}

// tolerationSeconds returns the value of --toleration, or nil if the flag is not given.
func (s *specFlags) tolerationSeconds(flags *pflag.FlagSet) (*int32, error) {
	if !flags.Changed("toleration") {
		return nil, nil
	}
	if s.failures == nil {
		return nil, errors.New("--toleration needs --failover")
	}
	seconds := s.toleration / time.Second
	if s.toleration < 0 || s.toleration%time.Second != 0 || seconds > math.MaxInt32 {
		return nil, fmt.Errorf("--toleration %s: give whole seconds, as in 90s or 5m", s.toleration)
	}
	return new(int32(seconds)), nil
}
