package localfleet

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// TestFleet runs real servers. Its steps share one fleet and build on each other.
func TestFleet(t *testing.T) {
	ctx := t.Context()
	f, err := Start(ctx, Options{Members: []string{"one"}, Progress: t.Output()})
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	member := f.Members[0]
	id := clusterID(t, member.Client)
	step := func(name string, run func(t *testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}

	// The namespace controller waits 5 s before it acts, so this begins early.
	doomed := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "doomed"}}
	_, err = f.Host.Client.CoreV1().Namespaces().Create(ctx, doomed, metav1.CreateOptions{})
	must(t, err)
	must(t, f.Host.Client.CoreV1().Namespaces().Delete(ctx, doomed.Name, metav1.DeleteOptions{}))

	step("credentials work in their own cluster only", func(t *testing.T) {
		cert, key, err := member.ClientCert("carol", "system:masters")
		must(t, err)
		config := rest.AnonymousClientConfig(member.Config)
		config.CertData, config.KeyData = cert, key
		clusterID(t, kubernetes.NewForConfigOrDie(config))

		config = rest.CopyConfig(member.Config)
		config.BearerToken = f.Host.Token(AtollUser)
		if err := getNode(ctx, kubernetes.NewForConfigOrDie(config)); !apierrors.IsUnauthorized(err) {
			t.Errorf("with the host's token: got %v, want Unauthorized", err)
		}
		config.CAData = f.Host.CA
		wantError(t, getNode(ctx, kubernetes.NewForConfigOrDie(config)), "unknown authority")
	})

	step("a hung cluster answers once resumed", func(t *testing.T) {
		must(t, member.AddNode(ctx, "node", map[string]string{"zone": "a"}))
		must(t, member.Resume())
		must(t, member.Hang())
		must(t, member.Hang())
		brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		if err := getNode(brief, member.Client); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want no answer", err)
		}
		must(t, member.Resume())
		must(t, getNode(ctx, member.Client))
	})

	step("a restart keeps the data and the ID", func(t *testing.T) {
		must(t, getNode(ctx, clientFor(t, member, AtollUser)))
		must(t, member.Kill())
		if err := getNode(ctx, member.Client); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("got %v, want a refused connection", err)
		}
		wantError(t, member.Hang(), "not running")
		must(t, member.Restart(ctx))
		must(t, getNode(ctx, member.Client))
		if got := clusterID(t, member.Client); got != id {
			t.Errorf("the ID changed from %s to %s", id, got)
		}
	})

	step("a rebuild loses both", func(t *testing.T) {
		must(t, member.Rebuild(ctx))
		if err := getNode(ctx, member.Client); !apierrors.IsNotFound(err) {
			t.Errorf("got %v, want NotFound", err)
		}
		if clusterID(t, member.Client) == id {
			t.Error("the ID is unchanged")
		}
	})

	step("each request is counted once", func(t *testing.T) {
		accounts := clientFor(t, member, AtollUser).CoreV1().ServiceAccounts("default")
		_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "atoll-robot"}},
			metav1.CreateOptions{})
		must(t, err)
		watch, err := accounts.Watch(ctx, metav1.ListOptions{})
		must(t, err)
		watch.Stop()
		issued, err := accounts.CreateToken(ctx, "atoll-robot", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		must(t, err)
		config := rest.CopyConfig(member.Config)
		config.BearerToken = issued.Status.Token
		if err := getNode(ctx, kubernetes.NewForConfigOrDie(config)); !apierrors.IsForbidden(err) {
			t.Errorf("as the service account: got %v, want Forbidden", err)
		}
		got, err := member.Requests()
		must(t, err)
		want := []Request{
			{User: "atoll", Verb: "get", Resource: "nodes", Name: "node"}, // from before the restart
			{User: "atoll", Verb: "create", Resource: "serviceaccounts", Namespace: "default"},
			{User: "atoll", Verb: "watch", Resource: "serviceaccounts", Namespace: "default"},
			{
				User: "atoll", Verb: "create", Resource: "serviceaccounts", Subresource: "token", Namespace: "default",
				Name: "atoll-robot",
			},
			{User: "system:serviceaccount:default:atoll-robot", Verb: "get", Resource: "nodes", Name: "node"},
		}
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Request{}, "URI", "Time")); diff != "" {
			t.Errorf("requests (-want +got):\n%s", diff)
		}
	})

	step("a namespace finishes deleting", func(t *testing.T) {
		eventually(t, func() bool {
			_, err := f.Host.Client.CoreV1().Namespaces().Get(ctx, doomed.Name, metav1.GetOptions{})
			return apierrors.IsNotFound(err)
		})
	})

	step("CRDs are served once installed", func(t *testing.T) {
		must(t, f.Host.installCRDs(ctx, filepath.Join("testdata", "crds")))
		kubectl, err := StartProcess(filepath.Join(f.Dir, "kubectl.log"), f.Binaries.Kubectl,
			"--kubeconfig", f.Kubeconfig, "--cache-dir", t.TempDir(), "get", "widgets")
		must(t, err)
		if err := kubectl.Wait(); err != nil {
			t.Errorf("kubectl: %v\n%s", err, kubectl.Log())
		}
	})

	step("a member is added, after a cancelled attempt", func(t *testing.T) {
		_, err := f.AddMember(ctx, "one")
		wantError(t, err, "already has")
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		if _, err := f.AddMember(cancelled, "two"); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want it cancelled", err)
		}
		added, err := f.AddMember(ctx, "two")
		must(t, err)
		file, err := clientcmd.LoadFromFile(f.Kubeconfig)
		must(t, err)
		config, err := clientcmd.NewNonInteractiveClientConfig(*file, "two", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
		must(t, err)
		if clusterID(t, kubernetes.NewForConfigOrDie(config)) != clusterID(t, added.Client) {
			t.Error("the context named two leads to another cluster")
		}
	})

	step("Close leaves nothing, not even a hung server", func(t *testing.T) {
		must(t, member.Hang())
		must(t, f.Close())
		if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
			t.Errorf("a child process is left: wait4 gave %v", err)
		}
		_, err := f.AddMember(ctx, "late")
		wantError(t, err, "closed")
		if _, err := os.Stat(f.Dir); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s is left: %v", f.Dir, err)
		}
	})
}

func TestStartRefusesBadNames(t *testing.T) {
	for name, test := range map[string]struct {
		members []string
		want    string
	}{
		"the host's name": {[]string{"host"}, `already has a cluster named "host"`},
		"one name twice":  {[]string{"a", "b", "a"}, `already has a cluster named "a"`},
		"a path":          {[]string{"a/b"}, `"a/b" cannot name a cluster`},
		"an empty name":   {[]string{""}, `"" cannot name a cluster`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Start(t.Context(), Options{Members: test.members})
			wantError(t, err, test.want)
		})
	}
}

func clusterID(t *testing.T, client kubernetes.Interface) types.UID {
	t.Helper()
	namespace, err := client.CoreV1().Namespaces().Get(t.Context(), "kube-system", metav1.GetOptions{})
	must(t, err)
	return namespace.UID
}

func clientFor(t *testing.T, c *Cluster, user string) kubernetes.Interface {
	t.Helper()
	data, err := c.KubeconfigFor(user)
	must(t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(data)
	must(t, err)
	return kubernetes.NewForConfigOrDie(config)
}

func getNode(ctx context.Context, client kubernetes.Interface) error {
	_, err := client.CoreV1().Nodes().Get(ctx, "node", metav1.GetOptions{})
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return condition(), nil }))
}
