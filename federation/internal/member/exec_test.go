package member

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"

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
		"it gets its input": {
			`case "$KUBERNETES_EXEC_INFO" in *'"interactive":false'*) ` + printCredential + `;; esac`,
			passed("Bearer " + token),
		},
		"its output is not quoted": {
			"echo " + token,
			failed("InvalidCredentials", "getting credentials: "+
				"the exec plugin did not print an ExecCredential with a token, or a certificate and its key"),
		},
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

func TestASlowExecPluginOutlastsProbes(t *testing.T) {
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

	hangs := failed("InvalidCredentials", "getting credentials: the exec plugin did not finish in time")
	check(t, "the first probe", hangs, conn.probe(t.Context(), "/healthz", time.Millisecond))
	check(t, "a later probe", hangs, conn.probe(t.Context(), "/healthz", time.Millisecond))

	release()
	eventually(t, "a probe passes", func() bool { return probeOnce(t, conn).IsTrue() })
	runs, err := os.ReadFile(filepath.Join(dir, "runs"))
	if err != nil {
		t.Fatal(err)
	}
	check(t, "the plugin's runs", "run\n", string(runs))
}

func TestAHungExecPluginDelaysNoOtherMember(t *testing.T) {
	// Both members have the same plugin and arguments. Only its first run hangs.
	user, dir := plugin(t, `if mkdir "$1/first" 2>/dev/null; then sleep 300; fi; `+printCredential)
	hung := connectAs(t, fakemember.New("a").Start(t), user)
	hung.probe(t.Context(), "/healthz", time.Millisecond)
	eventually(t, "the plugin runs", func() bool {
		_, err := os.Stat(filepath.Join(dir, "first"))
		return err == nil
	})
	check(t, "the other member", passed("b"), probeOnce(t, connectAs(t, fakemember.New("b").Start(t), user)))
}

func TestWhenAnExecPluginRunsAgain(t *testing.T) {
	expired := strings.Replace(printCredential, `"token"`, `"expirationTimestamp": "2020-01-01T00:00:00Z", "token"`, 1)
	for name, test := range map[string]struct {
		script       string
		code, reruns int
	}{
		"not while its token is valid": {printCredential, 500, 0},
		"after its token has expired":  {expired, 500, 1},
		"after its token was refused":  {printCredential, 401, 1},
		"after it has failed":          {"exit 1", 500, 1},
	} {
		t.Run(name, func(t *testing.T) {
			user, dir := plugin(t, `echo run >> "$1/runs"; `+test.script)
			conn := connectAs(t, fakemember.New("a").Handle("/healthz", fakemember.Respond(test.code, "")).Start(t), user)
			probeOnce(t, conn)
			probeOnce(t, conn)
			runs, err := os.ReadFile(filepath.Join(dir, "runs"))
			check(t, "the error", "", message(err))
			check(t, "the runs after the first", test.reruns, strings.Count(string(runs), "run")-1)
		})
	}
}

func TestAnExecPluginRotatesItsCertificate(t *testing.T) {
	member := fakemember.New("a").Handle(fakemember.KubeSystemPath, func(w http.ResponseWriter, r *http.Request) {
		fakemember.ClusterID(r.TLS.PeerCertificates[0].DNSNames[0])(w, r)
	})
	server := httptest.NewUnstartedServer(member)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	user, dir := plugin(t, `cat "$1/output"`)
	conn := connectAs(t, server, user)

	for _, name := range []string{"first", "second"} {
		certificate, key, err := certutil.GenerateSelfSignedCertKey(name, nil, nil)
		check(t, "generating a certificate", "", message(err))
		output, err := json.Marshal(map[string]any{
			"apiVersion": "client.authentication.k8s.io/v1",
			"kind":       "ExecCredential",
			"status": map[string]string{
				"clientCertificateData": string(certificate),
				"clientKeyData":         string(key),
				"expirationTimestamp":   "2020-01-01T00:00:00Z",
			},
		})
		check(t, "encoding it", "", message(err))
		check(t, "writing it", "", message(os.WriteFile(filepath.Join(dir, "output"), output, 0o600)))
		eventually(t, "the server sees "+name, func() bool { return probeOnce(t, conn) == passed(name) })
	}
}
