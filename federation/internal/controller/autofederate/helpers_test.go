package autofederate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/federation/client/clientset/scheme"
	v1alpha1client "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/informers"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/test/localfleet"
)

type (
	keys = map[string]string
	spec = v1alpha1.FederatedNamespaceSpec
	meta = metav1.ObjectMeta
)

const (
	federate = "atoll.dev/federate"
	profiles = "atoll.dev/profiles"
)

var (
	// server is the real API server that acts as the host.
	server *localfleet.Cluster
	// These are an admin's clients.
	namespaces corev1client.NamespaceInterface
	sources    v1alpha1client.FederatedNamespaceInterface
	nsProfiles v1alpha1client.NamespaceProfileInterface
)

func TestMain(m *testing.M) {
	if err := runWithHost(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithHost(m *testing.M) (err error) {
	fleet, err := localfleet.Start(context.Background(), localfleet.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Close()) }()
	server = fleet.Host
	// Without the garbage collector, every deletion that the tests see is the controller's.
	server.StopControllers()
	namespaces = server.Client.CoreV1().Namespaces()
	sources = clientset.NewForConfigOrDie(server.Config).FederationV1alpha1().FederatedNamespaces()
	nsProfiles = clientset.NewForConfigOrDie(server.Config).FederationV1alpha1().NamespaceProfiles()
	if err := fleet.InstallCRDs(context.Background()); err != nil {
		return err
	}
	m.Run()
	return nil
}

// fixture is a controller with empty caches, as after a restart. A test either starts it, or drives it with refresh and
// step, which can prove that it sends no request.
type fixture struct {
	*Controller
	t               *testing.T
	sourceInformer  cache.SharedIndexInformer
	profileInformer cache.SharedIndexInformer
}

func newFixture(t *testing.T, federateAll bool) fixture {
	t.Helper()
	cfg := config.Default()
	cfg.FederateAllNamespaces = federateAll
	restConfig := rest.CopyConfig(server.Config)
	restConfig.BearerToken = server.Token(localfleet.AtollUser)
	client := clientset.NewForConfigOrDie(restConfig)
	events := record.NewBroadcaster(record.WithContext(t.Context()))
	events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: server.Client.CoreV1().Events("")})
	api := informers.NewSharedInformerFactory(client, 0).Federation().V1alpha1()
	c, err := NewController(controller.Host{
		Client:  client,
		Events:  events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "atoll"}),
		Metrics: prometheus.NewRegistry(),
		Clock:   clock.RealClock{},
		Core:    corev1client.NewForConfigOrDie(restConfig),
	}, cfg, api.FederatedNamespaces(), api.NamespaceProfiles())
	check(t, err)
	return fixture{
		Controller: c, t: t,
		sourceInformer: api.FederatedNamespaces().Informer(), profileInformer: api.NamespaceProfiles().Informer(),
	}
}

func (f fixture) start() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.sourceInformer.RunWithContext(ctx) })
	running.Go(func() { f.profileInformer.RunWithContext(ctx) })
	running.Go(func() { f.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	f.t.Cleanup(stop)
	<-f.Synced()
	return stop
}

// refresh fills the caches with the host's objects of that name, and no others.
func (f fixture) refresh(name string) {
	f.t.Helper()
	namespace, err := optional(namespaces.Get(f.t.Context(), name, metav1.GetOptions{}))
	check(f.t, err)
	source, err := optional(sources.Get(f.t.Context(), name, metav1.GetOptions{}))
	check(f.t, errors.Join(err, setCache(f.namespaceInformer, namespace), setCache(f.sourceInformer, source)))
}

func setCache[T any](informer cache.SharedIndexInformer, obj *T) error {
	if obj == nil {
		return informer.GetStore().Replace(nil, "")
	}
	return informer.GetStore().Replace([]any{obj}, "")
}

// step syncs the name once, and checks the verbs of the requests that this takes.
func (f fixture) step(name string, want ...string) {
	f.t.Helper()
	before, err := server.Requests()
	check(f.t, err)
	check(f.t, f.sync(f.t.Context(), name))
	after, err := server.Requests()
	check(f.t, err)
	var got []string
	for _, r := range after[len(before):] {
		// A stopped controller's last reads, of other names, may arrive late.
		if r.Name == name || r.IsWrite() {
			got = append(got, r.Verb)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("requests (-want +got):\n%s", diff)
	}
}

// newNamespace creates a Namespace and returns its name. It is deleted after the test, so that later tests ignore it.
func newNamespace(t *testing.T, prefix string, labels, annotations keys) string {
	t.Helper()
	name := prefix + "-" + rand.String(5)
	namespace := &corev1.Namespace{ObjectMeta: meta{Name: name, Labels: labels, Annotations: annotations}}
	_, err := namespaces.Create(t.Context(), namespace, metav1.CreateOptions{})
	check(t, err)
	t.Cleanup(func() { check(t, namespaces.Delete(context.WithoutCancel(t.Context()), name, metav1.DeleteOptions{})) })
	return name
}

// newProfile creates an empty profile, which is deleted after the test.
func newProfile(t *testing.T, name string, selfService bool) *v1alpha1.NamespaceProfile {
	t.Helper()
	profile := &v1alpha1.NamespaceProfile{ObjectMeta: meta{Name: name}}
	profile.Spec.SelfService = selfService
	_, err := nsProfiles.Create(t.Context(), profile, metav1.CreateOptions{})
	check(t, err)
	t.Cleanup(func() { check(t, nsProfiles.Delete(context.WithoutCancel(t.Context()), name, metav1.DeleteOptions{})) })
	return profile
}

func editNamespace(t *testing.T, name, metadata string) {
	t.Helper()
	patch := []byte(`{"metadata":` + metadata + `}`)
	_, err := namespaces.Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	check(t, err)
}

func editSource(t *testing.T, name, spec string) {
	t.Helper()
	_, err := sources.Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})
	check(t, err)
}

// waitForSpec waits until a source has a spec. Policies that want leaves unset must have the schema's defaults.
func waitForSpec(t *testing.T, name string, want spec) {
	t.Helper()
	if want.ConflictPolicy == "" {
		want.ConflictPolicy = "Refuse"
	}
	want.DeletionPolicy = "Retain"
	want.DeselectPolicy = "Retain"
	eventually(t, func() error {
		source, err := sources.Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return differ("spec", want, source.Spec)
	})
}

func waitForNoSource(t *testing.T, name string) {
	t.Helper()
	eventually(t, func() error {
		source, err := optional(sources.Get(t.Context(), name, metav1.GetOptions{}))
		if source != nil {
			return fmt.Errorf("FederatedNamespace %s exists", name)
		}
		return err
	})
}

func differ(what string, want, got any) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	var last error
	poll := func(context.Context) (bool, error) {
		last = condition()
		return last == nil, nil
	}
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, 30*time.Second, true, poll)
	check(t, errors.Join(err, last))
}
