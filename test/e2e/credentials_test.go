package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

type (
	server = clientcmdapi.Cluster
	user   = clientcmdapi.AuthInfo
)

// deadEndpoint returns an address on which nothing listens.
func (e *env) deadEndpoint() string {
	port, err := localfleet.FreePort()
	e.check(err)
	return fmt.Sprintf("https://127.0.0.1:%d", port)
}

// tunnelTo starts an HTTP proxy that leads to c whatever it is asked for, and counts its tunnels.
func (e *env) tunnelTo(c *testbed.Cluster) (url string, tunnels *atomic.Int32) {
	tunnels = new(atomic.Int32)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		upstream, err := net.Dial("tcp", strings.TrimPrefix(c.Endpoint, "https://"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer upstream.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		tunnels.Add(1)
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	e.Cleanup(proxy.Close)
	return proxy.URL, tunnels
}

func execPlugin(command string) func(*server, *user) {
	return func(_ *server, u *user) {
		*u = user{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: command, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}}
	}
}

func skipVerification(s *server, _ *user) {
	s.InsecureSkipTLSVerify, s.CertificateAuthorityData = true, nil
}

// wantNoLeak fails the test if a secret is in the log, in a Cluster or in an event.
func (e *env) wantNoLeak(m *manager, secrets ...string) {
	e.Helper()
	objects, err := e.kubectl(host, "", "get", "members,events", "--all-namespaces", "-o", "yaml")
	e.check(err)
	// Whether a Secret is among the bodies depends on whether it was read or came by a watch.
	if strings.Contains(m.Log(), "Response Body") {
		e.Error("client-go logs bodies")
	}
	for where, text := range map[string]string{"the log": m.Log(), "a status or an event": objects} {
		for i, secret := range secrets {
			if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
				e.Errorf("secret %d is in %s", i, where)
			}
		}
	}
}

// tokenPlugin returns the path of an exec plugin that gives a token.
func (e *env) tokenPlugin(token string) string {
	return e.writeFile("plugin", fmt.Appendf(nil, `#!/bin/sh
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}'`, token), 0o700)
}

func TestCredentialForms(t *testing.T) {
	e := newEnv(t)
	token, certificate := memberTokens[eu], e.certificateOf(eu)
	cert, key := certificate["tls.crt"], certificate["tls.key"]
	plugin := e.tokenPlugin(token)
	g := e.gateway(eu)
	proxyURL, tunnels := e.tunnelTo(eu)
	kubeconfig := func(edit func(*server, *user)) secretData { return secretData{"kubeconfig": e.kubeconfig(eu, edit)} }
	m := e.start("--allowed-exec-plugins", plugin, "--allow-insecure-members", "-v=10")

	for _, form := range []struct {
		name, endpoint string
		data           secretData
	}{
		{"token", eu.Endpoint, tokenOf(eu)},
		{"pasted token", eu.Endpoint + "/", secretData{"token": []byte(" " + token + "\r\n"), "ca.crt": eu.CA}},
		{"client certificate", eu.Endpoint, certificate},
		{"key kubeconfig", "", secretData{"kubeconfig": e.kubeconfig(eu)}},
		{"key value", "", secretData{"value": e.kubeconfig(eu)}},
		{"key config, saved on Windows", "", secretData{"config": append([]byte("\uFEFF# eu\r\n---\r\n"), bytes.ReplaceAll(e.kubeconfig(eu), []byte("\n"), []byte("\r\n"))...)}},
		{"kubeconfig with a certificate", "", kubeconfig(func(_ *server, u *user) { *u = user{ClientCertificateData: cert, ClientKeyData: key} })},
		{"apiEndpoint wins", eu.Endpoint, kubeconfig(func(s *server, _ *user) { s.Server = e.deadEndpoint() })},
		{"path prefix", "", secretData{"kubeconfig": e.kubeconfigThrough(g)}},
		{"proxy-url", "", kubeconfig(func(s *server, _ *user) { s.Server, s.ProxyURL = e.deadEndpoint(), proxyURL })},
		{"tls-server-name", "", kubeconfig(func(s *server, _ *user) {
			s.Server, s.TLSServerName = strings.Replace(s.Server, "127.0.0.1", "localhost", 1), "127.0.0.1"
		})},
		{"allowed exec plugin", "", kubeconfig(execPlugin(plugin))},
		{"allowed to skip verification", "", kubeconfig(skipVerification)},
	} {
		e.run(form.name, func(e *env) {
			name := unique("form")
			e.register(name, form.endpoint, form.data)
			defer e.unjoin(name)
			e.awaitMember(name, "Healthy")
			e.awaitLabels(eu, e.federated(spec{}, 1), nil)
		})
	}
	if tunnels.Load() == 0 {
		t.Error("the proxy was not used")
	}
	e.wantNoLeak(m, token, string(key), strings.Split(string(key), "\n")[1], string(e.kubeconfig(eu)))
}

