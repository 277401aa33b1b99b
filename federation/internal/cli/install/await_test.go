package install

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestRolloutObstacle(t *testing.T) {
	const rolling = `{spec: {replicas: 2}, status: {replicas: 3, updatedReplicas: 1, availableReplicas: 2}}`
	for name, c := range map[string]struct{ deployment, pod, want string }{
		"complete":    {`{spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2}}`, ``, ""},
		"not seen":    {`{metadata: {generation: 2}, status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}}`, ``, "has not seen"},
		"no replicas": {`{spec: {replicas: 0}}`, ``, "scaled to 0"},
		"an old pod":  {`{spec: {replicas: 2}, status: {replicas: 3, updatedReplicas: 2, availableReplicas: 2}}`, ``, "of 2 pods"},
		"a quota":     {`{status: {conditions: [{type: ReplicaFailure, status: "True", message: exceeded quota}]}}`, ``, "no pod can be created: exceeded quota"},
		"no node":     {rolling, `{conditions: [{type: PodScheduled, status: "False", message: no nodes}]}`, "can't be scheduled: no nodes"},
		"no image":    {rolling, `{containerStatuses: [{image: atoll, state: {waiting: {reason: ImagePullBackOff}}}]}`, "can't get the image atoll"},
		"a crash": {
			rolling, `{containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff, message: back-off}}, lastState: {terminated: {exitCode: 1, message: "Starting\nno CRD\n"}}}]}`,
			"exited with status 1: no CRD",
		},
		"out of memory":        {rolling, `{containerStatuses: [{state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}`, "status 137: OOMKilled"},
		"a crash that is over": {rolling, `{containerStatuses: [{ready: true, lastState: {terminated: {exitCode: 1}}}]}`, "1 are up to date and 2 available"},
		"a root image":         {rolling, `{containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: runs as root}}}]}`, "can't start"},
	} {
		t.Run(name, func(t *testing.T) {
			var deployment appsv1.Deployment
			var pod corev1.Pod
			wantWords(t, yaml.UnmarshalStrict([]byte(c.deployment), &deployment), "")
			wantWords(t, yaml.UnmarshalStrict([]byte(c.pod), &pod.Status), "")
			wantWords(t, rolloutObstacle(&deployment, []corev1.Pod{pod}), c.want)
		})
	}
}
