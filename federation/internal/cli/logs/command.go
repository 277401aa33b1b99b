// Package logs implements atollctl logs, which prints the logs of a workload's pods in all members.
//
// Lines are printed whole, and those of one container are in order. There is no order between containers. No member waits
// for another. A followed log is resumed after its last line, but lines that a node has removed in the meantime are lost.
package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/util/text"
)

type options struct {
	env       *cli.Env
	connector *fanout.Connector
	workload  ref.Ref

	follow, previous, timestamps bool
	container, selector          string
	tail                         int64
	since                        time.Duration
	maxStreams                   int

	// sinceTime is the start of the logs, or zero. It is fixed, so that it doesn't move while a member is down.
	sinceTime time.Time
	out       *printer
}

// Command returns the command logs.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "logs fedwl/NAMESPACE/NAME",
		Short: "Print the logs of a workload's pods in all members",
		Long: `Prints the logs of a workload's pods in every member that has an instance, including the old instance of a
move. Each line starts with [MEMBER/POD/CONTAINER]. With --follow, it also follows new pods, restarted
containers, members that come back and members that the workload moves to, until you interrupt it.

It reads a member through a context of your own kubeconfig that has the member's name or address, and its
cluster ID. It contacts no other context, unless you name it with --member-context. A member that has no
context or doesn't respond is named on standard error, and holds up no other.

Without --follow, the exit status is 3 if some members could not be read in full, and 1 if none could.`,
		Example: `  atollctl logs fedwl/team-a/web --tail 20
  atollctl logs web -n team-a -f -c app --member-selector env=prod
  atollctl logs fedwl/team-a/web --previous --member eu-1`,
		PreRunE: o.validate,
		RunE:    cli.Run(o.run),
	}
	ref.Kinds{ref.Workload}.AddArgument(cmd, env, &o.workload)
	f := cmd.Flags()
	f.BoolVarP(&o.follow, "follow", "f", false, "Keep printing new lines.")
	f.BoolVarP(&o.previous, "previous", "p", false, "Print the previous run of each container that has restarted.")
	f.BoolVar(&o.timestamps, "timestamps", false, "Print each line's time after its prefix.")
	f.StringVarP(&o.container, "container", "c", "", "Only the containers with this name. Defaults to all, with init containers.")
	f.StringVarP(&o.selector, "selector", "l", "", "Only the workload's pods whose labels match.")
	f.Int64Var(&o.tail, "tail", -1, "Start with this many of each container's last lines. -1 means all lines.")
	f.DurationVar(&o.since, "since", 0, "Only the lines that are newer than this, such as 10m.")
	f.IntVar(&o.maxStreams, "max-log-requests", 50, "How many logs to read at a time in each member. The others wait.")
	o.connector = fanout.NewConnector(cmd, env)
	cli.CompleteNothing(cmd, "container", "selector", "tail", "since", "max-log-requests")
	return cmd
}

