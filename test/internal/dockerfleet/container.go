package dockerfleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const (
	// retryDelay is the wait after a container has ended, or could not be started.
	retryDelay = 2 * time.Second
	// volumePeriod is how often a running container's volumes follow their sources. A kubelet takes up to a minute.
	volumePeriod = 5 * time.Second
)

// container is the Docker container of a pod.
type container struct {
	node    *node
	name    string
	volumes volumes

	created          bool
	state, lastState corev1.ContainerState
	restarts         int32
	ip               string
	// exited gets the state in which the running container ends.
	exited chan corev1.ContainerStateTerminated
	// signalled is whether it has been sent SIGTERM.
	signalled           bool
	readiness, liveness prober
	// nextStart and nextVolumeSync are the earliest times for the next start and the next update of the volumes.
	nextStart, nextVolumeSync time.Time
}

func newContainer(n *node, client kubernetes.Interface, pod *corev1.Pod) *container {
	return &container{
		node:    n,
		name:    containerName(n, pod),
		volumes: volumes{client: client, dir: filepath.Join(n.Dir, "pods", string(pod.UID))},
	}
}

func containerName(n *node, pod *corev1.Pod) string {
	return fmt.Sprintf("%s_%s_%s_%.8s", n.name, pod.Namespace, pod.Name, pod.UID)
}

func podLabel(pod string) string {
	return "atoll.dev/pod=" + pod
}

// sync takes the container one step towards what the pod asks for.
func (c *container) sync(ctx context.Context, pod *corev1.Pod) error {
	select {
	case terminated := <-c.exited:
		c.state, c.nextStart = corev1.ContainerState{Terminated: &terminated}, time.Now().Add(retryDelay)
	default:
	}
	running := c.state.Running != nil
	switch {
	case running && pod.DeletionTimestamp != nil:
		c.terminate(pod.DeletionTimestamp.Time)
	case running:
		return c.syncRunning(ctx, pod)
	case pod.DeletionTimestamp == nil && !c.finished(pod) && time.Now().After(c.nextStart):
		if err := c.start(ctx, pod); err != nil {
			waiting := &corev1.ContainerStateWaiting{Reason: "CreateContainerError", Message: err.Error()}
			c.state = corev1.ContainerState{Waiting: waiting}
			c.nextStart = time.Now().Add(retryDelay)
		}
	}
	return nil
}

// finished reports whether the container has ended and is not to be restarted.
func (c *container) finished(pod *corev1.Pod) bool {
	ended, policy := c.state.Terminated, pod.Spec.RestartPolicy
	return ended != nil && (policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && ended.ExitCode == 0)
}

func (c *container) start(ctx context.Context, pod *corev1.Pod) (err error) {
	if err := c.volumes.sync(ctx, pod); err != nil {
		return err
	}
	if !c.created {
		if err := c.create(pod); err != nil {
			return err
		}
		c.created = true
	}
	if _, err := docker("start", c.name); err != nil {
		return err
	}
	c.ip, err = containerIP(c.name, c.node.network.name)
	if err != nil {
		return err
	}
	if c.state.Terminated != nil {
		c.lastState = c.state
		c.restarts++
	}
	started := metav1.Now().Rfc3339Copy()
	c.state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	spec := &pod.Spec.Containers[0]
	c.readiness, c.liveness = newProber(spec, spec.ReadinessProbe, c.ip, false), newProber(spec, spec.LivenessProbe, c.ip, true)
	c.exited = make(chan corev1.ContainerStateTerminated, 1)
	go awaitExit(c.name, started, c.exited)
	return nil
}

func (c *container) create(pod *corev1.Pod) error {
	imageUser, err := docker("image", "inspect", "--format", "{{.Config.User}}", pod.Spec.Containers[0].Image)
	if err != nil {
		return fmt.Errorf("only images that the Docker engine already has can run: %w", err)
	}
	args, err := createArgs(pod, imageUser, c.volumes.dir)
	if err != nil {
		return err
	}
	inCluster := []string{
		"--env", "KUBERNETES_SERVICE_HOST=" + c.node.clusterIP.String(),
		"--env", "KUBERNETES_SERVICE_PORT=" + strconv.Itoa(c.node.Port),
	}
	return c.node.createContainer(c.name, append(inCluster, args...)...)
}

func awaitExit(container string, started metav1.Time, exited chan<- corev1.ContainerStateTerminated) {
	output, _ := docker("wait", container)
	code, err := strconv.Atoi(output)
	if err != nil {
		code = 137 // It was removed, and so killed.
	}
	state := corev1.ContainerStateTerminated{
		ExitCode: int32(code), Reason: "Error", StartedAt: started, FinishedAt: metav1.Now().Rfc3339Copy(),
	}
	if code == 0 {
		state.Reason = "Completed"
	}
	exited <- state
}

// syncRunning probes a running container, and keeps its volumes current.
func (c *container) syncRunning(ctx context.Context, pod *corev1.Pod) error {
	c.readiness.run(ctx)
	c.liveness.run(ctx)
	if !c.liveness.passing {
		c.signal("KILL")
	}
	if time.Now().Before(c.nextVolumeSync) {
		return nil
	}
	c.nextVolumeSync = time.Now().Add(volumePeriod)
	return c.volumes.sync(ctx, pod)
}

// terminate sends SIGTERM once, and SIGKILL after the deadline.
func (c *container) terminate(deadline time.Time) {
	if !c.signalled {
		c.signalled = true
		c.signal("TERM")
	} else if time.Now().After(deadline) {
		c.signal("KILL")
	}
}

func (c *container) signal(name string) {
	_, _ = docker("kill", "--signal", name, c.name) // It fails if the container has just ended.
}

func (c *container) remove() error {
	_, err := docker("rm", "--force", c.name)
	return errors.Join(err, os.RemoveAll(c.volumes.dir))
}
