package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// laggingHost stands between a controller-manager and the host. It stops each deletion at its first live
// read, that of its source, and can keep the watches from learning what the test does meanwhile. That of Works goes on,
// since it brings the agents' questions.
type laggingHost struct {
	e          *env
	kubeconfig string
	audit      *audit
	// frozen and thawed are each closed once, in this order.
	frozen, thawed chan struct{}

	mu sync.Mutex
	// stopped has the source of each read that waits, by the channel that lets it go on.
	stopped map[chan struct{}]string
}

func (e *env) laggingHost() *laggingHost {
	g := e.gateway(host)
	h := &laggingHost{
		e: e, kubeconfig: e.writeFile("kubeconfig", e.kubeconfigThrough(g), 0o600), audit: e.audit(),
		frozen: make(chan struct{}), thawed: make(chan struct{}), stopped: map[chan struct{}]string{},
	}
	g.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		folder, name := path.Split(r.URL.Path)
		if r.Method == http.MethodGet && strings.HasSuffix(folder, "/federatednamespaces/") {
			h.detain(r.Context(), name)
		}
		if _, wrapped := w.(laggingWatch); wrapped || r.URL.Query().Get("watch") != "true" || name == "works" {
			return false
		}
		again := r.Clone(r.Context())
		again.URL.Path = gatewayPrefix + r.URL.Path
		g.Config.Handler.ServeHTTP(laggingWatch{w, h, r.Context().Done()}, again)
		return true
	})
	return h
}

// start runs a controller-manager behind h with no delay. It has a worker for each deletion that is stopped,
// and its members stay Ready on a slow machine, since a lane that starts anew would pass for a refusal.
func (h *laggingHost) start() {
	h.e.Helper()
	h.e.start("--kubeconfig", h.kubeconfig, noDelay, noCrowd, "--member-workers=20", "--cluster-health-timeout=1m")
}

func (h *laggingHost) detain(ctx context.Context, source string) {
	admitted := make(chan struct{})
	h.mu.Lock()
	h.stopped[admitted] = source
	h.mu.Unlock()
	select {
	case <-admitted:
	case <-h.thawed:
	case <-ctx.Done():
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.stopped, admitted)
}

// awaitStopped waits for sources to be about to delete in c, and fails the test if one has.
func (h *laggingHost) awaitStopped(c *testbed.Cluster, sources ...string) {
	h.e.Helper()
	h.e.eventually(fmt.Sprintf("%d deletions in %s to ask the host", len(sources), c.Name), func() error {
		h.audit.wantNoDeletes(c)
		h.mu.Lock()
		defer h.mu.Unlock()
		got := 0
		for _, source := range h.stopped {
			if slices.Contains(sources, source) {
				got++
			}
		}
		return unless(got == len(sources), "%d do", got)
	})
}

// wantRefused lets the deletions of sources in c read the host. That they come back to try again shows their end.
func (h *laggingHost) wantRefused(c *testbed.Cluster, sources ...string) {
	h.e.Helper()
	h.awaitStopped(c, sources...)
	h.mu.Lock()
	for admitted, source := range h.stopped {
		if slices.Contains(sources, source) {
			close(admitted)
			delete(h.stopped, admitted)
		}
	}
	h.mu.Unlock()
	h.awaitStopped(c, sources...)
	h.audit.wantNoDeletes(c)
}

func (h *laggingHost) freeze() { close(h.frozen) }

// thaw lets the watches catch up, and stops no read from then on.
func (h *laggingHost) thaw() { close(h.thawed) }

// laggingWatch is a response that stands still while its host is frozen.
type laggingWatch struct {
	http.ResponseWriter
	host  *laggingHost
	ended <-chan struct{}
}

func (w laggingWatch) Write(data []byte) (int, error) {
	select {
	case <-w.host.frozen:
		select {
		case <-w.host.thawed:
		case <-w.ended:
		}
	default:
	}
	return w.ResponseWriter.Write(data)
}

