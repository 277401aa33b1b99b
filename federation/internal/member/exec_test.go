package member

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/test/fakemember"
)

const printCredential = `echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", ` +
	`"status": {"token": "` + token + `"}}'`

// plugin returns the fields of a user whose exec plugin runs script, with a new directory as $1.
func plugin(t *testing.T, script string) (user, dir string) {
	dir = t.TempDir()
	const exec = "exec: {apiVersion: client.authentication.k8s.io/v1, command: /bin/sh, args: [-c, %q, plugin, %q]}"
	return fmt.Sprintf(exec, script, dir), dir
}

func TestExecPlugin(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		want   ProbeResult
	}{
		"its token is sent": {printCredential, passed("Bearer " + token)},
		"it fails": {
			"exit 3",
			failed("InvalidCredentials", "getting credentials: exec: executable /bin/sh failed with exit code 3"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			member := fakemember.New("a").Handle(fakemember.KubeSystemPath, func(w http.ResponseWriter, r *http.Request) {
				fakemember.ClusterID(r.Header.Get("Authorization"))(w, r)
			})
			user, _ := plugin(t, test.script)
			check(t, "result", test.want, probeOnce(t, connectAs(t, member.Start(t), user)))
		})
	}
}

func TestHungExecPlugin(t *testing.T) {
	user, dir := plugin(t, `echo run >> "$1/runs"; read line < "$1/gate"; `+printCredential)
	gate := filepath.Join(dir, "gate")
	if err := syscall.Mkfifo(gate, 0o600); err != nil {
		t.Fatal(err)
	}
	conn := connectAs(t, fakemember.New("a").Start(t), user)
	release := sync.OnceFunc(func() {
		if err := os.WriteFile(gate, []byte("\n"), 0o600); err != nil {
			t.Error(err)
		}
	})
	defer release()

	hangs := failed("InvalidCredentials", "the exec plugin did not finish in time")
	check(t, "the first probe", hangs, conn.probe(t.Context(), "/healthz", time.Millisecond))
	check(t, "a later probe", hangs, probeOnce(t, conn))

	release()
	eventually(t, "a probe passes", func() bool { return probeOnce(t, conn).IsTrue() })
	runs, err := os.ReadFile(filepath.Join(dir, "runs"))
	if err != nil {
		t.Fatal(err)
	}
	check(t, "the plugin's runs", "run\n", string(runs))
}
