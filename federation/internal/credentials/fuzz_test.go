package credentials

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/test/expect"
)

// The targets only parse. They create no client, so they open no connection and run no plugin.

func FuzzKubeconfig(f *testing.F) {
	cert, key := newKeyPair(f)
	for _, file := range []string{
		plain,
		asJSON,
		"\uFEFF# eu-1\r\n---\r\n" + strings.ReplaceAll(plain, "\n", "\r\n"),
		edit("users:\n", "users:\n- {name: v, user: &v {tokenFile: a, auth-provider: {name: b}}}\n"),
		kubeconfig("", "exec: {command: plugin, args: ["+token+"], env: [{name: A, value: "+token+"}]}"),
		kubeconfig("proxy-url: 'socks5://me:"+token+"@127.0.0.1:1080'", "username: me, password: "+token+", as: you"),
		kubeconfig(
			"certificate-authority-data: "+base64Of(cert),
			"client-certificate-data: "+base64Of(cert)+", client-key-data: "+base64Of(key),
		),
		kubeconfig("insecure-skip-tls-verify: true", "token: "+token),
		kubeconfig("insecure-skip-tls-verify: true, certificate-authority-data: "+base64Of(cert), "token: "+token),
		fmt.Sprintf("%4096s", strings.ReplaceAll(asJSON, "\n", "")),
	} {
		f.Add(file, "", false)
		f.Add(file, other, true)
	}
	for _, test := range refusals() {
		f.Add(test.file, "", false)
	}
	f.Fuzz(func(t *testing.T, file, endpoint string, lenient bool) {
		var policy Policy
		if lenient {
			policy = Policy{AllowedExecPlugins: []string{"plugin"}, AllowInsecure: true}
		}
		c, err := parseTwice(t, secret{"kubeconfig": file}, endpoint, policy)
		if err != nil {
			if strings.Contains(err.Error(), token) && !strings.Contains(namesIn(file), token) {
				t.Errorf("the error quotes the token: %v", err)
			}
			if _, err := (secret{"kubeconfig": file + "\n"}).parse(endpoint, policy); err == nil && utf8.ValidString(file) {
				t.Error("it is refused only because it lacks a final line break")
			}
			return
		}
		checkSafe(t, c, policy)
		checkNothingIgnored(t, file)
	})
}

func FuzzTokenAndCertificates(f *testing.F) {
	cert, key := newKeyPair(f)
	f.Add(token, cert, "", "", server)
	f.Add("\uFEFF"+token+"\r\n", "", "", "", server+"/k8s/c-1/")
	f.Add("Bearer "+token, "", "", "", "https://[::1]:6443")
	f.Add(token, base64Of(cert), "", "", "https://me:"+token+"@127.0.0.1")
	f.Add("", cert, cert, key, server)
	f.Add("", "", key, cert, server)
	f.Fuzz(func(t *testing.T, token, ca, cert, key, endpoint string) {
		s := secret{"token": token, "ca.crt": ca, "tls.crt": cert, "tls.key": key}
		c, err := parseTwice(t, s, endpoint, Policy{})
		if err == nil {
			checkSafe(t, c, Policy{})
			return
		}
		// Shorter pieces, such as "https://", are a normal part of the messages.
		const piece = 12
		for _, value := range []string{token, key, endpoint} {
			for i := range len(value) - piece + 1 {
				if strings.Contains(err.Error(), value[i:i+piece]) {
					t.Fatalf("the error quotes %q: %v", value[i:i+piece], err)
				}
			}
		}
	})
}

// parseTwice checks that parsing is deterministic. A different error would rewrite a status, and different credentials
// would rebuild a connection.
func parseTwice(t *testing.T, s secret, endpoint string, policy Policy) (*Credentials, error) {
	t.Helper()
	c, err := s.parse(endpoint, policy)
	again, errAgain := s.parse(endpoint, policy)
	expect.Equal(t, "the error, another time", fmt.Sprint(err), fmt.Sprint(errAgain))
	expect.Equal(t, "the credentials are the same another time", true, reflect.DeepEqual(c, again))
	return c, err
}

// checkSafe checks the configuration that a client would be built from.
func checkSafe(t *testing.T, c *Credentials, policy Policy) {
	t.Helper()
	config := c.RESTConfig()
	host, err := url.Parse(config.Host)
	if err != nil {
		t.Fatal(err)
	}
	exec := config.ExecProvider
	for problem, found := range map[string]bool{
		"names a file":             config.CAFile+config.CertFile+config.KeyFile+config.BearerTokenFile != "",
		"has an auth provider":     config.AuthProvider != nil,
		"runs an unlisted plugin":  exec != nil && !slices.Contains(policy.AllowedExecPlugins, exec.Command),
		"gives a plugin the input": exec != nil && exec.InteractiveMode != clientcmdapi.NeverExecInteractiveMode,
		"skips verification":       config.Insecure && !policy.AllowInsecure,
		"is not https":             host.Scheme != "https",
		"has a user in its URL":    host.User != nil,
	} {
		if found {
			t.Fatalf("the config %s: %v", problem, config)
		}
	}
	if _, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: config.TLSClientConfig}); err != nil {
		t.Errorf("client-go refuses its TLS settings: %v", err)
	}
	for _, value := range []string{config.BearerToken, config.Password} {
		if len(value) >= minSecretLength {
			expect.Equal(t, "a secret that a server has echoed", redacted, c.Redact(value))
		}
	}
}

// checkNothingIgnored reads an accepted file as kubectl does. A file or an auth provider must be refused, since
// ignoring it would connect as a different user.
func checkNothingIgnored(t *testing.T, file string) {
	t.Helper()
	config, err := clientcmd.Load([]byte(file))
	if err != nil || clientcmdapi.MinifyConfig(config) != nil {
		return
	}
	for _, cluster := range config.Clusters {
		expect.Equal(t, "the cluster's file", "", cluster.CertificateAuthority)
	}
	for _, user := range config.AuthInfos {
		expect.Equal(t, "the user's files", "", user.ClientCertificate+user.ClientKey+user.TokenFile)
		expect.Equal(t, "the user's auth provider", nil, user.AuthProvider)
	}
}

// namesIn returns what an error may quote of a kubeconfig.
func namesIn(file string) string {
	config, err := load([]byte(file))
	if err != nil {
		return ""
	}
	names := []string{config.CurrentContext}
	for name, context := range config.Contexts {
		names = append(names, name, context.Cluster, context.AuthInfo)
	}
	for _, user := range config.AuthInfos {
		if user.Exec != nil {
			names = append(names, user.Exec.Command)
			for _, variable := range user.Exec.Env {
				name, _, _ := strings.Cut(variable.Name, "=")
				names = append(names, name)
			}
		}
	}
	return strings.Join(names, " ")
}
