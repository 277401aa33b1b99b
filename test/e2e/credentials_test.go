package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/localfleet"
)

func execPlugin(command string) func(*server, *user) {
	return func(_ *server, u *user) {
		*u = user{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: command,
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}}
	}
}

func skipVerification(s *server, _ *user) {
	s.InsecureSkipTLSVerify, s.CertificateAuthorityData = true, nil
}

// wantNoLeak fails the test if a secret is in the log, in a Cluster or in an event.
func wantNoLeak(e *framework.Env, m *framework.Process, secrets ...string) {
	e.Helper()
	objects, err := e.Kubectl(host, "", "get", "members,events", "--all-namespaces", "-o", "yaml")
	e.NoError(err)
	// No body may be logged at all, because whether one contains a Secret depends on whether it came from a read or a
	// watch.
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

// newTokenPlugin writes an exec plugin that prints a token, and returns its path.
func newTokenPlugin(e *framework.Env, token string) string {
	return e.WriteFile("plugin", fmt.Appendf(nil, `#!/bin/sh
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}'`, token), 0o700)
}

func TestCredentialForms(t *testing.T) {
	e := framework.NewEnv(t)
	token, certificate := framework.MemberToken(eu), e.CertificateCredential(eu)
	cert, key := certificate["tls.crt"], certificate["tls.key"]
	plugin := newTokenPlugin(e, token)
	g := e.NewGateway(eu)
	proxyURL, tunnels := e.NewConnectProxy(eu)
	kubeconfig := func(edit func(*server, *user)) secretData { return secretData{"kubeconfig": e.Kubeconfig(eu, edit)} }
	m := e.StartManager("--allowed-exec-plugins", plugin, "--allow-insecure-members", "-v=10")

	for _, form := range []struct {
		name, endpoint string
		data           secretData
	}{
		{"token", eu.Endpoint, framework.TokenCredential(eu)},
		{"pasted token", eu.Endpoint + "/", secretData{"token": []byte(" " + token + "\r\n"), "ca.crt": eu.CA}},
		{"client certificate", eu.Endpoint, certificate},
		{"key kubeconfig", "", secretData{"kubeconfig": e.Kubeconfig(eu)}},
		{"key value", "", secretData{"value": e.Kubeconfig(eu)}},
		{
			"key config, saved on Windows", "", secretData{
				"config": append([]byte("\uFEFF# eu\r\n---\r\n"),
					bytes.ReplaceAll(e.Kubeconfig(eu), []byte("\n"), []byte("\r\n"))...),
			},
		},
		{"kubeconfig with a certificate", "", kubeconfig(func(_ *server, u *user) {
			*u = user{ClientCertificateData: cert, ClientKeyData: key}
		})},
		{"apiEndpoint wins", eu.Endpoint, kubeconfig(func(s *server, _ *user) { s.Server = e.DeadEndpoint() })},
		{"path prefix", "", secretData{"kubeconfig": e.KubeconfigThrough(g)}},
		{"proxy-url", "", kubeconfig(func(s *server, _ *user) { s.Server, s.ProxyURL = e.DeadEndpoint(), proxyURL })},
		{"tls-server-name", "", kubeconfig(func(s *server, _ *user) {
			s.Server = strings.Replace(s.Server, "127.0.0.1", "localhost", 1)
			s.TLSServerName = "127.0.0.1"
		})},
		{"allowed exec plugin", "", kubeconfig(execPlugin(plugin))},
		{"allowed to skip verification", "", kubeconfig(skipVerification)},
	} {
		e.Run(form.name, func(e *framework.Env) {
			name := framework.UniqueName("form")
			e.RegisterPush(name, form.endpoint, form.data)
			defer e.Unjoin(name)
			e.AwaitMember(name, "Healthy")
			e.AwaitLabels(eu, e.FederateAndWait(spec{}, 1), nil)
		})
	}
	if tunnels.Load() == 0 {
		t.Error("the proxy was not used")
	}
	wantNoLeak(e, m, token, string(key), strings.Split(string(key), "\n")[1], string(e.Kubeconfig(eu)))
}

func TestBadMembersAffectOnlyThemselves(t *testing.T) {
	e := framework.NewEnv(t)
	token := framework.MemberToken(us)
	wrongToken := framework.UniqueName("not-the-token")
	kubeconfig := func(edit func(*server, *user)) secretData { return secretData{"kubeconfig": e.Kubeconfig(us, edit)} }
	ran := filepath.Join(t.TempDir(), "ran")
	plugin := e.WriteFile("plugin", fmt.Appendf(nil, "#!/bin/sh\ntouch %q\n", ran), 0o700)
	m := e.StartManager("-v=10")
	e.Join(eu)

	cases := []struct {
		name, endpoint string
		data           secretData
		reason, cause  string
	}{
		{"empty", us.Endpoint, nil, "InvalidCredentials", "no credential"},
		{"no-endpoint", "", framework.TokenCredential(us), "InvalidCredentials", "spec.apiEndpoint"},
		{
			"malformed", "", secretData{"kubeconfig": []byte("users:\n- token: " + token + "\n\t: [")},
			"InvalidCredentials", "not valid YAML",
		},
		{"token-as-kubeconfig", "", secretData{"kubeconfig": []byte(token)}, "InvalidCredentials", "can't be read"},
		{
			"split-token", us.Endpoint, secretData{"token": []byte(token + "\n" + token), "ca.crt": us.CA},
			"InvalidCredentials", "line break",
		},
		{
			"bad-ca", us.Endpoint, secretData{"token": []byte(token), "ca.crt": []byte("\x00\xff")},
			"InvalidCredentials", "no PEM certificate",
		},
		{"wrong-ca", us.Endpoint, secretData{"token": []byte(token), "ca.crt": ap.CA}, "InvalidCredentials", "unknown authority"},
		{"no-ca", us.Endpoint, secretData{"token": []byte(token)}, "InvalidCredentials", "not trusted"},
		{"wrong-token", us.Endpoint, secretData{"token": []byte(wrongToken), "ca.crt": us.CA}, "Unauthorized", "401"},
		{"no-rights", us.Endpoint, e.LimitedCredential(us), "Unauthorized", "kube-system"},
		{"dead", e.DeadEndpoint(), framework.TokenCredential(us), "Unreachable", "connection refused"},
		{"http", "", kubeconfig(func(s *server, _ *user) {
			s.Server = strings.Replace(s.Server, "https", "http", 1)
		}), "InvalidCredentials", "https://"},
		{"file", "", kubeconfig(func(_ *server, u *user) {
			*u = user{TokenFile: e.WriteFile("token", []byte(token), 0o600)}
		}), "InvalidCredentials", "tokenFile"},
		{"provider", "", kubeconfig(func(_ *server, u *user) {
			u.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "oidc"}
		}), "InvalidCredentials", "auth-provider"},
		{"exec", "", kubeconfig(execPlugin(plugin)), "InvalidCredentials", "--allowed-exec-plugins"},
		{"insecure", "", kubeconfig(skipVerification), "InvalidCredentials", "--allow-insecure-members"},
	}
	for _, c := range cases {
		e.RegisterPush(c.name, c.endpoint, c.data)
	}
	for _, c := range cases {
		e.Run(c.name, func(e *framework.Env) { e.AwaitEvent(e.AwaitMember(c.name, c.reason, c.cause), "Warning", c.reason) })
	}

	name := framework.UniqueName("team")
	e.Federate(name, spec{})
	e.AwaitLabels(eu, name, nil)
	e.AwaitEvent(e.AwaitSource(name, "ClusterNotReady", 1, int32(len(cases))+1), "Warning", "ClusterNotReady")
	e.WantNoNamespace(us, name)
	if _, err := os.Stat(ran); err == nil {
		t.Error("an exec plugin ran that was not allowed")
	}
	wantNoLeak(e, m, token, wrongToken)

	// Members that stay broken cause no more writes than healthy ones.
	a := e.StartAudit()
	m.Stop()
	e.StartManager()
	e.Settle(eu)
	a.WantNoWrites()
}

