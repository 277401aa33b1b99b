package credentials

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/client-go/rest"
)

// Nothing in this package connects to these addresses.
const (
	server = "https://127.0.0.1:6443"
	other  = "https://127.0.0.1:7443"
	token  = "s3cr3t-t0ken"
)

// secret is a Secret's data.
type secret map[string]string

func (s secret) parse(endpoint string, policy Policy) (*Credentials, error) {
	data := map[string][]byte{}
	for key, value := range s {
		data[key] = []byte(value)
	}
	return Parse(data, endpoint, policy)
}

// newKeyPair returns a certificate and its key in PEM, without the last line break.
func newKeyPair(tb testing.TB) (cert, key string) {
	tb.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		tb.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		tb.Fatal(err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		tb.Fatal(err)
	}
	encode := func(kind string, der []byte) string {
		return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return encode("CERTIFICATE", certDER), encode("PRIVATE KEY", keyDER)
}

func base64Of(s string) string {
	return base64.StdEncoding.EncodeToString([]byte(s))
}

func checkConfig(t *testing.T, s secret, endpoint string, policy Policy, want rest.Config) {
	t.Helper()
	c, err := s.parse(endpoint, policy)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, *c.RESTConfig(), cmpopts.IgnoreFields(rest.Config{}, "Proxy"), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// checkRefusal compares the whole error, which also shows that it quotes no secret value.
func checkRefusal(t *testing.T, s secret, endpoint string, policy Policy, want string) {
	t.Helper()
	c, err := s.parse(endpoint, policy)
	if c != nil || err == nil {
		t.Fatalf("it is accepted, want the error %q", want)
	}
	if diff := cmp.Diff(want, err.Error()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestParse(t *testing.T) {
	cert, key := newKeyPair(t)
	ca, _ := newKeyPair(t)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	withToken := rest.Config{Host: server, BearerToken: token}
	for name, test := range map[string]struct {
		secret   secret
		endpoint string
		want     rest.Config
	}{
		"a token":                       {secret{"token": token}, server, withToken},
		"a token from echo":             {secret{"token": token + "\n"}, server, withToken},
		"a token from a Windows editor": {secret{"token": "\uFEFF \t" + token + " \r\n"}, server, withToken},
		"a token beside empty other keys": {
			secret{"token": token, "ca.crt": "\n", "tls.crt": "", "tls.key": ""}, server, withToken,
		},
		"an address with a trailing slash": {secret{"token": token}, server + "/", withToken},
		"an address with a prefix": {
			secret{"token": token},
			server + "/k8s/c-1/",
			rest.Config{Host: server + "/k8s/c-1", BearerToken: token},
		},
		"an IPv6 address": {
			secret{"token": token},
			"https://[::1]:6443",
			rest.Config{Host: "https://[::1]:6443", BearerToken: token},
		},
		"a ServiceAccount's Secret": {
			secret{"token": token, "ca.crt": ca + "\n", "namespace": "kube-system"}, server,
			rest.Config{Host: server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(ca)}},
		},
		"a TLS pair": {
			secret{"tls.crt": cert, "tls.key": key}, server,
			rest.Config{Host: server, TLSClientConfig: rest.TLSClientConfig{CertData: []byte(cert), KeyData: []byte(key)}},
		},
		"a TLS pair and an authority from a Windows editor": {
			secret{
				"tls.crt": crlf("\uFEFF" + cert + "\n"),
				"tls.key": crlf("\uFEFF" + key + "\n"),
				"ca.crt":  crlf("\uFEFF" + ca + "\n"),
			},
			server,
			rest.Config{
				Host: server,
				TLSClientConfig: rest.TLSClientConfig{
					CertData: []byte(crlf(cert)),
					KeyData:  []byte(crlf(key)),
					CAData:   []byte(crlf(ca)),
				},
			},
		},
		"the key kubeconfig": {secret{"kubeconfig": plain}, "", withToken},
		"the key value":      {secret{"value": plain}, "", withToken},
		"the key config":     {secret{"config": plain}, "", withToken},
		"kubeconfig wins over other keys": {
			secret{"kubeconfig": plain, "value": "x", "config": "x", "token": "x", "ca.crt": "x"}, "", withToken,
		},
		"apiEndpoint wins over the server": {secret{"kubeconfig": plain}, other, rest.Config{Host: other, BearerToken: token}},
		"apiEndpoint replaces a bad server": {
			secret{"kubeconfig": strings.Replace(plain, "https:", "http:", 1)}, server, withToken,
		},
	} {
		t.Run(name, func(t *testing.T) { checkConfig(t, test.secret, test.endpoint, Policy{}, test.want) })
	}
}

func TestParseRefuses(t *testing.T) {
	const (
		noCredential = "it has no credential: " +
			"give a kubeconfig with a user (key kubeconfig, value or config), or token, or tls.crt and tls.key"
		badToken = `the token has a space, a line break or a character that is not ASCII inside it: ` +
			`give it on one line, without "Bearer"`
		halfPair     = "a client certificate (tls.crt) and its key (tls.key) must come together"
		badPair      = "the client certificate (tls.crt) and key (tls.key) are not a matching pair in PEM"
		badAuthority = "the certificate authority (ca.crt) contains no PEM certificate: check that it is not base64-encoded twice"
		badAddress   = "the server's address must look like https://host[:port][/prefix], with no user, query or fragment"
	)
	cert, key := newKeyPair(t)
	_, otherKey := newKeyPair(t)
	for name, test := range map[string]struct {
		secret         secret
		endpoint, want string
	}{
		"an empty Secret":         {nil, server, noCredential},
		"only an authority":       {secret{"ca.crt": cert}, server, noCredential},
		"a blank token":           {secret{"token": " \n"}, server, noCredential},
		"a misspelled key":        {secret{"Token": token}, server, noCredential},
		"a token with Bearer":     {secret{"token": "Bearer " + token}, server, badToken},
		"a wrapped token":         {secret{"token": token + "\r\n" + token}, server, badToken},
		"a token in curly quotes": {secret{"token": "“" + token + "”"}, server, badToken},
		"a huge token": {
			secret{"token": strings.Repeat("a", 64<<10+1)}, server, "the token is longer than 64 KiB",
		},
		"a certificate alone":         {secret{"tls.crt": cert}, server, halfPair},
		"a key alone":                 {secret{"tls.key": key}, server, halfPair},
		"another certificate's key":   {secret{"tls.crt": cert, "tls.key": otherKey}, server, badPair},
		"a swapped pair":              {secret{"tls.crt": key, "tls.key": cert}, server, badPair},
		"an authority encoded twice":  {secret{"token": token, "ca.crt": base64Of(cert)}, server, badAuthority},
		"a key as the authority":      {secret{"token": token, "ca.crt": key}, server, badAuthority},
		"no address":                  {secret{"token": token}, "", "it names no server: set spec.apiEndpoint on the Cluster"},
		"http":                        {secret{"token": token}, "http://127.0.0.1:6443", badAddress},
		"http in a kubeconfig":        {secret{"kubeconfig": strings.Replace(plain, "https:", "http:", 1)}, "", badAddress},
		"no scheme":                   {secret{"token": token}, "127.0.0.1:6443", badAddress},
		"no host":                     {secret{"token": token}, "https://:6443", badAddress},
		"a password in the address":   {secret{"token": token}, "https://me:" + token + "@127.0.0.1", badAddress},
		"a query":                     {secret{"token": token}, server + "?token=" + token, badAddress},
		"a fragment":                  {secret{"token": token}, server + "#", badAddress},
		"a port that is not a number": {secret{"token": token}, "https://127.0.0.1:" + token, badAddress},
		"a user with nothing in it":   {secret{"kubeconfig": kubeconfig("", "")}, "", noCredential},
		"a token and a username": {
			secret{"kubeconfig": kubeconfig("", "token: "+token+", username: me")},
			"",
			"it has both a token and a username: keep one",
		},
		"a proxy of another scheme": {
			secret{"kubeconfig": kubeconfig("proxy-url: 'ftp://me:"+token+"@127.0.0.1'", "token: "+token)},
			"",
			"proxy-url must be an http, https or socks5 URL",
		},
	} {
		t.Run(name, func(t *testing.T) { checkRefusal(t, test.secret, test.endpoint, Policy{}, test.want) })
	}
}

func TestProxyURL(t *testing.T) {
	for _, want := range []string{"http://127.0.0.1:3128", "https://me:pass@127.0.0.1:3128", "socks5://127.0.0.1:1080"} {
		c, err := secret{"kubeconfig": kubeconfig("proxy-url: '"+want+"'", "token: "+token)}.parse("", Policy{})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := c.RESTConfig().Proxy(&http.Request{}); err != nil || got.String() != want {
			t.Errorf("the proxy is %v, %v; want %s", got, err, want)
		}
	}
}

// A connection is rebuilt when its credentials stop being deeply equal.
func TestCredentialsAreEqualWhenTheyConnectAlike(t *testing.T) {
	policy := Policy{AllowedExecPlugins: []string{"plugin"}}
	base := kubeconfig("proxy-url: 'http://127.0.0.1:3128'", "exec: {command: plugin, args: [a]}")
	for name, test := range map[string]struct {
		changed string
		want    bool
	}{
		"a new comment":   {"# rotated\n" + base, true},
		"a new proxy":     {strings.Replace(base, "3128", "3129", 1), false},
		"a new server":    {strings.Replace(base, server, other, 1), false},
		"a new argument":  {strings.Replace(base, "[a]", "[b]", 1), false},
		"the same, again": {base, true},
	} {
		t.Run(name, func(t *testing.T) {
			a, errA := secret{"kubeconfig": base}.parse("", policy)
			b, errB := secret{"kubeconfig": test.changed}.parse("", policy)
			if errA != nil || errB != nil {
				t.Fatal(errA, errB)
			}
			a.RESTConfig().ExecProvider.Args[0] = "changed by a client"
			if got := reflect.DeepEqual(a, b); got != test.want {
				t.Errorf("equal = %t, want %t", got, test.want)
			}
		})
	}
}

func TestRedact(t *testing.T) {
	for name, test := range map[string]struct{ user, text, want string }{
		"every copy of a token": {
			"token: " + token, "Bearer " + token + " (" + token + ")", "Bearer [redacted] ([redacted])",
		},
		"a token that was trimmed":  {"token: ' " + token + " '", token, "[redacted]"},
		"a password":                {"username: me, password: " + token, "me:" + token, "me:[redacted]"},
		"text without it":           {"token: " + token, "connection refused", "connection refused"},
		"a token as short as words": {"token: con", "connection refused", "connection refused"},
	} {
		t.Run(name, func(t *testing.T) {
			c, err := secret{"kubeconfig": kubeconfig("", test.user)}.parse("", Policy{})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, c.Redact(test.text)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
