package join

import (
	"bytes"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

func TestRouteFor(t *testing.T) {
	authority, key, err := cert.GenerateSelfSignedCertKey("host", nil, nil)
	wantError(t, err, "")
	const own, other = "https://host:6443", "https://gateway/prefix"
	verified := rest.TLSClientConfig{
		CAData: slices.Concat(authority, key), ServerName: "inner", CertData: authority, KeyData: key,
	}
	for name, c := range map[string]struct {
		host    string
		tls     rest.TLSClientConfig
		saved   savedFlags
		want    *clientcmdapi.Cluster
		refusal string
	}{
		"the user's own, without the key": {
			host: own,
			tls:  verified,
			want: &clientcmdapi.Cluster{Server: own, TLSServerName: "inner", CertificateAuthorityData: authority},
		},
		"another address": {
			host:  own,
			tls:   verified,
			saved: savedFlags{Endpoint: other + "/"},
			want:  &clientcmdapi.Cluster{Server: other, CertificateAuthorityData: authority},
		},
		"a gateway": {
			host:  own,
			tls:   verified,
			saved: savedFlags{Endpoint: other, Authority: []byte("its"), ServerName: "outer"},
			want:  &clientcmdapi.Cluster{Server: other, TLSServerName: "outer", CertificateAuthorityData: []byte("its")},
		},
		"a public authority": {
			host: own,
			want: &clientcmdapi.Cluster{Server: own},
		},
		"no verification": {
			host:    own,
			tls:     rest.TLSClientConfig{Insecure: true},
			refusal: "--host-ca-file",
		},
		"a missing authority": {
			host:    own,
			tls:     rest.TLSClientConfig{CAFile: "testdata/none"},
			refusal: "testdata/none",
		},
		"kubectl proxy": {
			host:    "http://localhost:8001",
			refusal: "--host-endpoint",
		},
		"a password in the address": {
			host:    "https://me:secret@host",
			refusal: "--host-endpoint",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := routeFor(&rest.Config{Host: c.host, TLSClientConfig: c.tls, BearerToken: "mine"}, c.saved)
			wantError(t, err, c.refusal)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRouteProxy(t *testing.T) {
	const users, sites, endpoint = "socks5://office:1080", "http://site:3128", "https://gateway"
	for name, c := range map[string]struct {
		saved savedFlags
		want  string
	}{
		"the user's proxy is not passed on": {},
		"the flag":                          {saved: savedFlags{ProxyURL: sites}, want: sites},
		"the flag and another address":      {saved: savedFlags{Endpoint: endpoint, ProxyURL: sites}, want: sites},
	} {
		t.Run(name, func(t *testing.T) {
			proxy, err := url.Parse(users)
			wantError(t, err, "")
			route, err := routeFor(&rest.Config{Host: "https://host:6443", Proxy: http.ProxyURL(proxy)}, c.saved)
			wantError(t, err, "")
			if route.ProxyURL != c.want {
				t.Errorf("got %q, want %q", route.ProxyURL, c.want)
			}
		})
	}
}

func TestServerNameFor(t *testing.T) {
	certificate := &x509.Certificate{DNSNames: []string{"host", "*.example.com"}}
	for _, c := range []struct{ endpoint, ownName, want string }{
		{"https://api.example.com:443", "inner", ""},
		{"https://nat:6443", "", "host"},
		{"https://nat:6443", "inner", "inner"},
	} {
		own := &rest.Config{Host: "https://host:6443", TLSClientConfig: rest.TLSClientConfig{ServerName: c.ownName}}
		if got := serverNameFor(c.endpoint, own, certificate); got != c.want {
			t.Errorf("%v: got %q", c, got)
		}
	}
}

func TestIsLoopback(t *testing.T) {
	for address, want := range map[string]bool{
		"https://127.0.0.2:6443": true, "https://[::1]": true, "https://LOCALHOST.": true,
		"https://0.0.0.0:6443": true, "https://kind.localhost": true,
		"https://localhost.example.com": false, "https://192.0.2.1": false,
	} {
		if got := isLoopback(address); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}

func TestReadAuthority(t *testing.T) {
	chain, key, err := cert.GenerateSelfSignedCertKey("host", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	windows := bytes.ReplaceAll(chain, []byte("\n"), []byte("\r\n"))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows)
	wantError(t, err, "")
	for name, c := range map[string]struct {
		content []byte
		refusal string
	}{
		"plain":           {content: chain},
		"with its key":    {content: slices.Concat([]byte("subject=host\n"), key, chain)},
		"from Notepad":    {content: slices.Concat([]byte("\ufeff"), windows)},
		"from PowerShell": {content: wide},
		"only a key":      {content: key, refusal: "must contain certificates"},
		"empty":           {content: []byte{}, refusal: "must contain certificates"},
		"all authorities": {content: bytes.Repeat(chain, 100), refusal: "more than 64 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "ca.crt")
			wantError(t, os.WriteFile(path, c.content, 0o600), "")
			got, err := readAuthority(path)
			wantError(t, err, c.refusal)
			if err == nil && !bytes.Equal(got, chain) {
				t.Errorf("got %s", got)
			}
		})
	}
}
