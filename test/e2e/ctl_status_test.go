package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// statusReport is what these tests read of status -o json.
type statusReport struct {
	Stale      bool
	Controller struct{ State string }
	Sources    []struct {
		Name      string
		Standings []struct{ Member, State string }
	}
	Workloads []struct{ Name, State string }
}

// of spells a source's row, as in "eu=Synced us=Conflict".
func (r statusReport) of(source string) string {
	var row []string
	for _, s := range r.Sources {
		for _, in := range s.Standings {
			if s.Name == source {
				row = append(row, in.Member+"="+in.State)
			}
		}
	}
	return strings.Join(row, " ")
}

func (e *env) awaitRow(source, want string) {
	e.Helper()
	e.eventually(fmt.Sprintf("the row of %s to be %q", source, want), func() error {
		var r statusReport
		e.atollctl("status", source, "-o", "json").want(0).decode(&r)
		return unless(r.of(source) == want, "it is %q", r.of(source))
	})
}

// readerOfMembersAndSources may not read the Lease, profiles or Secrets.
const readerOfMembersAndSources = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: atoll-reader}
rules: [{apiGroups: [federation.atoll.dev], resources: [clusters, federatednamespaces], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: atoll-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: atoll-reader}
subjects: [{kind: ServiceAccount, namespace: default, name: ` + limitedAccount + `}]
`

func TestStatusAndExplain(t *testing.T) {
	e := newEnv(t)
	e.atollctl("status").want(0, "0 of 0 members", "no controller-manager holds the lead")
	m, toUS := e.start(), e.gateway(us)
	e.join(eu)
	e.joinThrough(toUS)
	e.setMemberLabel("prod", "yes", "eu")
	taken, profile := unique("taken"), e.newProfile(profileSpec{Overrides: e.overrides(`patch: {metadata: {labels: {a: b}}}`)})
	e.createNamespace(us, metav1.ObjectMeta{Name: taken})
	e.federate(taken, spec{})
	everywhere, prod := e.federated(spec{}, 2), e.federated(selecting("prod", spec{Profiles: []string{profile}}), 1)
	e.awaitRow(taken, "eu=Synced us=Conflict")
	e.awaitRow(prod, "eu=Synced")

	e.run("problems and their causes", func(e *env) {
		e.atollctl("status").want(0, "2 of 2 members Ready; 2 of 3 sources in sync", "Conflict: "+taken+" in us").wantNot("\x1b", "warning")
		e.atollctl("status", "--member", "us").want(0, everywhere).wantNot(prod)
		e.atollctl("status", "--member", "uss").want(1, "did you mean")
		e.atollctl("explain", "ns", taken).want(0, "Conflict: us", "Synced: eu", "federate "+taken+" --adopt")
		e.atollctl("explain", "fedns/"+prod).want(0, "wants prod=yes, and the member has no label prod", "Override: nsprofile/"+profile)
		e.atollctl("explain", "members/us").want(0, "Ready: True", "NotPlaced: "+prod)
		e.atollctl("explain", "nsprofile/"+profile, "-o", "yaml").want(0, "name: "+prod).wantNot(everywhere)
	})

	e.run("the right to list members and sources is enough", func(e *env) {
		e.apply(host, readerOfMembersAndSources)
		e.limitedToken(host)
		reader := e.asAccount(metav1.NamespaceDefault, limitedAccount)
		e.eventually("the role to count", func() error { o := e.atollctl("status", reader); return unless(o.status == 0, "%s", o.stderr) })
		e.atollctl("status", reader).want(0, "2 of 3 sources in sync", "whether a controller-manager leads is unknown")
		e.atollctl("explain", "fedns/"+prod, reader).want(0, "Synced: eu", "the overrides of profiles are left out")
		e.atollctl("status", "--watch", reader).want(1, "cannot watch")
	})

	toHost := e.gateway(host)
	w := e.watchStatus("--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(toHost), 0o600))
	everything := failing(func(*http.Request) bool { return true })
	w.await("a first report", func(r statusReport) bool { return r.of(everywhere) == "eu=Synced us=Synced" })

	toUS.intercept(everything)
	w.await("a member that is down", func(r statusReport) bool { return r.of(everywhere) == "eu=Synced us=LastSeenSynced" })

	toHost.intercept(everything)
	toHost.CloseClientConnections()
	w.await("the last state of a host that is gone", func(r statusReport) bool { return r.Stale && r.of(prod) == "eu=Synced" })
	e.requestDeletion(taken)
	toHost.intercept(nil)
	w.await("what happened meanwhile", func(r statusReport) bool { return !r.Stale && r.of(taken) == "" })

	m.stop()
	e.setMemberLabel("prod", "yes", "us")
	w.await("a status older than a label", func(r statusReport) bool { return r.Stale && r.of(prod) == "eu=Unknown us=Unknown" })
	e.holdLease(time.Hour)
	w.await("a new leader", func(r statusReport) bool { return r.Controller.State == "Leading" })
	e.holdLease(2 * time.Second)
	w.await("a Lease that runs out with no event", func(r statusReport) bool { return r.Controller.State == "Absent" })
	w.interrupt()
}

// holdLease acts as a leader that renews once and then dies.
func (e *env) holdLease(duration time.Duration) {
	e.Helper()
	patch := fmt.Sprintf(`{"spec":{"holderIdentity":"e2e","leaseDurationSeconds":%v,"renewTime":%q}}`, duration.Seconds(), time.Now().UTC().Format(metav1.RFC3339Micro))
	e.succeeds(host.Client.CoordinationV1().Leases(systemNamespace).Patch(e.ctx, controllerName, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

// statusWatch is a running status --watch -o json.
type statusWatch struct {
	e         *env
	output    string
	interrupt func()
}

func (e *env) watchStatus(flags ...string) *statusWatch {
	e.Helper()
	out, err := os.Create(filepath.Join(e.TempDir(), "reports"))
	e.check(err)
	defer out.Close()
	var stderr strings.Builder
	cmd := e.ctlCommand(append([]string{"status", "--watch", "-o", "json"}, flags...)...)
	cmd.Stdout, cmd.Stderr = out, &stderr
	e.check(cmd.Start())
	e.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // they fail if it has ended
	return &statusWatch{e, out.Name(), func() {
		e.check(cmd.Process.Signal(os.Interrupt))
		e.check(cmd.Wait())
		e.wantEqual("standard error", "", stderr.String())
	}}
}

// await waits for the latest report to be as wanted, and fails the test if any has repeated the one before it.
func (w *statusWatch) await(what string, wanted func(statusReport) bool) {
	w.e.Helper()
	w.e.eventually(what, func() error {
		printed, err := os.ReadFile(w.output)
		w.e.check(err)
		reports := strings.SplitAfter(string(printed), "\n}\n")
		if len(slices.Compact(slices.Clone(reports))) < len(reports) {
			w.e.Fatalf("a report was repeated:\n%s", printed)
		}
		var latest statusReport
		if err := json.Unmarshal([]byte(reports[max(len(reports)-2, 0)]), &latest); err != nil {
			return err
		}
		return unless(wanted(latest), "the latest is %+v", latest)
	})
}
