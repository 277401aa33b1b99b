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
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// laggingHost is a proxy between a controller-manager and the host. It blocks each deletion at its first live read,
// which is the read of its source. It can also freeze the watches, so that the controller-manager's caches miss what
// the test changes. The watch of Works is never frozen, because it carries the agents' confirmation requests.
type laggingHost struct {
	e          *framework.Env
	kubeconfig string
	audit      *framework.Audit
	// frozen and thawed are each closed once, in this order.
	frozen, thawed chan struct{}

	mu sync.Mutex
	// stopped maps the channel that releases each blocked read to the name of its source.
	stopped map[chan struct{}]string
}

func newLaggingHost(e *framework.Env) *laggingHost {
	g := e.NewGateway(host)
	h := &laggingHost{
		e: e, kubeconfig: e.WriteFile("kubeconfig", e.KubeconfigThrough(g), 0o600), audit: e.StartAudit(),
		frozen: make(chan struct{}), thawed: make(chan struct{}), stopped: map[chan struct{}]string{},
	}
	g.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		folder, name := path.Split(r.URL.Path)
		if r.Method == http.MethodGet && strings.HasSuffix(folder, "/federatednamespaces/") {
			h.block(r.Context(), name)
		}
		if _, wrapped := w.(laggingWatch); wrapped || r.URL.Query().Get("watch") != "true" || name == "works" {
			return false
		}
		again := r.Clone(r.Context())
		again.URL.Path = framework.GatewayPrefix + r.URL.Path
		g.Config.Handler.ServeHTTP(laggingWatch{w, h, r.Context().Done()}, again)
		return true
	})
	return h
}

// start runs a controller-manager behind h, with no deletion delay. It has a worker for each blocked deletion. Its
// members stay Ready on a slow machine, because a restarted lane would look like a rejected deletion.
func (h *laggingHost) start() {
	h.e.Helper()
	h.e.StartManager("--kubeconfig", h.kubeconfig, framework.NoDeletionDelay, framework.LargeDeletionBudget,
		"--member-workers=20", "--cluster-health-timeout=1m")
}

func (h *laggingHost) block(ctx context.Context, source string) {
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

// awaitStopped waits until a deletion in c is blocked for each of the sources. It fails the test if c got a deletion.
func (h *laggingHost) awaitStopped(c *testbed.Cluster, sources ...string) {
	h.e.Helper()
	h.e.Eventually(fmt.Sprintf("%d deletions in %s to ask the host", len(sources), c.Name), func() error {
		h.audit.WantNoDeletes(c)
		h.mu.Lock()
		defer h.mu.Unlock()
		got := 0
		for _, source := range h.stopped {
			if slices.Contains(sources, source) {
				got++
			}
		}
		return framework.ErrorUnless(got == len(sources), "%d do", got)
	})
}

// wantRefused lets the sources' deletions in c read the host, and checks that nothing is deleted. An attempt has ended
// once its retry is blocked.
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
	h.audit.WantNoDeletes(c)
}

func (h *laggingHost) freeze() { close(h.frozen) }

// thaw lets the watches catch up, and stops blocking reads.
func (h *laggingHost) thaw() { close(h.thawed) }

// laggingWatch is a watch response that sends nothing while its host is frozen.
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

