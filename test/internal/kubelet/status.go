package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// advance sets the status that the pod would reach, and reports whether the status changed.
func advance(pod *corev1.Pod, broken bool) bool {
	now := metav1.Now()
	phase, ready, state := corev1.PodRunning, corev1.ConditionFalse, corev1.ContainerState{}
	switch ends := pod.Spec.RestartPolicy != corev1.RestartPolicyAlways; {
	case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		return false
	case ends && broken:
		phase, state.Terminated = corev1.PodFailed, &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, FinishedAt: now}
	case ends:
		phase, state.Terminated = corev1.PodSucceeded, &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: now}
	case broken:
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
	default:
		ready, state.Running = corev1.ConditionTrue, &corev1.ContainerStateRunning{StartedAt: now}
	}
	if pod.Status.Phase == phase && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == ready
	}) {
		return false
	}

	pod.Status.Phase, pod.Status.ContainerStatuses = phase, nil
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: now}}
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state, Ready: ready == corev1.ConditionTrue})
	}
	return true
}
