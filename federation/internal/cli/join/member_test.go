package join

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

const kubeconfig = `# The fleet's first member
apiVersion: v1
kind: Config
current-context: eu
contexts:
- {name: eu, context: {cluster: eu, user: me}}
- {name: broken, context: {cluster: gone, user: me}}
clusters:
- name: eu
  cluster: {server: "https://eu.example.com/prefix", tls-server-name: inner, proxy-url: "socks5://proxy.example.com:1080"}
users:
- name: me
  user: {tokenFile: token}
`

// writeKubeconfig writes a kubeconfig and the token file that it refers to, and returns the kubeconfig's path.
func writeKubeconfig(t *testing.T, content string) string {
	dir := t.TempDir()
	wantError(t, os.WriteFile(filepath.Join(dir, "token"), []byte("secret\r\n"), 0o600), "")
	wantError(t, os.WriteFile(filepath.Join(dir, "config"), []byte(content), 0o600), "")
	return filepath.Join(dir, "config")
}

func TestKubeconfigEncodings(t *testing.T) {
	windows := strings.ReplaceAll(kubeconfig, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	wantError(t, err, "")
	for name, content := range map[string]string{"plain": kubeconfig, "BOM and CRLF": "\ufeff" + windows, "UTF-16": wide} {
		t.Run(name, func(t *testing.T) {
			m, err := memberFlags{kubeconfig: writeKubeconfig(t, content)}.load(&cli.Env{})
			wantError(t, err, "")
			data, err := flatten("eu-1", m.cluster, m.user)
			wantError(t, err, "")
			parsed, err := credentials.Parse(data, "", credentials.Policy{})
			wantError(t, err, "")
			config := parsed.RESTConfig()
			proxy, _ := config.Proxy(nil)
			got := strings.Join([]string{config.Host, config.ServerName, proxy.String(), config.BearerToken}, " ")
			if want := "https://eu.example.com/prefix inner socks5://proxy.example.com:1080 secret"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestUnusableContext(t *testing.T) {
	for want, flags := range map[string]memberFlags{
		`no context "us": give --member-context, one of broken, eu`: {writeKubeconfig(t, kubeconfig), "us"},
		`no cluster "gone"`:  {writeKubeconfig(t, kubeconfig), "broken"},
		"no current context": {writeKubeconfig(t, strings.Replace(kubeconfig, "current-context: eu", "", 1)), ""},
		"no contexts":        {writeKubeconfig(t, ""), "eu"},
	} {
		_, err := flags.load(&cli.Env{})
		wantError(t, err, want)
	}
}