// According to the controller-manager's caches each deletion is due, but its cause has been undone on the host.
func testDeletionRereadsItsCause(e *framework.Env) {
	h := newLaggingHost(e)
	h.start()
	e.Join(eu, us, ap, host)
	e.SetMemberLabel("mistyped", "yes", "eu", "us")
	e.SetMemberLabel("pruned", "yes", "eu")
	full := profileSpec{Manifests: e.Manifests(framework.SettingsConfigMap, framework.DenyAllPolicy)}
	trimmed := profileSpec{Manifests: e.Manifests(framework.SettingsConfigMap)}
	withProfile := func(profile string) spec {
		e.SetProfile(profile, full)
		s := e.SampleSpec("", "", "eu")
		s.Profiles, s.Manifests = []string{profile}, nil
		return s
	}

	patch := func(patch string) func(string) { return func(name string) { e.PatchSource(name, patch) } }
	deselect := func(name string) { e.PlaceOnlyIn(name, "us") }
	trim := func(name string) { e.SetManifests(name, framework.SettingsConfigMap) }
	cases := []*struct {
		what        string
		spec        spec
		cause, undo func(name string)
		// end is the reason once the caches have caught up, or empty if the source is gone.
		end string

		framework.TeamNamespace
	}{
		{what: "removal, but the member's label is restored",
			spec:  framework.SelectingLabel("mistyped", e.SampleSpec("", "Delete")),
			cause: func(string) { e.SetMemberLabel("mistyped", "yse", "eu") },
			undo:  func(string) { e.SetMemberLabel("mistyped", "yes", "eu") }, end: "Synced"},
		{what: "removal, but deselectPolicy is Retain", spec: e.SampleSpec("", "DeleteContents", "eu", "us"),
			cause: deselect, undo: patch(`{"spec":{"deselectPolicy":"Retain"}}`), end: "Synced"},
		{what: "removal, but the source is paused", spec: e.SampleSpec("", "Delete", "eu", "us"),
			cause: deselect, undo: patch(`{"spec":{"paused":true}}`), end: "Paused"},
		{what: "removal, but the source lacks a profile", spec: e.SampleSpec("", "Delete", "eu", "us"),
			cause: deselect, undo: patch(`{"spec":{"profiles":["missing"]}}`), end: "MissingReference"},
		{what: "removal, but deletionPolicy is Retain", spec: e.SampleSpec("Delete", "", "eu"),
			cause: e.DeleteSource, undo: patch(`{"spec":{"deletionPolicy":"Retain"}}`)},
		{what: "removal, but the finalizer is taken off", spec: e.SampleSpec("Delete", "", "eu"),
			cause: e.DeleteSource, undo: patch(`{"metadata":{"finalizers":null}}`)},

		{what: "pruning, but the manifest is restored", spec: e.SampleSpec("", "", "eu"),
			cause: trim, undo: func(name string) {
				e.SetManifests(name, framework.SettingsConfigMap, framework.DenyAllPolicy)
			}, end: "Synced"},
		{what: "pruning, but the profile is restored", spec: withProfile("restored"),
			cause: func(string) { e.SetProfile("restored", trimmed) },
			undo:  func(string) { e.SetProfile("restored", full) }, end: "Synced"},
		{what: "pruning, but the profile is deleted", spec: withProfile("deleted"),
			cause: func(string) { e.SetProfile("deleted", trimmed) },
			undo: func(string) {
				e.NoError(e.Profiles.Delete(e.Ctx, "deleted", metav1.DeleteOptions{}))
			}, end: "MissingReference"},
		{what: "pruning, but the source is paused", spec: e.SampleSpec("", "", "eu"),
			cause: trim, undo: patch(`{"spec":{"paused":true}}`), end: "Paused"},
		{what: "pruning, but the source is deleted under Retain", spec: e.SampleSpec("", "", "eu"),
			cause: trim, undo: e.DeleteSource},
		{what: "pruning, but the member has left the placement", spec: framework.SelectingLabel("pruned", e.SampleSpec("", "")),
			cause: trim, undo: func(string) { e.SetMemberLabel("pruned", "no", "eu") }, end: "NoClusters"},
	}
	var inEU []string
	for _, c := range cases {
		c.Name = framework.UniqueName("reread")
		inEU = append(inEU, c.Name)
		e.Federate(c.Name, c.spec)
	}
	for _, c := range cases {
		e.AwaitSourceReason(c.Name, "Synced")
		c.TeamNamespace = e.AddTeamObject(eu, c.Name)
	}
	// A change to a Cluster affects all its sources, so each of these cases has its own member.
	inUS := e.AddTeamObject(us, e.FederateAndWait(e.SampleSpec("Delete", "", "us"), 1))
	inAP := e.AddTeamObject(ap, e.FederateAndWait(e.SampleSpec("Delete", "", "ap"), 1))
	bare := e.SampleSpec("Delete", "", host.Name)
	bare.Manifests = nil
	onHost := e.GetNamespace(host, e.FederateAndWait(bare, 1))
	e.CleanUpHostNamespace(onHost.Name)

	for _, c := range cases {
		c.cause(c.Name)
	}
	for _, name := range []string{inUS.Name, inAP.Name, onHost.Name} {
		e.DeleteSource(name)
	}
	for c, names := range map[*testbed.Cluster][]string{eu: inEU, us: {inUS.Name}, ap: {inAP.Name}, host: {onHost.Name}} {
		h.awaitStopped(c, names...)
	}
	h.freeze()
	// The garbage collector would delete an agent's RBAC with its Cluster, and so stop its confirmation requests.
	if e.IsPull() {
		for _, member := range []string{"us", "ap"} {
			e.PatchNamespace(host, v1alpha1.MemberNamespace(member), `{"metadata":{"ownerReferences":null}}`)
		}
	}

	for _, c := range cases {
		c.undo(c.Name)
	}
	h.wantRefused(eu, inEU...)

	e.SetSecretOrigin(onHost.Name, "regcred", secretData{"key": []byte("value")})
	h.wantRefused(host, onHost.Name)

	e.PatchMember("us", `{"spec":{"paused":true}}`)
	h.wantRefused(us, inUS.Name)
	e.PatchMember("us", `{"spec":{"paused":false,"accepted":false}}`)
	h.wantRefused(us, inUS.Name)
	e.Unjoin("us")
	e.CreateCluster("us", us)
	h.wantRefused(us, inUS.Name)

	e.PatchMember("ap", `{"metadata":{"finalizers":["example.com/hold"]}}`)
	letGo := sync.OnceFunc(func() { e.PatchMember("ap", `{"metadata":{"finalizers":null}}`) })
	e.Cleanup(letGo)
	e.Unjoin("ap")
	h.wantRefused(ap, inAP.Name)
	letGo()
	h.wantRefused(ap, inAP.Name)

	h.thaw()
	// The new Cluster us needs a namespace and an agent of its own.
	if e.IsPull() {
		e.ForceDeleteNamespace(host, v1alpha1.MemberNamespace("us"))
		e.RepointMember("us", us)
	}
	for _, c := range cases {
		e.Run(c.what, func(e *framework.Env) {
			if c.end == "" {
				e.AwaitSourceGone(c.Name)
			} else {
				e.AwaitSourceReason(c.Name, c.end)
			}
			e.WantState(framework.Intact, c.TeamNamespace)
		})
	}
	for _, name := range []string{inUS.Name, inAP.Name, onHost.Name} {
		e.AwaitSourceGone(name)
	}
	e.WantState(framework.Intact, inUS, inAP)
	e.WantNamespaceUnchanged(host, onHost)
	h.audit.WantNoDeletes(eu, us, ap, host)
}