func (w laggingWatch) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Each deletion is due by all that the controller-manager's caches say, but its cause has been undone.
func testDeletionRereadsItsCause(e *env) {
	h := e.laggingHost()
	h.start()
	e.join(eu, us, ap, host)
	e.setMemberLabel("mistyped", "yes", "eu", "us")
	e.setMemberLabel("pruned", "yes", "eu")
	full, trimmed := profileSpec{Manifests: e.manifests(settings, denyAll)}, profileSpec{Manifests: e.manifests(settings)}
	withProfile := func(profile string) spec {
		e.setProfile(profile, full)
		s := e.furnished("", "", "eu")
		s.Profiles, s.Manifests = []string{profile}, nil
		return s
	}

	patch := func(patch string) func(string) { return func(name string) { e.patchSource(name, patch) } }
	deselect := func(name string) { e.placeOnlyIn(name, "us") }
	trim := func(name string) { e.setManifests(name, settings) }
	cases := []*struct {
		what        string
		spec        spec
		cause, undo func(name string)
		// end is the reason once the caches have caught up, or empty if the source is gone.
		end string

		tenancy
	}{
		{what: "removal, but the member's label is restored", spec: selecting("mistyped", e.furnished("", "Delete")),
			cause: func(string) { e.setMemberLabel("mistyped", "yse", "eu") },
			undo:  func(string) { e.setMemberLabel("mistyped", "yes", "eu") }, end: "Synced"},
		{what: "removal, but deselectPolicy is Retain", spec: e.furnished("", "DeleteContents", "eu", "us"),
			cause: deselect, undo: patch(`{"spec":{"deselectPolicy":"Retain"}}`), end: "Synced"},
		{what: "removal, but the source is paused", spec: e.furnished("", "Delete", "eu", "us"),
			cause: deselect, undo: patch(`{"spec":{"paused":true}}`), end: "Paused"},
		{what: "removal, but the source lacks a profile", spec: e.furnished("", "Delete", "eu", "us"),
			cause: deselect, undo: patch(`{"spec":{"profiles":["missing"]}}`), end: "MissingReference"},
		{what: "removal, but deletionPolicy is Retain", spec: e.furnished("Delete", "", "eu"),
			cause: e.requestDeletion, undo: patch(`{"spec":{"deletionPolicy":"Retain"}}`)},
		{what: "removal, but the finalizer is taken off", spec: e.furnished("Delete", "", "eu"),
			cause: e.requestDeletion, undo: patch(`{"metadata":{"finalizers":null}}`)},

		{what: "pruning, but the manifest is restored", spec: e.furnished("", "", "eu"),
			cause: trim, undo: func(name string) { e.setManifests(name, settings, denyAll) }, end: "Synced"},
		{what: "pruning, but the profile is restored", spec: withProfile("restored"),
			cause: func(string) { e.setProfile("restored", trimmed) },
			undo:  func(string) { e.setProfile("restored", full) }, end: "Synced"},
		{what: "pruning, but the profile is deleted", spec: withProfile("deleted"),
			cause: func(string) { e.setProfile("deleted", trimmed) },
			undo:  func(string) { e.check(profiles.Delete(e.ctx, "deleted", metav1.DeleteOptions{})) }, end: "MissingReference"},
		{what: "pruning, but the source is paused", spec: e.furnished("", "", "eu"),
			cause: trim, undo: patch(`{"spec":{"paused":true}}`), end: "Paused"},
		{what: "pruning, but the source is deleted under Retain", spec: e.furnished("", "", "eu"),
			cause: trim, undo: e.requestDeletion},
		{what: "pruning, but the member has left the placement", spec: selecting("pruned", e.furnished("", "")),
			cause: trim, undo: func(string) { e.setMemberLabel("pruned", "no", "eu") }, end: "NoClusters"},
	}
	var inEU []string
	for _, c := range cases {
		c.name = unique("reread")
		inEU = append(inEU, c.name)
		e.federate(c.name, c.spec)
	}
	for _, c := range cases {
		e.awaitVerdict(c.name, "Synced")
		c.tenancy = e.moveIn(eu, c.name)
	}
	// What happens to a Cluster concerns all its sources, so these have a member each.
	inUS := e.moveIn(us, e.federated(e.furnished("Delete", "", "us"), 1))
	inAP := e.moveIn(ap, e.federated(e.furnished("Delete", "", "ap"), 1))
	bare := e.furnished("Delete", "", host.Name)
	bare.Manifests = nil
	onHost := e.namespace(host, e.federated(bare, 1))
	e.deleteFromHostAtTheEnd(onHost.Name)

	for _, c := range cases {
		c.cause(c.name)
	}
	for _, name := range []string{inUS.name, inAP.name, onHost.Name} {
		e.requestDeletion(name)
	}
	for c, names := range map[*testbed.Cluster][]string{eu: inEU, us: {inUS.name}, ap: {inAP.name}, host: {onHost.Name}} {
		h.awaitStopped(c, names...)
	}
	h.freeze()
	// The garbage collector would take an agent's access with its Cluster, and so end its questions.
	if e.pull != nil {
		for _, member := range []string{"us", "ap"} {
			e.patchNamespace(host, v1alpha1.MemberNamespace(member), `{"metadata":{"ownerReferences":null}}`)
		}
	}

	for _, c := range cases {
		c.undo(c.name)
	}
	h.wantRefused(eu, inEU...)

	e.setOrigin(onHost.Name, "regcred", secretData{"key": []byte("value")})
	h.wantRefused(host, onHost.Name)

	e.patchMember("us", `{"spec":{"paused":true}}`)
	h.wantRefused(us, inUS.name)
	e.patchMember("us", `{"spec":{"paused":false,"accepted":false}}`)
	h.wantRefused(us, inUS.name)
	e.unjoin("us")
	e.createCluster("us", us)
	h.wantRefused(us, inUS.name)

	e.patchMember("ap", `{"metadata":{"finalizers":["example.com/hold"]}}`)
	letGo := sync.OnceFunc(func() { e.patchMember("ap", `{"metadata":{"finalizers":null}}`) })
	e.Cleanup(letGo)
	e.unjoin("ap")
	h.wantRefused(ap, inAP.name)
	letGo()
	h.wantRefused(ap, inAP.name)

	h.thaw()
	// The new Cluster us needs a namespace and an agent of its own.
	if e.pull != nil {
		e.dropNamespace(host, v1alpha1.MemberNamespace("us"))
		e.pull.replace("us", &pullMember{cluster: us})
		e.pull.run()
	}
	for _, c := range cases {
		e.run(c.what, func(e *env) {
			if c.end == "" {
				e.awaitFinalized(c.name)
			} else {
				e.awaitVerdict(c.name, c.end)
			}
			e.wantFate(intact, c.tenancy)
		})
	}
	for _, name := range []string{inUS.name, inAP.name, onHost.Name} {
		e.awaitFinalized(name)
	}
	e.wantFate(intact, inUS, inAP)
	e.wantUntouched(host, onHost)
	h.audit.wantNoDeletes(eu, us, ap, host)
}

// The watches work, so the removal is due. Each read that could call it off fails in turn.
func testRemovalWaitsForEveryLiveRead(e *env) {
	g := e.gateway(host)
	e.start("--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(g), 0o600), noDelay, "--cluster-failure-threshold=100000")
	e.join(host)
	name := e.federated(spec{DeletionPolicy: "Delete"}, 1)
	a := e.audit()
	for i, read := range []string{
		"/federatednamespaces/" + name, "/clusters/" + host.Name, "/customresourcedefinitions/federatednamespaces.federation.atoll.dev", name + "/secrets",
	} {
		var tries atomic.Int32
		g.intercept(failing(func(r *http.Request) bool {
			matches := r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, read)
			if matches {
				tries.Add(1)
			}
			return matches
		}))
		if i == 0 {
			e.requestDeletion(name)
		}
		e.eventually("a failed read of "+read, func() error { return unless(tries.Load() > 0, "there is none") })
	}
	e.awaitVerdict(name, "Progressing", "the host has not confirmed the deletion", "origins")
	a.wantNoDeletes(host)
}
