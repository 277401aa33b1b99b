package kubeconfigfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/util/text"
)

func TestAliases(t *testing.T) {
	const ordinary = "clusters: [{name: a, cluster: &c {server: 'https://127.0.0.1:1'}}, {name: b, cluster: *c}]\n"
	huge := ordinary + "a: &a " + strings.Repeat("x", 12<<10) + "\nb: [" + strings.Repeat("*a,", 400) + "]\n"

	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "config")
		expect.Equal(t, "error", nil, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	find := func(path string) (*clientcmdapi.Config, error) {
		config, err := Find(path, &clientcmd.ConfigOverrides{}).RawConfig()
		return &config, err
	}
	for name, load := range map[string]func(string) (*clientcmdapi.Config, error){
		"data":   func(content string) (*clientcmdapi.Config, error) { return Parse([]byte(content)) },
		"a file": func(content string) (*clientcmdapi.Config, error) { return find(file(content)) },
		"KUBECONFIG": func(content string) (*clientcmdapi.Config, error) {
			t.Setenv("KUBECONFIG", file("")+":"+filepath.Join(t.TempDir(), "absent")+":"+file(content))
			return find("")
		},
		"a pipe": func(content string) (*clientcmdapi.Config, error) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			go func() {
				_, _ = io.WriteString(w, content)
				w.Close()
			}()
			return find(fmt.Sprint("/dev/fd/", r.Fd()))
		},
	} {
		config, err := load(ordinary)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		expect.Equal(t, name+": the aliased server", "https://127.0.0.1:1", config.Clusters["b"].Server)
		_, err = load(huge)
		expect.Equal(t, name+" with huge aliases is refused", true, errors.Is(err, text.ErrAliasesTooLarge))
	}
}
