package logs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
)

const (
	// The time between two attempts to read a member or a log grows by retryStep with each failure, up to maxRetryDelay.
	retryStep     = time.Second
	maxRetryDelay = 10 * time.Second
	// probePeriod is how often a member is asked for its cluster ID. A silent log doesn't show that a member hangs.
	probePeriod = 5 * time.Second
	// startPeriod is how often the logs that are due are started. It makes no request if there is none.
	startPeriod = 200 * time.Millisecond
)

// follower follows the workload's containers in one member.
type follower struct {
	*options
	member fanout.Member

	// mu guards the other fields, and those of each log except its stream.
	mu sync.Mutex
	// initialLines is the tail of the containers that have started before the first list.
	initialLines int64
	// hasListed is true after the first list. All lines and runs of a container that starts later are new.
	hasListed bool
	logs      map[logKey]*followedLog
	// reading is the number of logs that are being read.
	reading int
	// problem is the latest problem with the member that was reported, and is empty while there is none.
	problem string
	// warned has the warnings that are given only once.
	warned map[string]bool
}

type logKey struct {
	pod       types.UID
	container string
}

// followedLog is the state of one container's log.
type followedLog struct {
	stream *stream
	// latest is the container's state in the member, and read is its state when a read last got to the end.
	latest container
	read   *container
	// run is the earliest run that may have unread lines.
	run int32
	// gone is true if the pod is no longer found. Its position is kept, since it comes back if only its labels had changed.
	gone bool
	// cancel is set while the log is being read.
	cancel   func()
	failures int
	retryAt  time.Time
}

func (o *options) newFollower(tail int64) *follower {
	return &follower{options: o, initialLines: tail, logs: map[logKey]*followedLog{}, warned: map[string]bool{}}
}

// run follows the member until ctx ends. It connects again after every failure, and reports each new problem once.
func (f *follower) run(ctx context.Context, workload *v1alpha1.FederatedWorkload) {
	for failures := 1; ; failures++ {
		err := f.runConnection(ctx, workload)
		if ctx.Err() != nil {
			return
		}
		f.mu.Lock()
		if f.problem == "" {
			failures = 1
		}
		if f.problem != fanout.Describe(err) {
			f.problem = fanout.Describe(err)
			f.connector.Warn(f.member, err)
		}
		f.mu.Unlock()
		if !sleep(ctx, retryDelay(failures)) {
			return
		}
	}
}

func retryDelay(failures int) time.Duration {
	return min(time.Duration(failures)*retryStep, maxRetryDelay)
}

// runConnection follows the member until it fails. No log is being read when it returns.
func (f *follower) runConnection(ctx context.Context, workload *v1alpha1.FederatedWorkload) error {
	connection, err := f.connector.Connect(ctx, f.member)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	every := func(period time.Duration, work func() error) {
		group.Go(func() error {
			err := work()
			for err == nil && sleep(ctx, period) {
				err = work()
			}
			return err
		})
	}

	// A list follows each watch. So the list reports a lasting problem, and a user who may not watch gets polling.
	finder := f.newPodFinder(connection, workload)
	every(retryStep, func() error {
		pods, version, err := finder.list(ctx)
		if err != nil {
			return err
		}
		f.replacePods(pods, finder.doubt)
		finder.watch(ctx, version, func(p pod) { f.updatePod(p, finder.doubt) })
		return nil
	})
	every(probePeriod, func() error { return connection.Verify(ctx) })
	every(startPeriod, func() error {
		f.startReads(ctx, group, connection)
		return nil
	})
	return group.Wait()
}

// replacePods records the result of a list.
func (f *follower) replacePods(pods []pod, doubt error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.problem != "" {
		f.env.Note("member %s: it responds, and its logs are followed", f.member.Name)
		f.problem = ""
	}
	listed := map[types.UID]bool{}
	for _, p := range pods {
		listed[p.uid] = true
		f.record(p)
	}
	f.markGone(func(key logKey) bool { return !listed[key.pod] })
	f.hasListed = true
	f.warnOnce(doubt)
	if len(f.logs) == 0 { // no container has ever started
		f.warnOnce(fmt.Errorf("waiting, because %s", f.describeNoLog()))
	}
}

