package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/join/hostfile"
)

// pulling is one run of join --mode pull.
type pulling struct {
	*joining
	agent agent
	kept  kept
	route *clientcmdapi.Cluster
	// setup stays empty with --write-host-kubeconfig.
	setup setup
}

func (p *pulling) run(ctx context.Context) error {
	p.agent = agent{p.name}
	if err := p.read(ctx, !p.printRBAC); err != nil {
		return err
	}
	if p.printRBAC {
		rules, err := p.rules(ctx)
		if err != nil {
			return err
		}
		return p.print(append([]object{p.agent.namespace()}, p.agent.access(rules)...))
	}
	cluster, err := p.prepare(ctx)
	if err != nil {
		return err
	}

	if err := p.storeCluster(ctx, cluster); err != nil {
		return err
	}
	kubeconfig, err := p.credential(ctx)
	if err == nil {
		err = p.handOver(ctx, kubeconfig)
	}
	if err != nil {
		return errors.Join(err, fmt.Errorf("%s is registered on the host: join again to finish, or undo it with %s", p.name, p.unjoinCommand()))
	}
	if cluster.Spec.ClusterID == "" {
		advice := "To pin it, join again with --cluster-id"
		if !p.records.madeCluster() {
			advice = "spec.clusterID pins it"
		}
		p.env.Note("%s is not pinned, so any cluster with this credential can be it. %s.", p.name, advice)
	}
	if !p.wait {
		return nil
	}
	return p.awaitReady(ctx)
}

func (p *pulling) unjoinCommand() string {
	command := p.env.Program + " unjoin " + p.name
	if p.given() {
		command = fmt.Sprintf("%s %s", command, p.memberFlags)
	}
	return command
}

func (p *pulling) fileOwner() hostfile.Owner {
	return hostfile.Owner{Agent: p.agent.name(), HostID: p.account.hostID}
}

// prepare refuses what must be refused before the first write, and returns the Cluster as it is to be.
func (p *pulling) prepare(ctx context.Context) (cluster *v1alpha1.Cluster, err error) {
	if err := p.identify(); err != nil {
		return nil, err
	}
	if p.kept, err = p.pull.over(p.records.cluster); err != nil {
		return nil, err
	}
	if p.pull.file != "" {
		if err := p.fileOwner().Check(p.pull.file); err != nil {
			return nil, fmt.Errorf("--%s: %w", flagFile, err)
		}
	}
	if p.route, err = p.findRoute(ctx); err != nil {
		return nil, err
	}
	if err := p.awaitController(ctx); err != nil {
		return nil, err
	}
	if p.pull.file == "" {
		if p.setup, err = p.planSetup(ctx); err != nil {
			return nil, err
		}
	}
	return p.cluster()
}

func (p *pulling) identify() error {
	if given := p.pull.clusterID; given != "" && p.member != nil && given != p.id {
		return fmt.Errorf("--cluster-id is %s, but %s leads to the cluster %s: correct one of them", given, p.memberFlags, p.id)
	}
	if live := p.records.cluster; live != nil && live.DeletionTimestamp != nil {
		return p.records.errGoing()
	}
	if p.id = cmp.Or(p.id, p.pull.clusterID); p.id == "" {
		return nil
	}
	return p.records.checkIdentity(p.id, p.env.Program)
}

// awaitController waits for the one that makes a new member's account, and tells the federation's name.
func (p *pulling) awaitController(ctx context.Context) error {
	return p.env.Await(ctx, "a controller-manager, which makes a Pull member's account", p.timeout, func() error {
		if p.controller.Published && (p.records.cluster != nil || !p.controller.Absent()) {
			return nil
		}
		var err error
		if p.controller, err = p.host.Controller(ctx); err != nil {
			return cli.Hopeless(err)
		}
		if !p.controller.Published || p.controller.Absent() {
			return p.noLeader(p.controller)
		}
		return nil
	})
}

// cluster has what the live Cluster has, unless the flags say otherwise. One that was written by hand gets
// its agent too, since only join makes a token, but it is never changed.
func (p *pulling) cluster() (*v1alpha1.Cluster, error) {
	live := p.records.cluster
	want := &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: p.name, Annotations: map[string]string{markJoinedTo: p.account.hostID}},
		Spec:       v1alpha1.ClusterSpec{Mode: v1alpha1.ClusterModePull},
	}
	if live != nil {
		want = live.DeepCopy()
	}
	want.Labels = labels.Merge(want.Labels, p.labels)
	if p.pull.leaseDuration != 0 {
		want.Spec.LeaseDurationSeconds = new(int32(p.pull.leaseDuration / time.Second))
	}
	if live == nil || p.records.madeCluster() {
		want.Spec.ClusterID = cmp.Or(p.id, want.Spec.ClusterID)
		if want.Annotations[annotationKept] = p.kept.String(); p.kept.String() == "" {
			delete(want.Annotations, annotationKept)
		}
		return want, nil
	}
	if want.Spec.ClusterID = cmp.Or(p.pull.clusterID, want.Spec.ClusterID); differs(live, want) {
		return nil, fmt.Errorf("the host has a Cluster %s that join didn't make, and so doesn't change: set its labels, clusterID and leaseDurationSeconds there, and leave out --label, --cluster-id and --lease-duration", p.name)
	}
	if p.kept.String() != live.Annotations[annotationKept] {
		p.env.Note("join didn't make the Cluster %s, so it keeps no flags there: give them again in a repeat.", p.name)
	}
	return want, nil
}

func (p *pulling) handOver(ctx context.Context, kubeconfig []byte) error {
	switch {
	case p.format.IsSet():
		return p.printSetup(kubeconfig)
	case p.pull.file == "":
		return p.install(ctx, kubeconfig)
	}
	change, err := p.fileOwner().Save(p.pull.file, kubeconfig)
	if err != nil {
		return fmt.Errorf("saving the credential: %w", err)
	}
	p.say("file: %s %s", p.pull.file, change)
	if change == cli.Created {
		p.say("Run the agent with: member-agent --cluster-name %s --host-kubeconfig %s --kubeconfig MEMBER", p.name, p.pull.file)
	}
	return nil
}

func (p *pulling) print(objects []object) error {
	items := make([]any, len(objects))
	for i, o := range objects {
		items[i] = o
	}
	return p.format.PrintObjects(p.env.Out, items...)
}
