package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// markup returns text that adds an element if a page doesn't escape it. It starts with a tag that says where it is from.
// A page must show the part that markupShown returns.
func markup(from string) string {
	return markupShown(from) + "\"'><img id=added src=x onerror=alert(1)>\u202e"
}

func markupShown(from string) string {
	return "<" + from + ">"
}

// signsOfMarkup is a JavaScript expression for what markup would leave in a page.
const signsOfMarkup = `[
	...[...document.querySelectorAll("#added, [onerror], body script")].map((element) => element.outerHTML),
	...[...document.links].map((link) => link.href).filter((href) => !href.startsWith(location.origin)),
	...document.documentElement.outerHTML.match(/.{0,40}\u202e/g) ?? [],
]`

// crawl opens every page that can be reached from the overview, and returns their paths.
func crawl(ui *framework.UI, page *framework.Page, check func(path string)) []string {
	paths := []string{""}
	for i := 0; i < len(paths); i++ {
		page.Go(paths[i])
		check(paths[i])
		for _, href := range page.Strings("[...document.links].map((link) => link.origin + link.pathname)") {
			if path := strings.TrimPrefix(href, ui.URL); !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// refuseRoles makes a member refuse every write of a Role, with a message.
func refuseRoles(message string) framework.Interceptor {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet || !strings.Contains(r.URL.Path, "/roles") {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure, Reason: metav1.StatusReasonBadRequest, Code: http.StatusBadRequest, Message: message,
		})
		return true
	}
}

func TestUIIsHarmless(t *testing.T) {
	const password = "correct-horse-battery-staple"
	e := framework.NewEnv(t)
	e.ExpectForbidden() // the members have not been given the permissions for add-ons
	m := e.StartManagerNoElection()
	gateway := e.NewGateway(eu)
	gateway.Intercept(refuseRoles(markup("refusal")))
	e.JoinThrough(gateway)
	e.Join(us)

	// The user may do anything, so that only atollctl ui itself keeps it from reading Secrets.
	origins := e.NewOriginNamespace()
	e.Apply(host, fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: atoll-ui, namespace: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, namespace: %[1]s, name: atoll-ui}]}`, origins))
	profile := e.NewProfile(profileSpec{Copies: []v1alpha1.Copy{e.SetSecretOrigin(origins, "db", tokenData(password))}})
	name := e.NewWorkloadNamespace(spec{Profiles: []string{profile}}, 2)
	e.Object(us, name, "Secret/db").Get()
	w := e.CreateWorkload(name, "web", "placement: {clusterNames: [us]}", framework.DeploymentYAML("web", 1, framework.GoodImage))
	e.Eventually("a pod", func() error { return framework.ErrorUnless(len(w.Pods(us)) > 0, "there is none") })
	unschedulable := `{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":%s}]}}`
	e.Succeeds(us.Client.CoreV1().Pods(name).Patch(e.Ctx, w.Pods(us)[0].Name, types.MergePatchType,
		fmt.Appendf(nil, unschedulable, e.ToJSON(markup("pod"))), metav1.PatchOptions{}, "status"))
	addon := framework.UniqueName("addon")
	e.Apply(host, fmt.Sprintf(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedAddon, metadata: {name: %s},
  spec: {manifests: [%s]}}`, addon, placedIn(name, emptyConfigMap("addon"))))

	audit := e.StartAudit()
	token := e.ServiceAccountToken(host, origins, "atoll-ui")
	ui := e.StartUI("--kubeconfig", e.WriteFile("kubeconfig", e.KubeconfigWithToken(host, token), 0o600))
	page := e.OpenPage(ui, "")
	awaitHarmless := func(selector string, from ...string) {
		e.Helper()
		for _, source := range from {
			page.Await(selector, markupShown(source))
		}
		e.WantEqual("the signs of markup", []string{}, page.Strings(signsOfMarkup))
	}

	// These arrive as updates, which the script inserts.
	refused, invalid := framework.UniqueName("refused"), framework.UniqueName("invalid")
	e.Federate(refused, spec{Placement: inMembers(eu), Manifests: e.Manifests(
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: ` + e.ToJSON(markup("name")) + `}}`)})
	e.Federate(invalid, spec{Labels: stringMap{"team": markup("label")}})
	awaitHarmless("#problems", "refusal", "label", "pod")
	// A Node's labels can't have markup, but a Pull member's agent can report what it likes.
	m.Stop()
	e.Succeeds(e.Clusters.Patch(e.Ctx, "us", types.MergePatchType, []byte(e.ToJSON(map[string]any{"status": map[string]any{
		"region": markup("region"), "zones": []string{markup("zone")}, "kubernetesVersion": "javascript:alert(1)",
	}})), metav1.PatchOptions{}, "status"))
	awaitHarmless("#members", "region", "zone")
	page.Go("fedns/" + refused)
	awaitHarmless("#groups", "name", "refusal")

	e.NoError(page.Emulate(400, 800, "light"))
	secrets := []string{password, framework.Base64(password), token, framework.MemberToken(us), framework.Base64(framework.MemberToken(us))}
	paths := crawl(ui, page, func(path string) {
		e.WantEqual("the signs of markup in /"+path, []string{}, page.Strings(signsOfMarkup))
		e.WantEqual("the pixels by which /"+path+" scrolls sideways", []string{"0"},
			page.Strings("[String(document.documentElement.scrollWidth - document.documentElement.clientWidth)]"))
		html, err := ui.Get(e.Ctx, path)
		e.NoError(err)
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(html, secret) }) {
			e.Errorf("/%s has a Secret's data or a credential:\n%s", path, html)
		}
	})
	for _, path := range []string{"member/us", "fedns/" + name, "nsprofile/" + profile, w.Ref(), "fedaddon/" + addon} {
		if !slices.Contains(paths, path) {
			e.Errorf("no link leads to %s; the pages are %q", path, paths)
		}
	}

	page.ExpectFailedRequests = true // the search is no label selector, and the path is no object
	query := url.Values{"q": {markup("q")}, "member": {"javascript:alert(1)"}, "region": {markup("r")}, "state": {markup("s")}}
	page.Go("?" + query.Encode())
	page.AwaitValue(`document.querySelector("#q").value.startsWith("<q>\"'><img")`, "true")
	awaitHarmless("#search", "r", "s")
	page.Go("member/" + url.PathEscape(markup("path")))
	awaitHarmless("#notice", "path")

	requests := audit.Requests(host, func(r localfleet.Request) bool { return r.User == "system:serviceaccount:"+origins+":atoll-ui" })
	e.NoError(framework.ErrorUnless(len(requests) > 0, "the audit log has no request of atollctl ui"))
	for _, r := range requests {
		if r.IsWrite() || r.Resource == "secrets" {
			e.Errorf("atollctl ui has sent %s %s", r.Verb, r.URI)
		}
	}
	wantTokenAndHostChecked(e, ui)
}

