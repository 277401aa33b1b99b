//go:build pods

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const appService = `{apiVersion: v1, kind: Service, metadata: {name: web},
  spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}`

// appManifests returns a Deployment of test/app and its Service, both named web. The pods meet the restricted Pod
// Security level, and serve on for a while after SIGTERM.
func appManifests(replicas int) []string {
	return []string{
		fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {
  replicas: %d, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {
    securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
    containers: [{
      name: app, image: %q, args: [-shutdown-delay=10s],
      readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 1},
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}}}`, replicas, images.App()),
		appService,
	}
}

// runApp runs test/app in one member, with spare as its possible replacement, and waits until it serves. failover is
// the content of spec.failover.
func runApp(e *framework.Env, in, spare *testbed.Cluster, replicas int, failover string) framework.Workload {
	e.Helper()
	fields := fmt.Sprintf("placement: {clusterNames: [%s]}, scheduling: {clusterCount: 1}, failover: {%s}", in.Name, failover)
	w := e.CreateWebWorkload(fields, appManifests(replicas)...)
	w.AwaitState(in.Name + "=Healthy")
	w.Patch(fmt.Sprintf("{spec: {placement: {clusterNames: [%s, %s]}}}", in.Name, spare.Name))
	w.AwaitState(in.Name + "=Healthy")
	awaitService(w, in)
	return w
}

// appResponse is what test/app serves. The times of different pods are comparable, because they share a kernel.
type appResponse struct {
	Started, Now time.Time
}

func requestApp(ctx context.Context, request rest.ResponseWrapper) (a appResponse, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	body, err := request.DoRaw(ctx)
	if err != nil {
		return a, err
	}
	err = json.Unmarshal(body, &a)
	return a, err
}

// requestService sends a request through the Service, and so reaches only pods that are ready.
func requestService(w framework.Workload, c *testbed.Cluster) (appResponse, error) {
	return requestApp(w.Env.Ctx, c.Client.CoreV1().Services(w.Namespace).ProxyGet("http", "web", "", "/", nil))
}

// requestPod sends a request directly to a pod, which works for as long as its container runs.
func requestPod(w framework.Workload, c *testbed.Cluster, pod string) (appResponse, error) {
	return requestApp(w.Env.Ctx, c.Client.CoreV1().Pods(w.Namespace).ProxyGet("http", pod, "8080", "/", nil))
}

func awaitService(w framework.Workload, c *testbed.Cluster) (a appResponse) {
	w.Env.Helper()
	w.Env.Eventually("the Service in "+c.Name+" to answer", func() (err error) {
		a, err = requestService(w, c)
		return err
	})
	return a
}

func postToPod(w framework.Workload, c *testbed.Cluster, pod, path string) error {
	return c.Client.CoreV1().RESTClient().Post().Namespace(w.Namespace).Resource("pods").Name(pod + ":8080").
		SubResource("proxy").Suffix(path).Do(w.Env.Ctx).Error()
}

func failReadiness(w framework.Workload, c *testbed.Cluster, pod string) {
	w.Env.Helper()
	w.Env.NoError(postToPod(w, c, pod, "fail"))
}

// awaitPurge waits until a move is over, and the old pods are gone.
func awaitPurge(w framework.Workload, from, to *testbed.Cluster) {
	w.Env.Helper()
	w.AwaitState(fmt.Sprintf("%s=Healthy %s:Purged", to.Name, from.Name))
	w.WantAbsent(web, from)
	w.Env.WantEqual("pods in "+from.Name, 0, len(w.Pods(from)))
}

func isHealthyIn(w *v1alpha1.FederatedWorkload, c *testbed.Cluster) bool {
	return slices.ContainsFunc(w.Status.Clusters, func(instance v1alpha1.WorkloadCluster) bool {
		return instance.Name == c.Name && instance.Health == v1alpha1.HealthHealthy
	})
}

// repeat calls f ten times a second. It has made its last call when stop returns.
func repeat(e *framework.Env, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(e.Ctx)
	var running wait.Group
	running.Start(func() { wait.Until(f, 100*time.Millisecond, ctx.Done()) })
	stop = func() {
		cancel()
		running.Wait()
	}
	e.Cleanup(stop)
	return stop
}

// pollService acts as the client of a global load balancer, which uses whichever member has ready endpoints. It fails
// the test for each gap in service. stop also fails it unless both members have served.
func pollService(w framework.Workload, from, to *testbed.Cluster) (stop func()) {
	e := w.Env
	served := map[string]int{}
	inGap := false
	stopRequests := repeat(e, func() {
		var errs []error
		// In this order, a move that ends between the two requests can't look like a gap.
		for _, c := range []*testbed.Cluster{from, to} {
			_, err := requestService(w, c)
			if err == nil {
				served[c.Name]++
				inGap = false
				return
			}
			errs = append(errs, fmt.Errorf("%s: %w", c.Name, err))
		}
		if !inGap {
			e.Errorf("neither member serves: %v", errs)
		}
		inGap = true
	})
	return func() {
		e.Helper()
		stopRequests()
		e.Logf("The client was served by %v", served)
		e.WantEqual("the number of members that served the client", 2, len(served))
	}
}

// testGracefulMove fails one of two pods. The other keeps serving, so at every moment one of the members must respond.
func testGracefulMove(e *framework.Env, from, to *testbed.Cluster) {
	w := runApp(e, from, to, 2, "application: {tolerationSeconds: 2, minReadyPercent: 100}, purgeMode: Gracefully")
	stop := pollService(w, from, to)

	failReadiness(w, from, w.Pods(from)[0].Name)
	awaitPurge(w, from, to)
	stop()
	w.AwaitEvents(1, "Evicted")
}

// testImmediateMove checks that the new pod starts after the last response of the old pod.
func testImmediateMove(e *framework.Env, from, to *testbed.Cluster) {
	w := runApp(e, from, to, 1, "application: {tolerationSeconds: 2}, purgeMode: Immediately")
	old := w.Pods(from)[0].Name
	var last appResponse
	stop := repeat(e, func() {
		if a, err := requestPod(w, from, old); err == nil {
			last = a
		}
	})

	failReadiness(w, from, old)
	e.Eventually("the old pod to be terminating", func() error {
		pods := w.Pods(from)
		return framework.ErrorUnless(len(pods) == 1 && pods[0].DeletionTimestamp != nil, "the pods are %v", pods)
	})
	terminating := time.Now()
	awaitPurge(w, from, to)
	stop()

	if !last.Now.After(terminating) {
		e.Errorf("the old pod last answered at %v, before it was terminating at %v, so this test shows nothing",
			last.Now, terminating)
	}
	if started := awaitService(w, to).Started; !started.After(last.Now) {
		e.Errorf("the new pod started at %v, and the old one still ran at %v", started, last.Now)
	}
}
