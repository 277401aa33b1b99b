package source

import (
	"errors"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	metadatafake "k8s.io/client-go/metadata/fake"
	restfake "k8s.io/client-go/rest/fake"
	eventrecord "k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset/fake"
	"github.com/atoll-federation/atoll/federation/client/informers"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// TestMain keeps glog from leaving files behind.
func TestMain(m *testing.M) {
	if err := flag.Set("logtostderr", "true"); err != nil {
		panic(err)
	}
	m.Run()
}

// testEnv is a Controller on a fake host. Nothing runs until a test starts it.
type testEnv struct {
	t          *testing.T
	client     *fake.Clientset
	informers  informers.SharedInformerFactory
	events     *eventrecord.FakeRecorder
	controller *Controller
}

func newTestEnv(t *testing.T, objects ...runtime.Object) *testEnv {
	t.Helper()
	env := &testEnv{t: t, client: fake.NewSimpleClientset(objects...), events: eventrecord.NewFakeRecorder(100)}
	env.informers = informers.NewSharedInformerFactory(env.client, 0)

	// The host has no Secrets, ConfigMaps or revisions to offer, and the tests don't wait for those caches.
	core := &restfake.RESTClient{NegotiatedSerializer: scheme.Codecs.WithoutConversion(), Err: errors.New("not served")}
	metadataScheme := metadatafake.NewTestScheme()
	if err := metav1.AddMetaToScheme(metadataScheme); err != nil {
		t.Fatal(err)
	}
	crd := func(resource string) runtime.Object {
		return &metav1.PartialObjectMetadata{
			TypeMeta:   metav1.TypeMeta{APIVersion: controller.CRDs.GroupVersion().String(), Kind: "CustomResourceDefinition"},
			ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.Resource(resource).String()},
		}
	}
	host := controller.Host{
		Client:     env.client,
		BulkClient: env.client,
		Core:       corev1client.New(core),
		Apps:       appsv1client.New(core),
		Metadata:   metadatafake.NewSimpleMetadataClient(metadataScheme, crd("federatednamespaces"), crd("federatedworkloads")),
		ID:         "host",
		Events:     env.events,
		Metrics:    prometheus.NewRegistry(),
		Clock:      clocktesting.NewFakeClock(epoch),
	}
	cfg := config.Default()
	dispatcher := delivery.NewDispatcher(cfg, apply.PolicyFrom(cfg), host.Clock, host.Metrics)
	lastSeen := func(string) time.Time { return epoch }

	var err error
	env.controller, err = NewController(host, cfg, env.informers.Federation().V1alpha1(), dispatcher, lastSeen)
	if err != nil {
		t.Fatal(err)
	}
	return env
}

// start starts the caches, and returns the result of Controller.Start.
func (env *testEnv) start() map[string]<-chan struct{} {
	env.informers.StartWithContext(env.t.Context())
	return env.controller.Start(env.t.Context())
}

// await waits until the named caches have synced.
func (env *testEnv) await(synced map[string]<-chan struct{}, names ...string) {
	env.t.Helper()
	for _, name := range names {
		select {
		case <-synced[name]:
		case <-time.After(wait.ForeverTestTimeout):
			env.t.Fatalf("the cache of %s has not synced", name)
		}
	}
}

// writes returns the requests that have changed a source so far, such as "patch" or "update status".
func (env *testEnv) writes() []string {
	var writes []string
	for _, action := range env.client.Actions() {
		if verb := action.GetVerb(); verb == "patch" || verb == "update" {
			writes = append(writes, strings.TrimSpace(verb+" "+action.GetSubresource()))
		}
	}
	return writes
}
