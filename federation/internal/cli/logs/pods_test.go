package logs

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestWhichContainersHaveALog(t *testing.T) {
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.Now()}}
	lost := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown", ExitCode: 137}}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}
	source := model.WorkloadRef("shop", "web")
	finder := podFinder{options: &options{}, owners: owners{source: source}}

	for name, test := range map[string]struct {
		state, last corev1.ContainerState
		want        container
	}{
		"new":                {state: waiting},
		"completed":          {state: exited, want: container{started: true}},
		"in a crash loop":    {state: waiting, last: exited, want: container{started: true, hasPrevious: true}},
		"evicted":            {state: lost, last: lost},
		"lost and restarted": {state: running, last: lost, want: container{started: true, running: true}},
	} {
		p, err := finder.summarize(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationSource: string(source)}},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: test.state, LastTerminationState: test.last}}},
		})
		expect.Equal(t, "error", nil, err)
		if p.containers[0] != test.want {
			t.Errorf("%s: got %+v, want %+v", name, p.containers[0], test.want)
		}
	}
}

func TestFollowSaysThatNoContainerHasStarted(t *testing.T) {
	var stderr strings.Builder
	env := &cli.Env{Err: &stderr}
	o := &options{env: env, connector: fanout.NewConnector(&cobra.Command{}, env)}
	o.newFollower(-1).replacePods([]pod{{uid: "pending", containers: []container{{pod: "web-1", name: "app"}}}}, nil)
	expect.Equal(t, "warns", true, strings.Contains(stderr.String(), "no pod in which a container has started"))
}