func wantTokenAndHostChecked(e *framework.Env, ui *framework.UI) {
	for what, edit := range map[string]func(*http.Request){
		"without the token":   func(r *http.Request) { r.URL.Path = "/" },
		"with another's Host": func(r *http.Request) { r.Host = "example.com" },
	} {
		request, err := http.NewRequestWithContext(e.Ctx, http.MethodGet, ui.URL, nil)
		e.NoError(err)
		edit(request)
		response, err := http.DefaultClient.Do(request)
		e.NoError(err)
		e.NoError(response.Body.Close())
		e.WantEqual("the status "+what, http.StatusForbidden, response.StatusCode)
	}
}

func TestUIShowsATeamItsOwn(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManagerNoElection()
	e.RunFakeKubelets(eu)
	e.Join(eu)
	theirs := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 1), "theirs", "", emptyConfigMap("theirs"))
	ours := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 1), "web", "", framework.DeploymentYAML("web", 1, framework.GoodImage))
	viewer := withTeamRole(e, ours.Namespace, "viewer")
	config, err := clientcmd.LoadFromFile(strings.TrimPrefix(viewer, "--kubeconfig="))
	e.NoError(err)
	config.Contexts[config.CurrentContext].Namespace = ours.Namespace
	withNamespace, err := clientcmd.Write(*config)
	e.NoError(err)

	for how, flags := range map[string][]string{
		"with -n":          {viewer, "-n", ours.Namespace},
		"from its context": {"--kubeconfig", e.WriteFile("kubeconfig", withNamespace, 0o600)},
	} {
		e.Run(how, func(e *framework.Env) {
			ui := e.StartUI(flags...)
			page := e.OpenPage(ui, "")
			page.Await("#totals", "1 of 1 Healthy")
			ours.In(e).BreakPods(eu)
			page.Await("#totals", "0 of 1 Healthy")
			ours.In(e).FixPods(eu)
			paths := crawl(ui, page, func(string) { page.AwaitNot("body", "theirs", theirs.Namespace, "forbidden") })
			e.WantEqual("the pages", []string{"", "fedwl", ours.Ref()}, paths)

			page.ExpectFailedRequests = true
			page.Go(theirs.Ref())
			page.Await("#notice", "only what is in "+ours.Namespace)
		})
	}
	e.Atollctl("ui", viewer).Want(1, "forbidden", "ui -n NAMESPACE")
	e.Atollctl("ui", viewer, "-n", theirs.Namespace).Want(1, "forbidden")
}
