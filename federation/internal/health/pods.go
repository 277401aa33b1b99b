package health

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// rollout is what the kinds that keep pods running have in common.
type rollout struct {
	// seen is whether the counts are about the present spec.
	seen                           bool
	wanted, pods, ready, available int32
	// outdated is how many pods have yet to be made from the present template.
	outdated int32
}

// judge counts old pods as ready too: a bad rollout whose old pods still serve is no outage.
func (r rollout) judge() Object {
	o := Object{Replicas: max(r.wanted, 0), Ready: within(r.ready, r.wanted)}
	switch {
	case r.ready < r.wanted:
		o.Lack = fmt.Sprintf("%d of %d pods are ready", o.Ready, r.wanted)
	case !r.seen:
		o.Lack = "its controller has yet to see the last change"
	case r.outdated > 0:
		o.Lack = fmt.Sprintf("%d of %d pods are up to date", max(r.wanted-r.outdated, 0), r.wanted)
	case r.pods > r.wanted:
		o.Lack = "its old pods have yet to end"
	case r.available < r.wanted:
		o.Lack = "its pods have not been ready for minReadySeconds yet"
	}
	return o
}

func deployment(d *appsv1.Deployment) Object {
	s, wanted := d.Status, ptr.Deref(d.Spec.Replicas, 1)
	r := rollout{
		seen: s.ObservedGeneration >= d.Generation, wanted: wanted,
		pods: s.Replicas, ready: s.ReadyReplicas, available: s.AvailableReplicas, outdated: wanted - s.UpdatedReplicas,
	}
	o := r.judge()
	switch {
	case o.Lack == "", !r.seen:
	case d.Spec.Paused && r.outdated > 0:
		o.Lack += ", and its rollout is paused"
	case slices.ContainsFunc(s.Conditions, isPastDeadline):
		o.Lack += ", and its rollout is past its progress deadline"
	}
	return o
}

func isPastDeadline(c appsv1.DeploymentCondition) bool {
	return c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded"
}

// statefulSet doesn't wait for the pods that a partition or OnDelete keeps as they are.
func statefulSet(set *appsv1.StatefulSet) Object {
	s, wanted := set.Status, ptr.Deref(set.Spec.Replicas, 1)
	r := rollout{seen: s.ObservedGeneration >= set.Generation, wanted: wanted, pods: s.Replicas, ready: s.ReadyReplicas, available: s.AvailableReplicas}
	if strategy := set.Spec.UpdateStrategy; strategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		r.outdated = wanted - s.UpdatedReplicas
		if strategy.RollingUpdate != nil {
			r.outdated -= ptr.Deref(strategy.RollingUpdate.Partition, 0)
		}
	}
	return r.judge()
}

func daemonSet(set *appsv1.DaemonSet) Object {
	s := set.Status
	r := rollout{
		seen: s.ObservedGeneration >= set.Generation, wanted: s.DesiredNumberScheduled,
		pods: s.CurrentNumberScheduled, ready: s.NumberReady, available: s.NumberAvailable,
	}
	if set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		r.outdated = r.wanted - s.UpdatedNumberScheduled
	}
	o := r.judge()
	o.Down = !r.seen && s.ObservedGeneration == 0 // only its controller knows how many it wants
	return o
}

func replicaSet(set *appsv1.ReplicaSet) Object {
	s := set.Status
	return rollout{
		seen: s.ObservedGeneration >= set.Generation, wanted: ptr.Deref(set.Spec.Replicas, 1),
		pods: s.Replicas, ready: s.ReadyReplicas, available: s.AvailableReplicas,
	}.judge()
}

// job counts a pod that has succeeded as ready, so that the gap before the next one is no outage. A Job that is
// suspended wants no pods.
func job(j *batchv1.Job) Object {
	parallelism := ptr.Deref(j.Spec.Parallelism, 1)
	wanted := within(ptr.Deref(j.Spec.Completions, parallelism), parallelism)
	for _, c := range j.Status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) {
			return finishedJob(wanted, c.Type == batchv1.JobFailed)
		}
	}
	if ptr.Deref(j.Spec.Suspend, false) {
		return Object{}
	}
	ready := ptr.Deref(j.Status.Ready, j.Status.Active) + j.Status.Succeeded
	if uncounted := j.Status.UncountedTerminatedPods; uncounted != nil {
		ready += int32(len(uncounted.Succeeded))
	}
	return Object{Replicas: wanted, Ready: within(ready, wanted), Lack: "it has not completed yet"}
}

func finishedJob(wanted int32, failed bool) Object {
	if failed {
		return Object{Replicas: wanted, Finished: true, Failed: true, Lack: "it has failed"}
	}
	return Object{Replicas: wanted, Ready: wanted, Finished: true}
}

func pod(p *corev1.Pod) Object {
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	switch {
	case p.Status.Phase == corev1.PodFailed:
		return Object{Replicas: 1, Failed: true, Lack: "it has failed"}
	case p.Status.Phase == corev1.PodSucceeded, slices.ContainsFunc(p.Status.Conditions, isReady):
		return Object{Replicas: 1, Ready: 1}
	}
	return Object{Replicas: 1, Lack: "it is not ready"}
}
