package install

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestCheckRollout(t *testing.T) {
	const rolling = `{spec: {replicas: 2}, status: {replicas: 3, updatedReplicas: 1, availableReplicas: 2}}`
	for name, c := range map[string]struct{ deployment, pod, want string }{
		"complete": {
			deployment: `{spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2}}`,
		},
		"not seen": {
			deployment: `{metadata: {generation: 2},
				status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}}`,
			want: "has not seen",
		},
		"no replicas": {
			deployment: `{spec: {replicas: 0}}`,
			want:       "scaled to 0",
		},
		"an old pod": {
			deployment: `{spec: {replicas: 2}, status: {replicas: 3, updatedReplicas: 2, availableReplicas: 2}}`,
			want:       "of 2 pods",
		},
		"a quota": {
			deployment: `{status: {conditions: [{type: ReplicaFailure, status: "True", message: exceeded quota}]}}`,
			want:       "no pod can be created: exceeded quota",
		},
		"no node": {
			deployment: rolling,
			pod:        `{conditions: [{type: PodScheduled, status: "False", message: no nodes}]}`,
			want:       "can't be scheduled: no nodes",
		},
		"no image": {
			deployment: rolling,
			pod:        `{containerStatuses: [{image: atoll, state: {waiting: {reason: ImagePullBackOff}}}]}`,
			want:       "can't get the image atoll",
		},
		"a crash": {
			deployment: rolling,
			pod: `{containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff, message: back-off}},
				lastState: {terminated: {exitCode: 1, message: "Starting\nno CRD\n"}}}]}`,
			want: "exited with status 1: no CRD",
		},
		"out of memory": {
			deployment: rolling,
			pod:        `{containerStatuses: [{state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}`,
			want:       "status 137: OOMKilled",
		},
		"a past crash": {
			deployment: rolling,
			pod:        `{containerStatuses: [{ready: true, lastState: {terminated: {exitCode: 1}}}]}`,
			want:       "1 are up to date and 2 available",
		},
		"a root image": {
			deployment: rolling,
			pod:        `{containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: runs as root}}}]}`,
			want:       "can't start",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var deployment appsv1.Deployment
			var pod corev1.Pod
			wantError(t, yaml.UnmarshalStrict([]byte(c.deployment), &deployment), "")
			wantError(t, yaml.UnmarshalStrict([]byte(c.pod), &pod.Status), "")
			wantError(t, checkRollout(&deployment, []corev1.Pod{pod}), c.want)
		})
	}
}
