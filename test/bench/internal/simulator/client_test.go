package simulator

import (
	"context"
	"errors"
	"net"
	"net/rpc"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a simulator in this process, with the member "eu".
func start(t *testing.T) (*Client, *rest.Config) {
	f, err := newFleet()
	must(t, err)
	near, far := net.Pipe()
	ended := make(chan error)
	go func() { ended <- f.serveControl(far) }()
	sim := &Client{rpc.NewClient(near)}
	t.Cleanup(func() { must(t, errors.Join(sim.Close(), <-ended)) })
	return sim, add(t, sim, "eu")
}

func add(t *testing.T, sim *Client, name string) *rest.Config {
	added, err := sim.Add(name)
	must(t, err)
	return &rest.Config{
		Host: added[0].Endpoint, BearerToken: added[0].Token, TLSClientConfig: rest.TLSClientConfig{CAData: added[0].CA},
	}
}

func TestMembersKeepTheirOwnObjectsAndCounts(t *testing.T) {
	sim, config := start(t)
	ctx, options := t.Context(), metav1.ApplyOptions{FieldManager: "atoll"}
	eu := kubernetes.NewForConfigOrDie(config)
	us := kubernetes.NewForConfigOrDie(add(t, sim, "us"))
	uids := map[types.UID]bool{}
	for _, member := range []kubernetes.Interface{eu, eu, us} {
		namespace, err := member.CoreV1().Namespaces().Apply(ctx, corev1ac.Namespace("team"), options)
		must(t, err)
		uids[namespace.UID] = true
	}
	if len(uids) != 2 {
		t.Errorf("the namespaces of two members have the UIDs %v", uids)
	}
	apps := us.AppsV1().Deployments("team")
	for _, replicas := range []int32{1, 3} {
		_, err := apps.Apply(ctx, appsv1ac.Deployment("web", "team").
			WithSpec(appsv1ac.DeploymentSpec().WithReplicas(replicas)), options)
		must(t, err)
	}
	web, err := apps.Get(ctx, "web", metav1.GetOptions{})
	must(t, err)
	if web.Generation != 2 || web.Status.ObservedGeneration != 2 || web.Status.ReadyReplicas != 3 {
		t.Errorf("generation %d has the status %+v, want generation 2 with 3 ready", web.Generation, web.Status)
	}
	must(t, apps.Delete(ctx, "web", metav1.DeleteOptions{}))

	counters, err := sim.Counters("eu", "us")
	must(t, err)
	for i, want := range []Counters{{Namespaces: 1, Writes: 2, Changes: 1}, {Namespaces: 1, Writes: 3, Changes: 3, Deletes: 1}} {
		want.LastChange = counters[i].LastChange
		if counters[i] != want || want.LastChange.IsZero() {
			t.Errorf("member %d has counted %+v, want %+v with a time", i, counters[i], want)
		}
	}
	histories, err := sim.Histories("eu", "us")
	must(t, err)
	if h := histories["us"]["team/web"]; h != (History{h.FirstWrite, 1, 1, 1}) || h.FirstWrite.IsZero() ||
		len(histories["eu"]) > 0 {
		t.Errorf("the histories are %+v, want one create, update and delete in us", histories)
	}
	must(t, sim.Check())
}

func TestAnUnknownCallIsRefusedAndFailsTheCheck(t *testing.T) {
	sim, config := start(t)
	api := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient()
	apply := func(resource, body string) *rest.Request {
		return api.Patch(types.ApplyPatchType).Resource(resource).Name("a").Param("fieldManager", "atoll").Body([]byte(body))
	}
	const namespace = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}`
	for cause, request := range map[string]*rest.Request{
		"names no resource":       api.Get().AbsPath("/apis/example.com"),
		"no subresource":          api.Get().Namespace("a").Resource("pods").Name("a").SubResource("log"),
		"parameter fieldSelector": api.Get().Resource("namespaces").Param("fieldSelector", "metadata.name=a"),
		"can't answer in": api.Get().Resource("namespaces").
			SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1"),
		"only gets":            api.Post().Resource("namespaces").Body(&corev1.Namespace{}),
		"no patch of the type": api.Patch(types.MergePatchType).Resource("namespaces").Name("a").Body([]byte("{}")),
		"parameter dryRun":     apply("namespaces", namespace).Param("dryRun", metav1.DryRunAll),
		"only JSON":            apply("namespaces", "kind: Namespace"),
		"only Namespaces":      apply("nodes", `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}`),
	} {
		if err := request.Do(t.Context()).Error(); err == nil {
			t.Errorf("%s was accepted", request.URL())
		}
		if err := sim.Check(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("after %s the check says %v, want %q", request.URL(), err, cause)
		}
	}
}

func TestFaults(t *testing.T) {
	sim, config := start(t)
	eu := kubernetes.NewForConfigOrDie(config)
	us := kubernetes.NewForConfigOrDie(add(t, sim, "us"))
	probe := func(member kubernetes.Interface, timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		return member.Discovery().RESTClient().Get().AbsPath("/healthz").MaxRetries(0).Do(ctx).Error()
	}
	wantSilence := func(fault string, member kubernetes.Interface) {
		t.Helper()
		if err := probe(member, 100*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the probe of a member that %s has ended with %v, want a timeout", fault, err)
		}
	}
	must(t, probe(eu, time.Minute))
	must(t, sim.Hang("eu"))
	wantSilence("hangs", eu)
	must(t, probe(us, time.Minute))
	must(t, sim.Resume("eu"))
	must(t, probe(eu, time.Minute))

	must(t, sim.SetLatency(time.Millisecond, "us"))
	must(t, probe(us, time.Minute))
	must(t, sim.SetLatency(time.Hour, "us"))
	wantSilence("is an hour away", us)

	must(t, sim.Kill("eu"))
	if _, err := net.Dial("tcp", strings.TrimPrefix(config.Host, "https://")); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("connecting to a dead member has ended with %v, want a refusal", err)
	}
	if err := sim.Hang("ap"); err == nil || !strings.Contains(err.Error(), "no simulated member ap") {
		t.Errorf("hanging a member that doesn't exist has ended with %v", err)
	}
}