// updatePod records an event of a watch.
func (f *follower) updatePod(p pod, doubt error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.record(p)
	if len(p.containers) == 0 {
		f.markGone(func(key logKey) bool { return key.pod == p.uid })
	}
	f.warnOnce(doubt)
}

func (f *follower) record(p pod) {
	if len(f.logs) >= maxContainers {
		maps.DeleteFunc(f.logs, func(_ logKey, log *followedLog) bool { return log.gone })
	}
	for _, c := range p.containers {
		key := logKey{p.uid, c.name}
		switch {
		case f.logs[key] != nil:
			f.logs[key].latest = c
			f.logs[key].gone = false
		case len(f.logs) >= maxContainers:
			f.warnOnce(errTooManyContainers)
		case c.started && f.hasListed:
			f.logs[key] = &followedLog{stream: f.newStream(f.member, c, -1), latest: c}
		case c.started:
			f.logs[key] = &followedLog{stream: f.newStream(f.member, c, f.initialLines), latest: c, run: c.run}
		}
	}
}

// markGone stops following some logs. A read gets some time for its last lines, but its node may never end it.
func (f *follower) markGone(isGone func(logKey) bool) {
	for key, log := range f.logs {
		if log.gone || !isGone(key) {
			continue
		}
		if log.cancel != nil {
			time.AfterFunc(gracePeriod, log.cancel)
		}
		log.gone = true
	}
}

func (f *follower) warnOnce(err error) {
	if err != nil && !f.warned[err.Error()] {
		f.warned[err.Error()] = true
		f.connector.Warn(f.member, err)
	}
}

// isDue reports whether a log may have unread lines, and can be read now.
func (l *followedLog) isDue() bool {
	hasEnded := l.read != nil && !l.read.running && l.read.run == l.latest.run && !l.latest.running
	return l.cancel == nil && !l.gone && !hasEnded && time.Now().After(l.retryAt)
}

// startReads starts to read the logs that are due, up to the limit. Those that have waited longest go first.
func (f *follower) startReads(ctx context.Context, group *errgroup.Group, connection *fanout.Connection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.problem != "" {
		return // the pods have not been listed since the member came back
	}
	var due []*followedLog
	streaming := 0
	for _, log := range f.logs {
		if log.isDue() {
			due = append(due, log)
		}
		if log.latest.running && !log.gone {
			streaming++
		}
	}
	if streaming > f.maxStreams {
		f.warnOnce(fmt.Errorf("only %d containers are followed at a time: raise --max-log-requests, or give -l or -c", f.maxStreams))
	}
	slices.SortFunc(due, func(a, b *followedLog) int { return a.retryAt.Compare(b.retryAt) })
	for _, log := range due[:min(len(due), f.maxStreams-f.reading)] {
		ctx, cancel := context.WithCancel(ctx)
		log.cancel = cancel
		f.reading++
		state := log.latest
		missedRun := log.run < state.run
		group.Go(func() error {
			defer cancel()
			if missedRun {
				_ = log.stream.read(ctx, connection, true) // the node may have removed that run's log
			}
			err := log.stream.read(ctx, connection, false)
			f.finishRead(log, state, err, ctx.Err() != nil)
			return nil
		})
	}
}

// finishRead records the end of a read that began when the container had some state.
func (f *follower) finishRead(log *followedLog, state container, err error, cancelled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reading--
	log.cancel = nil
	switch {
	case cancelled:
		return
	case err == nil:
		log.read = &state
		log.run = state.run
		log.failures = 0
	default:
		log.failures++
	}
	log.retryAt = time.Now().Add(retryDelay(max(log.failures, 1)))
	// One failure is normal when a pod is deleted, or when the member fails, which run reports.
	if log.failures == 2 && cli.IgnoreNotFound(err) != nil {
		f.connector.Warn(f.member, state.explain(err))
	}
}
