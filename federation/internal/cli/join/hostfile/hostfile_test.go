package hostfile

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/internal/objectset"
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

// fileWith returns a path in a new directory. It creates no file if content is nil.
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
		want objectset.Change
	}{
		"no file": {want: objectset.Created},
		"an empty file": {
			before: []byte{},
			mode:   0o644,
			want:   objectset.Updated,
		},
		"an old token": {
			before: kubeconfig(owner, "old"),
			mode:   0o600,
			want:   objectset.Updated,
		},
		"the same": {
			before: fresh,
			mode:   0o600,
			want:   objectset.Unchanged,
		},
		"the same, but readable": {
			before: fresh,
			mode:   0o644,
			want:   objectset.Updated,
		},
		"another host's": {
			before: kubeconfig(Owner{"atoll-agent-eu", "B"}, "old"),
			mode:   0o600,
		},
		"another member's": {
			before: kubeconfig(Owner{"atoll-agent-us", "A"}, "old"),
			mode:   0o600,
		},
		"merged with a user's": {
			before: slices.Concat(fresh, []byte("- name: me\n  user: {token: mine}\n")),
			mode:   0o600,
		},
		"no kubeconfig": {
			before: []byte("notes\n"),
			mode:   0o600,
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t, c.before, c.mode)
			checkErr := owner.Check(path)
			got, err := owner.Save(path, fresh)
			want := fresh
			if c.want == "" {
				want = c.before
			}
			if got != c.want || (err != nil) != (c.want == "") || (checkErr != nil) != (err != nil) {
				t.Errorf("got %q and %v, after the check's %v; want %q", got, err, checkErr, c.want)
			}
			content, mode := must(os.ReadFile(path)), must(os.Stat(path)).Mode()
			if !bytes.Equal(content, want) || mode != 0o600 {
				t.Errorf("the file has the mode %s, and contains %s", mode, content)
			}
			if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 {
				t.Errorf("the directory contains %v", files)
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
		t.Errorf("the link's target contains %s", got)
	}
}

func TestCheckRefusesWhatIsNotAFile(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		dir:                                "not a regular file",
		filepath.Join(dir, "none", "file"): "no file can be created in",
	} {
		if err := owner.Check(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
