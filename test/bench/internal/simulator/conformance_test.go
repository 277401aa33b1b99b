package simulator

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/test/localfleet"
)

func TestAClientGetsWhatARealServerGives(t *testing.T) {
	fleet, err := localfleet.Start(t.Context(), localfleet.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, fleet.Close()) })
	fleet.Host.StopControllers()
	sim, simulated := start(t)

	for name, mediaType := range map[string]string{"json": runtime.ContentTypeJSON, "protobuf": runtime.ContentTypeProtobuf} {
		t.Run(name, func(t *testing.T) {
			want := runRequests(t, fleet.Host.Config, name, mediaType)
			got := runRequests(t, simulated, name, mediaType)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("the answers differ (-real +simulated):\n%s", diff)
			}
		})
	}
	must(t, sim.Check())
}

// transcript records the responses that a client got, without the values that differ between any two servers.
type transcript struct {
	t     *testing.T
	lines []string
}

var unique = regexp.MustCompile(`"(uid|resourceVersion|creationTimestamp|time)": "[^"]+"`)

func (tr *transcript) record(step string, response any, err error) {
	if err != nil {
		response = apierrors.ReasonForError(err)
	}
	text, err := json.MarshalIndent(response, "", " ")
	must(tr.t, err)
	tr.lines = append(tr.lines, step+": "+unique.ReplaceAllString(string(text), `"$1": "set"`))
}

// recordEvents reads each watch up to its next event of a type.
func (tr *transcript) recordEvents(until watch.EventType, watches ...watch.Interface) {
	for _, w := range watches {
		for seen := watch.EventType(""); seen != until; {
			e, open := <-w.ResultChan()
			if !open {
				tr.t.Fatalf("a watch has ended before an event %s", until)
			}
			seen = e.Type
			if seen != watch.Bookmark || until == watch.Bookmark {
				tr.record("event", e, nil)
			}
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// runRequests sends the requests that Atoll does, on a namespace with the given name.
func runRequests(t *testing.T, config *rest.Config, name, mediaType string) []string {
	ctx, tr := t.Context(), &transcript{t: t}
	config = rest.CopyConfig(config)
	config.ContentType, config.QPS = mediaType, -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil {
				tr.record(r.Method+" "+r.URL.Path,
					[]string{response.Proto, response.Status, response.Header.Get("Content-Type")}, nil)
			}
			return response, err
		})
	})
	client := kubernetes.NewForConfigOrDie(config)
	whole := client.CoreV1().Namespaces()
	partial := metadata.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	force := metav1.PatchOptions{FieldManager: "atoll", Force: new(true), FieldValidation: metav1.FieldValidationStrict}
	apply := func(step, mark, owner string, uid types.UID, version string) *metav1.PartialObjectMetadata {
		body, err := json.Marshal(metav1.PartialObjectMetadata{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			ObjectMeta: metav1.ObjectMeta{
				Name: name, UID: uid, ResourceVersion: version, Labels: map[string]string{"mark": mark},
				Annotations: map[string]string{"owner": owner},
			},
		})
		must(t, err)
		response, err := partial.Patch(ctx, name, types.ApplyPatchType, body, force)
		tr.record(step, response, err)
		return response
	}

	const otherUID = "00000000-0000-0000-0000-000000000000"
	apply("update of an absent object", name, "a", otherUID, "1")
	created := apply("create", name, "a", "", "1")
	apply("create of a present object", name, "a", "", "1")
	apply("update with another UID", name, "b", otherUID, "")
	same := apply("update that changes nothing", name, "a", created.UID, created.ResourceVersion)
	tr.record("keeps the version", same.ResourceVersion == created.ResourceVersion, nil)

	marked := metav1.ListOptions{LabelSelector: "mark=" + name, Limit: 500}
	wholeList, err := whole.List(ctx, marked)
	tr.record("list", wholeList, err)
	partialList, err := partial.List(ctx, marked)
	tr.record("list of metadata", partialList, err)
	streaming := metav1.ListOptions{
		LabelSelector: marked.LabelSelector, SendInitialEvents: new(true), AllowWatchBookmarks: true,
		ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, TimeoutSeconds: new(int64(120)),
	}
	wholeWatch, err := whole.Watch(ctx, streaming)
	must(t, err)
	partialWatch, err := partial.Watch(ctx, streaming)
	must(t, err)
	tr.recordEvents(watch.Bookmark, wholeWatch, partialWatch)

	updated := apply("update", name, "b", created.UID, created.ResourceVersion)
	tr.record("keeps the identity", updated.UID == created.UID &&
		updated.CreationTimestamp.Equal(&created.CreationTimestamp), nil)
	resumed, err := partial.Watch(ctx,
		metav1.ListOptions{LabelSelector: marked.LabelSelector, ResourceVersion: created.ResourceVersion})
	must(t, err)
	tr.recordEvents(watch.Modified, wholeWatch, partialWatch, resumed)
	apply("update of an old version", name, "c", created.UID, created.ResourceVersion)
	apply("update that leaves the selector", "other", "b", updated.UID, updated.ResourceVersion)
	tr.recordEvents(watch.Deleted, wholeWatch, partialWatch)
	system, err := whole.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	tr.record("kube-system", system, err)

	body := fmt.Appendf(nil,
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","resourceVersion":"1"},"spec":{`+
			`"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},`+
			`"spec":{"containers":[{"name":"app","image":"example.com/app:1","ports":[{"containerPort":8080}]}]}}}}`)
	_, err = client.AppsV1().Deployments("absent").Patch(ctx, "web", types.ApplyPatchType, body, force)
	tr.record("Deployment without its namespace", nil, err)
	apps := client.AppsV1().Deployments(name)
	deployment, err := apps.Patch(ctx, "web", types.ApplyPatchType, body, force)
	tr.record("Deployment", deployment, err)
	tr.record("delete with another UID", nil, apps.Delete(ctx, "web", *metav1.NewPreconditionDeleteOptions(otherUID)))
	tr.record("delete", nil, apps.Delete(ctx, "web", *metav1.NewPreconditionDeleteOptions(string(deployment.UID))))
	_, err = apps.Get(ctx, "web", metav1.GetOptions{})
	tr.record("get of what is deleted", nil, err)
	quotas, err := client.CoreV1().ResourceQuotas("").List(ctx, marked)
	tr.record("list of another kind", meta.LenList(quotas), err)
	return tr.lines
}
