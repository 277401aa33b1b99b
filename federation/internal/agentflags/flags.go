// Package agentflags defines and checks the agent's flags.
package agentflags

import (
	"slices"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/sharedflags"
)

const (
	// MaxHosts is how many hosts an agent takes.
	MaxHosts = 8
	// MaxMemberName is the limit of a Cluster's name in the schema.
	MaxMemberName = 50
)

// Name returns that of a member's agent: of its Lease, and of the objects that install it.
func Name(member string) string {
	return "atoll-agent-" + member
}

// Options are the flags' values, sorted by the part of the program that takes them.
type Options struct {
	Kubeconfig, Context string
	ClusterName         string
	HostKubeconfigs     []string

	Cluster  cluster.Options
	Delivery delivery.Options

	ElectionNamespace string
	sharedflags.Process
}

// All returns every flag with its default, for the help text and the reference.
func All() *pflag.FlagSet {
	return new(Options).flags()
}

func (o *Options) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("member-agent", pflag.ContinueOnError)
	f.SortFlags = false
	f.StringVar(&o.ClusterName, "cluster-name", "", "The member's name, as it has joined every host. Required.")
	f.StringArrayVar(&o.HostKubeconfigs, "host-kubeconfig", nil, "A host's kubeconfig, which is read again before each heartbeat. Required; repeat it for standby hosts, in order of preference.")
	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "The member's own kubeconfig. Unset: in-cluster, else KUBECONFIG, else ~/.kube/config.")
	f.StringVar(&o.Context, "context", "", "The member's context in that kubeconfig. Unset: the current one.")
	sharedflags.AddMembers(f, &o.Cluster, &o.Delivery)
	f.StringVar(&o.ElectionNamespace, "leader-elect-resource-namespace", metav1.NamespaceSystem, "The member's namespace for the replicas' Lease, atoll-agent-<cluster-name>.")
	sharedflags.AddProcess(f, &o.Process, "127.0.0.1:10254")
	return f
}

// Parse reads and checks the arguments after the program's name.
func Parse(args []string) (*Options, error) {
	o := &Options{}
	if err := sharedflags.Parse(o.flags(), args); err != nil {
		return nil, err
	}
	if o.Help || o.Version {
		return o, nil
	}
	return o, o.check()
}

func (o *Options) check() error {
	var f sharedflags.Faults
	if f.Require(o.ClusterName != "", "--cluster-name is required: give the name under which this cluster has joined"); o.ClusterName != "" {
		f.RequireValid("cluster-name", o.ClusterName, validation.IsDNS1123Label(o.ClusterName))
		f.Require(len(o.ClusterName) <= MaxMemberName, "--cluster-name may have %d characters", MaxMemberName)
	}
	f.Require(len(o.HostKubeconfigs) > 0, "--host-kubeconfig is required: atollctl join --mode pull --write-host-kubeconfig writes one")
	f.Require(len(o.HostKubeconfigs) <= MaxHosts, "--host-kubeconfig is given %d times, and may be %d times", len(o.HostKubeconfigs), MaxHosts)
	for i, path := range o.HostKubeconfigs {
		f.Require(path != "", "--host-kubeconfig is empty")
		f.Require(slices.Index(o.HostKubeconfigs, path) == i, "--host-kubeconfig=%q is given twice", path)
	}
	f.RequireValid("leader-elect-resource-namespace", o.ElectionNamespace, validation.IsDNS1123Label(o.ElectionNamespace))
	f.CheckMembers(o.Cluster, o.Delivery)
	f.CheckProcess(o.Process)
	return f.Err()
}