func TestBadMembersAffectOnlyThemselves(t *testing.T) {
	e := newEnv(t)
	token, wrongToken := memberTokens[us], unique("not-the-token")
	kubeconfig := func(edit func(*server, *user)) secretData { return secretData{"kubeconfig": e.kubeconfig(us, edit)} }
	ran := filepath.Join(t.TempDir(), "ran")
	plugin := e.writeFile("plugin", fmt.Appendf(nil, "#!/bin/sh\ntouch %q\n", ran), 0o700)
	m := e.start("-v=10")
	e.join(eu)

	cases := []struct {
		name, endpoint string
		data           secretData
		reason, cause  string
	}{
		{"empty", us.Endpoint, nil, "InvalidCredentials", "no credential"},
		{"no-endpoint", "", tokenOf(us), "InvalidCredentials", "spec.apiEndpoint"},
		{"malformed", "", secretData{"kubeconfig": []byte("users:\n- token: " + token + "\n\t: [")}, "InvalidCredentials", "not valid YAML"},
		{"token-as-kubeconfig", "", secretData{"kubeconfig": []byte(token)}, "InvalidCredentials", "can't be read"},
		{"split-token", us.Endpoint, secretData{"token": []byte(token + "\n" + token), "ca.crt": us.CA}, "InvalidCredentials", "line break"},
		{"bad-ca", us.Endpoint, secretData{"token": []byte(token), "ca.crt": []byte("\x00\xff")}, "InvalidCredentials", "no PEM certificate"},
		{"wrong-ca", us.Endpoint, secretData{"token": []byte(token), "ca.crt": ap.CA}, "InvalidCredentials", "unknown authority"},
		{"no-ca", us.Endpoint, secretData{"token": []byte(token)}, "InvalidCredentials", "not trusted"},
		{"wrong-token", us.Endpoint, secretData{"token": []byte(wrongToken), "ca.crt": us.CA}, "Unauthorized", "401"},
		{"no-rights", us.Endpoint, e.limitedCredential(us), "Unauthorized", "kube-system"},
		{"dead", e.deadEndpoint(), tokenOf(us), "Unreachable", "connection refused"},
		{"http", "", kubeconfig(func(s *server, _ *user) { s.Server = strings.Replace(s.Server, "https", "http", 1) }), "InvalidCredentials", "https://"},
		{"file", "", kubeconfig(func(_ *server, u *user) { *u = user{TokenFile: e.writeFile("token", []byte(token), 0o600)} }), "InvalidCredentials", "tokenFile"},
		{"provider", "", kubeconfig(func(_ *server, u *user) { u.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "oidc"} }), "InvalidCredentials", "auth-provider"},
		{"exec", "", kubeconfig(execPlugin(plugin)), "InvalidCredentials", "--allowed-exec-plugins"},
		{"insecure", "", kubeconfig(skipVerification), "InvalidCredentials", "--allow-insecure-members"},
	}
	for _, c := range cases {
		e.register(c.name, c.endpoint, c.data)
	}
	for _, c := range cases {
		e.run(c.name, func(e *env) { e.awaitEvent(e.awaitMember(c.name, c.reason, c.cause), "Warning", c.reason) })
	}

	name := unique("team")
	e.federate(name, spec{})
	e.awaitLabels(eu, name, nil)
	e.awaitEvent(e.awaitSource(name, "ClusterNotReady", 1, int32(len(cases))+1), "Warning", "ClusterNotReady")
	e.wantNoNamespace(us, name)
	if _, err := os.Stat(ran); err == nil {
		t.Error("an exec plugin ran that was not allowed")
	}
	e.wantNoLeak(m, token, wrongToken)

	// Members that stay broken are as quiet as healthy ones.
	a := e.audit()
	m.stop()
	e.start()
	e.settle(eu)
	a.wantNoWrites()
}

