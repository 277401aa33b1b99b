package hostfile

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

var owner = Owner{Agent: "atoll-agent-eu", HostID: "A"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func kubeconfig(o Owner, token string) []byte {
	return must(o.Kubeconfig(&clientcmdapi.Cluster{Server: "https://host"}, token))
}

// fileWith returns a path in a folder of its own, with no file if content is nil.
func fileWith(t *testing.T, content []byte, mode os.FileMode) string {
	path := filepath.Join(t.TempDir(), "file")
	if content != nil {
		if err := os.WriteFile(path, content, mode); err != nil {
			t.Fatal(err)
		}
	}
	return path
}

func TestSave(t *testing.T) {
	fresh := kubeconfig(owner, "new")
	for name, c := range map[string]struct {
		before []byte
		mode   os.FileMode
		// want is empty for a refusal.
		want cli.Change
	}{
		"no file":              {nil, 0, cli.Created},
		"an empty file":        {[]byte{}, 0o644, cli.Updated},
		"an old token":         {kubeconfig(owner, "old"), 0o600, cli.Updated},
		"the same":             {fresh, 0o600, cli.Unchanged},
		"the same, but open":   {fresh, 0o644, cli.Updated},
		"another host's":       {kubeconfig(Owner{"atoll-agent-eu", "B"}, "old"), 0o600, ""},
		"another member's":     {kubeconfig(Owner{"atoll-agent-us", "A"}, "old"), 0o600, ""},
		"merged with a user's": {slices.Concat(fresh, []byte("- name: me\n  user: {token: mine}\n")), 0o600, ""},
		"no kubeconfig":        {[]byte("notes\n"), 0o600, ""},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t, c.before, c.mode)
			objection := owner.Check(path)
			got, err := owner.Save(path, fresh)
			want := fresh
			if c.want == "" {
				want = c.before
			}
			if got != c.want || (err != nil) != (c.want == "") || (objection != nil) != (err != nil) {
				t.Errorf("got %q and %v, after the check's %v; want %q", got, err, objection, c.want)
			}
			if content, mode := must(os.ReadFile(path)), must(os.Stat(path)).Mode(); !bytes.Equal(content, want) || mode != 0o600 {
				t.Errorf("the file has the mode %s, and holds %s", mode, content)
			}
			if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 {
				t.Errorf("the folder holds %v", files)
			}
		})
	}
}

func TestSaveFollowsALinkAndDisturbsNoReader(t *testing.T) {
	old, fresh := kubeconfig(owner, "old"), kubeconfig(owner, "new")
	path, link := fileWith(t, old, 0o600), fileWith(t, nil, 0)
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	reader := must(os.Open(path))
	defer reader.Close()
	must(owner.Save(link, fresh))
	if got := must(io.ReadAll(reader)); !bytes.Equal(got, old) {
		t.Errorf("the reader got %s", got)
	}
	if got := must(os.ReadFile(path)); !bytes.Equal(got, fresh) || must(os.Readlink(link)) != path {
		t.Errorf("the link's target holds %s", got)
	}
}

func TestCheckRefusesWhatIsNoFile(t *testing.T) {
	folder := t.TempDir()
	for path, want := range map[string]string{folder: "not a regular file", filepath.Join(folder, "none", "file"): "no file can be made in"} {
		if err := owner.Check(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestReadAuthority(t *testing.T) {
	chain, key, err := cert.GenerateSelfSignedCertKey("host", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	windows := bytes.ReplaceAll(chain, []byte("\n"), []byte("\r\n"))
	for name, c := range map[string]struct {
		content []byte
		refusal string
	}{
		"plain":           {chain, ""},
		"with its key":    {slices.Concat([]byte("subject=host\n"), key, chain), ""},
		"from Notepad":    {slices.Concat([]byte("\ufeff"), windows), ""},
		"from PowerShell": {must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows)), ""},
		"only a key":      {key, "must hold certificates"},
		"empty":           {[]byte{}, "must hold certificates"},
		"all authorities": {bytes.Repeat(chain, 100), "more than 64 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := ReadAuthority(fileWith(t, c.content, 0o600))
			if c.refusal == "" && !bytes.Equal(got, chain) || c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("got %s and %v", got, err)
			}
		})
	}
}