func TestCredentialNamespaces(t *testing.T) {
	e := framework.NewEnv(t)
	allowed, other := framework.UniqueName("allowed"), framework.UniqueName("other")
	for _, namespace := range []string{allowed, other} {
		e.CreateNamespace(host, metav1.ObjectMeta{Name: namespace})
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "eu"}, Data: framework.TokenCredential(eu)}
		e.Succeeds(host.Client.CoreV1().Secrets(namespace).Create(e.Ctx, secret, metav1.CreateOptions{}))
	}
	e.ApplyChartRBAC(framework.SystemNamespace, allowed)
	a := e.StartAudit()
	e.StartManager("--credential-namespaces", allowed)
	e.RegisterPush("eu", eu.Endpoint, nil)

	e.PatchMember("eu", fmt.Sprintf(`{"spec":{"secretRef":{"namespace":%q}}}`, other))
	e.AwaitMember("eu", "InvalidCredentials", other, "--credential-namespaces")
	e.PatchMember("eu", fmt.Sprintf(`{"spec":{"secretRef":{"namespace":%q}}}`, allowed))
	e.AwaitMember("eu", "Healthy")
	e.WantEqual("reads of other Secrets", 0, len(a.Requests(host, func(r localfleet.Request) bool {
		forCopies := strings.Contains(r.URI, "labelSelector="+url.QueryEscape("atoll.dev/copy=true"))
		return r.Resource == "secrets" && r.Namespace != allowed && r.Namespace != framework.SystemNamespace && !forCopies
	})))
}

func TestChangedCredentialsNeedNoRestart(t *testing.T) {
	e := framework.NewEnv(t)
	e.Apply(eu, framework.LimitedRBAC("namespaces", "namespaces", "get, list, watch, create, patch"))
	g := e.NewGateway(eu)
	e.StartManager()
	e.JoinThrough(g)
	name := e.FederateAndWait(spec{Labels: stringMap{"team": "a"}}, 1)

	a := e.StartAudit()
	e.SetSecret("eu", secretData{"kubeconfig": e.Kubeconfig(eu, func(_ *server, u *user) { u.Token = e.LimitedToken(eu) })})
	e.Eventually("the old connections to close", func() error {
		return framework.ErrorUnless(g.Connections.Load() == 0, "some are open")
	})
	e.Eventually("a watch with the new credential", func() error {
		return framework.ErrorUnless(len(a.Requests(eu, func(r localfleet.Request) bool {
			return r.Verb == "watch" && r.User == framework.LimitedUser
		})) > 0, "there is none")
	})
	e.PatchNamespace(eu, name, `{"metadata":{"labels":{"team":"b"}}}`)
	e.AwaitLabels(eu, name, stringMap{"team": "a"})
	e.WantEqual("writes to the source", []localfleet.Request{}, a.Requests(host, func(r localfleet.Request) bool {
		return r.IsWrite() && r.Name == name
	}))

	e.SetSecret("eu", secretData{"kubeconfig": e.Kubeconfig(eu, func(_ *server, u *user) { u.Token = "expired" })})
	e.AwaitMember("eu", "Unauthorized")
	e.SetSecret("eu", secretData{"kubeconfig": e.Kubeconfig(eu)})
	e.AwaitMember("eu", "Healthy")
	e.PatchMember("eu", fmt.Sprintf(`{"spec":{"apiEndpoint":%q}}`, e.DeadEndpoint()))
	e.AwaitMember("eu", "Unreachable")
}