func TestCredentialNamespaces(t *testing.T) {
	e := newEnv(t)
	allowed, other := unique("allowed"), unique("other")
	for _, namespace := range []string{allowed, other} {
		e.createNamespace(host, metav1.ObjectMeta{Name: namespace})
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "eu"}, Data: tokenOf(eu)}
		e.succeeds(host.Client.CoreV1().Secrets(namespace).Create(e.ctx, secret, metav1.CreateOptions{}))
	}
	e.grantAsChart(systemNamespace, allowed)
	a := e.audit()
	e.start("--credential-namespaces", allowed)
	e.register("eu", eu.Endpoint, nil)

	e.patchMember("eu", fmt.Sprintf(`{"spec":{"secretRef":{"namespace":%q}}}`, other))
	e.awaitMember("eu", "InvalidCredentials", other, "--credential-namespaces")
	e.patchMember("eu", fmt.Sprintf(`{"spec":{"secretRef":{"namespace":%q}}}`, allowed))
	e.awaitMember("eu", "Healthy")
	e.wantEqual("reads of other Secrets", 0, len(a.requests(host, func(r localfleet.Request) bool {
		forCopies := strings.Contains(r.URI, "labelSelector="+url.QueryEscape("atoll.dev/copy=true"))
		return r.Resource == "secrets" && r.Namespace != allowed && r.Namespace != systemNamespace && !forCopies
	})))
}

func TestChangedCredentialsNeedNoRestart(t *testing.T) {
	e := newEnv(t)
	e.apply(eu, limitedRights("namespaces", "namespaces", "get, list, watch, create, patch"))
	g := e.gateway(eu)
	e.start()
	e.joinThrough(g)
	name := e.federated(spec{Labels: stringMap{"team": "a"}}, 1)

	a := e.audit()
	e.setSecret("eu", secretData{"kubeconfig": e.kubeconfig(eu, func(_ *server, u *user) { u.Token = e.limitedToken(eu) })})
	e.eventually("the old connections to close", func() error { return unless(g.connections.Load() == 0, "some are open") })
	e.eventually("a watch with the new credential", func() error {
		return unless(len(a.requests(eu, func(r localfleet.Request) bool { return r.Verb == "watch" && r.User == limitedUser })) > 0, "there is none")
	})
	e.patchNamespace(eu, name, `{"metadata":{"labels":{"team":"b"}}}`)
	e.awaitLabels(eu, name, stringMap{"team": "a"})
	e.wantEqual("writes to the source", []localfleet.Request{}, a.requests(host, func(r localfleet.Request) bool { return r.IsWrite() && r.Name == name }))

	e.setSecret("eu", secretData{"kubeconfig": e.kubeconfig(eu, func(_ *server, u *user) { u.Token = "expired" })})
	e.awaitMember("eu", "Unauthorized")
	e.setSecret("eu", secretData{"kubeconfig": e.kubeconfig(eu)})
	e.awaitMember("eu", "Healthy")
	e.patchMember("eu", fmt.Sprintf(`{"spec":{"apiEndpoint":%q}}`, e.deadEndpoint()))
	e.awaitMember("eu", "Unreachable")
}