// The watches work, so the removal is due. Each live read that could cancel it fails in turn.
func testRemovalWaitsForEveryLiveRead(e *framework.Env) {
	g := e.NewGateway(host)
	e.StartManager("--kubeconfig", e.WriteFile("kubeconfig", e.KubeconfigThrough(g), 0o600), framework.NoDeletionDelay,
		"--cluster-failure-threshold=100000")
	e.Join(host)
	name := e.FederateAndWait(spec{DeletionPolicy: "Delete"}, 1)
	a := e.StartAudit()
	for i, read := range []string{
		"/federatednamespaces/" + name, "/clusters/" + host.Name,
		"/customresourcedefinitions/federatednamespaces.federation.atoll.dev", name + "/secrets",
	} {
		var tries atomic.Int32
		g.Intercept(framework.FailRequests(func(r *http.Request) bool {
			matches := r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, read)
			if matches {
				tries.Add(1)
			}
			return matches
		}))
		if i == 0 {
			e.DeleteSource(name)
		}
		e.Eventually("a failed read of "+read, func() error { return framework.ErrorUnless(tries.Load() > 0, "there is none") })
	}
	e.AwaitSourceReason(name, "Progressing", "the host has not confirmed the deletion", "origins")
	a.WantNoDeletes(host)
}
