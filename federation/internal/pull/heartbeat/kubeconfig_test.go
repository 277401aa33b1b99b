package heartbeat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

const kubeconfig = `# for the host
apiVersion: v1
kind: Config
clusters: [{name: h, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: h, user: {token: hush-hush}}]
contexts: [{name: h, context: {cluster: h, user: h}}]
current-context: h
`

func TestLoadKubeconfig(t *testing.T) {
	for name, test := range map[string]struct{ file, fault string }{
		"as join writes it":        {file: kubeconfig},
		"with a BOM and CRLF":      {file: "\ufeff" + strings.ReplaceAll(kubeconfig, "\n", "\r\n")},
		"with no current context":  {file: strings.Replace(kubeconfig, "current-context: h", "", 1)},
		"with a token beside it":   {file: strings.Replace(kubeconfig, "token: hush-hush", "tokenFile: token", 1)},
		"empty":                    {fault: "it has no current context with a cluster..."},
		"with an unknown context":  {file: strings.Replace(kubeconfig, "current-context: h", "current-context: x", 1), fault: "it has no current context with a cluster..."},
		"broken at the credential": {file: strings.Replace(kubeconfig, "hush-hush}", "[hush-hush", 1), fault: "it is not a kubeconfig; kubectl config view --kubeconfig says why"},
		"too large":                {file: kubeconfig + strings.Repeat("#", maxKubeconfigBytes), fault: "it is larger than 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, content := range map[string]string{"host": test.file, "token": "hush-hush"} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			l := &link{hosts: &Hosts{Config: Config{Member: "edge"}}, path: filepath.Join(dir, "host")}
			if test.fault != "" {
				expect.Error(t, test.fault, func() error { _, err := l.load(); return err })
				return
			}
			var err error
			if l.conn, err = l.load(); err != nil {
				t.Fatal(err)
			}
			expect.Equal(t, "address", "https://127.0.0.1:1", l.conn.address)
			if again, err := l.load(); again != nil || err != nil {
				t.Errorf("the same file again gives %v, %v; want neither", again, err)
			}
		})
	}
}