func (o *options) validate(cmd *cobra.Command, _ []string) error {
	namespace, _ := cmd.Flags().GetString("namespace")
	switch {
	case namespace != "" && namespace != o.workload.Namespace:
		return fmt.Errorf("%s is not a workload of the namespace %s: with -n, give only a FederatedWorkload's name",
			o.workload.Key(), namespace)
	case o.follow && o.previous:
		return errors.New("give --follow or --previous, not both: a previous run gets no new lines")
	case o.tail < -1:
		return errors.New("--tail must be -1 or more")
	case o.since < 0:
		return errors.New("--since must not be negative")
	case o.maxStreams < 1:
		return errors.New("--max-log-requests must be more than 0")
	}
	if _, err := labels.Parse(o.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	return o.connector.Load()
}

func (o *options) run(ctx context.Context, _ []string) error {
	host, err := o.env.Host(ctx)
	if err != nil {
		return err
	}
	workload, err := host.Atoll.FederatedWorkloads(o.workload.Namespace).Get(ctx, o.workload.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return o.notFound(ctx)
	}
	if err != nil {
		return host.Explain(err)
	}
	registered, err := o.connector.Registered(ctx, host)
	if err != nil {
		return err
	}
	if o.since > 0 {
		o.sinceTime = host.Now().Add(-o.since)
	}

	work, stop := context.WithCancel(ctx)
	defer stop()
	o.out = &printer{out: o.env.Out, painter: o.env.Painter(), onError: stop}
	if o.follow {
		err = o.followWorkload(work, host, workload, registered)
	} else {
		err = o.printWorkload(work, workload, registered)
	}
	return cmp.Or(o.out.err, err)
}

func (o *options) notFound(ctx context.Context) error {
	existing := o.env.NamesIn(ctx, cli.FederatedWorkloads, o.workload.Namespace)
	if len(existing) == 0 {
		return fmt.Errorf("the host has no %s: logs takes a FederatedWorkload, as %s status lists them", o.workload, o.env.Program)
	}
	return o.workload.NotFound(existing)
}

// printWorkload prints what the workload's pods have logged so far.
func (o *options) printWorkload(ctx context.Context, workload *v1alpha1.FederatedWorkload, registered fanout.Members) error {
	instances := fanout.WithInstances(registered, *workload)
	members := o.connector.Select(instances)
	if len(members) == 0 {
		return errors.New(o.describeNoInstance(instances))
	}
	if missing := o.connector.Missing(instances); len(missing) > 0 {
		o.env.Note("%s has no instance in %s.", o.workload, text.List(missing))
	}

	logs := make([]int, len(members))
	complete := make([]bool, len(members))
	cli.ForEach(members, len(members), func(i int, member fanout.Member) {
		logs[i], complete[i] = o.printMember(ctx, member, workload)
	})
	failed := len(slices.DeleteFunc(complete, func(isComplete bool) bool { return isComplete }))
	if failed == 0 && slices.Max(logs) == 0 {
		return errors.New(o.describeNoLog())
	}
	return fanout.Outcome(failed, len(members))
}

// printMember prints the logs in one member, and reports its problems. It returns the number of logs that it has found.
func (o *options) printMember(
	ctx context.Context, member fanout.Member, workload *v1alpha1.FederatedWorkload,
) (logs int, complete bool) {
	report := func(err error) {
		if err != nil && ctx.Err() == nil {
			o.connector.Warn(member, err)
		}
	}
	connection, err := o.connector.Connect(ctx, member)
	if err != nil {
		report(err)
		return 0, false
	}
	finder := o.newPodFinder(connection, workload)
	pods, _, err := finder.list(ctx)
	if err != nil {
		report(err)
		return 0, false
	}
	report(finder.doubt)

	var containers []container
	for _, pod := range pods {
		containers = append(containers, pod.containers...)
	}
	containers = slices.DeleteFunc(containers, func(c container) bool { return !c.started || o.previous && !c.hasPrevious })
	succeeded := make([]bool, len(containers))
	cli.ForEach(containers, o.maxStreams, func(i int, c container) {
		err := o.newStream(member, c, o.tail).read(ctx, connection, o.previous)
		succeeded[i] = cli.IgnoreNotFound(err) == nil // the pod was deleted after it was listed
		if !succeeded[i] {
			report(c.explain(err))
		}
	})
	return len(containers), finder.doubt == nil && !slices.Contains(succeeded, false)
}

func (o *options) describeNoInstance(instances fanout.Members) string {
	where := "any member"
	if len(instances) > 0 {
		where = "the members that you have selected"
	}
	return fmt.Sprintf("%s has no instance in %s: see %s explain %[1]s", o.workload, where, o.env.Program)
}

func (o *options) describeNoLog() string {
	pod, container, event := "pod", "container", "started"
	if o.selector != "" {
		pod += " with the labels " + o.selector
	}
	if o.container != "" {
		container += " named " + o.container
	}
	if o.previous {
		event = "restarted"
	}
	return fmt.Sprintf("%s has no %s in which a %s has %s: see %s get pods -n %s",
		o.workload, pod, container, event, o.env.Program, o.workload.Namespace)
}
