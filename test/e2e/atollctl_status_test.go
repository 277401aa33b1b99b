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

	"github.com/atoll-federation/atoll/test/e2e/framework"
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

// of formats a source's row, as in "eu=Synced us=Conflict".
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

func awaitRow(e *framework.Env, source, want string) {
	e.Helper()
	e.Eventually(fmt.Sprintf("the row of %s to be %q", source, want), func() error {
		var r statusReport
		e.Atollctl("status", source, "-o", "json").Want(0).Decode(&r)
		return framework.ErrorUnless(r.of(source) == want, "it is %q", r.of(source))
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
subjects: [{kind: ServiceAccount, namespace: default, name: ` + framework.LimitedServiceAccount + `}]
`

func TestStatusAndExplain(t *testing.T) {
	e := framework.NewEnv(t)
	e.Atollctl("status").Want(0, "0 of 0 members", "no controller-manager is the leader")
	m, toUS := e.StartManager(), e.NewGateway(us)
	e.Join(eu)
	e.JoinThrough(toUS)
	e.SetMemberLabel("prod", "yes", "eu")
	taken := framework.UniqueName("taken")
	profile := e.NewProfile(profileSpec{Overrides: e.Overrides(`patch: {metadata: {labels: {a: b}}}`)})
	e.CreateNamespace(us, metav1.ObjectMeta{Name: taken})
	e.Federate(taken, spec{})
	everywhere := e.FederateAndWait(spec{}, 2)
	prod := e.FederateAndWait(framework.SelectingLabel("prod", spec{Profiles: []string{profile}}), 1)
	awaitRow(e, taken, "eu=Synced us=Conflict")
	awaitRow(e, prod, "eu=Synced")

	e.Run("problems and their causes", func(e *framework.Env) {
		e.Atollctl("status").Want(0, "2 of 2 members Ready; 2 of 3 sources in sync", "Conflict: "+taken+" in us").
			WantNot("\x1b", "warning")
		e.Atollctl("status", "--member", "us").Want(0, everywhere).WantNot(prod)
		e.Atollctl("status", "--member", "uss").Want(1, "did you mean")
		e.Atollctl("explain", "ns", taken).Want(0, "Conflict: us", "Synced: eu", "federate "+taken+" --adopt")
		e.Atollctl("explain", "fedns/"+prod).
			Want(0, "wants prod=yes, and the member has no label prod", "Override: nsprofile/"+profile)
		e.Atollctl("explain", "members/us").Want(0, "Ready: True", "NotPlaced: "+prod)
		e.Atollctl("explain", "nsprofile/"+profile, "-o", "yaml").Want(0, "name: "+prod).WantNot(everywhere)
	})

	e.Run("the permission to list members and sources is enough", func(e *framework.Env) {
		e.Apply(host, readerOfMembersAndSources)
		e.LimitedToken(host)
		reader := e.AsServiceAccount(metav1.NamespaceDefault, framework.LimitedServiceAccount)
		e.Eventually("the role to count", func() error {
			o := e.Atollctl("status", reader)
			return framework.ErrorUnless(o.Status == 0, "%s", o.Stderr)
		})
		e.Atollctl("status", reader).Want(0, "2 of 3 sources in sync", "whether a controller-manager leads is unknown")
		e.Atollctl("explain", "fedns/"+prod, reader).Want(0, "Synced: eu", "the overrides of profiles are left out")
		e.Atollctl("status", "--watch", reader).Want(1, "cannot watch")
	})

	toHost := e.NewGateway(host)
	w := watchStatus(e, "--kubeconfig", e.WriteFile("kubeconfig", e.KubeconfigThrough(toHost), 0o600))
	everything := framework.FailRequests(func(*http.Request) bool { return true })
	w.await("a first report", func(r statusReport) bool { return r.of(everywhere) == "eu=Synced us=Synced" })

	toUS.Intercept(everything)
	w.await("a member that is down", func(r statusReport) bool { return r.of(everywhere) == "eu=Synced us=LastSeenSynced" })

	toHost.Intercept(everything)
	toHost.CloseClientConnections()
	w.await("the last state of a host that is gone", func(r statusReport) bool { return r.Stale && r.of(prod) == "eu=Synced" })
	e.DeleteSource(taken)
	toHost.Intercept(nil)
	w.await("what happened meanwhile", func(r statusReport) bool { return !r.Stale && r.of(taken) == "" })

	m.Stop()
	e.SetMemberLabel("prod", "yes", "us")
	w.await("a status older than a label", func(r statusReport) bool { return r.Stale && r.of(prod) == "eu=Unknown us=Unknown" })
	holdLease(e, time.Hour)
	w.await("a new leader", func(r statusReport) bool { return r.Controller.State == "Leading" })
	holdLease(e, 2*time.Second)
	w.await("a Lease that runs out with no event", func(r statusReport) bool { return r.Controller.State == "Absent" })
	w.interrupt()
}

// holdLease acts as a leader that renews once and then dies.
func holdLease(e *framework.Env, duration time.Duration) {
	e.Helper()
	patch := fmt.Sprintf(`{"spec":{"holderIdentity":"e2e","leaseDurationSeconds":%v,"renewTime":%q}}`,
		duration.Seconds(), time.Now().UTC().Format(metav1.RFC3339Micro))
	e.Succeeds(host.Client.CoordinationV1().Leases(framework.SystemNamespace).
		Patch(e.Ctx, framework.ControllerName, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

// statusWatch is a running status --watch -o json.
type statusWatch struct {
	e         *framework.Env
	output    string
	interrupt func()
}

func watchStatus(e *framework.Env, flags ...string) *statusWatch {
	e.Helper()
	out, err := os.Create(filepath.Join(e.TempDir(), "reports"))
	e.NoError(err)
	defer out.Close()
	var stderr strings.Builder
	cmd := e.AtollctlCommand(append([]string{"status", "--watch", "-o", "json"}, flags...)...)
	cmd.Stdout, cmd.Stderr = out, &stderr
	e.NoError(cmd.Start())
	e.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // they fail if it has ended
	return &statusWatch{e, out.Name(), func() {
		e.NoError(cmd.Process.Signal(os.Interrupt))
		e.NoError(cmd.Wait())
		e.WantEqual("standard error", "", stderr.String())
	}}
}

// await waits for the latest report to be as wanted, and fails the test if any has repeated the one before it.
func (w *statusWatch) await(what string, wanted func(statusReport) bool) {
	w.e.Helper()
	w.e.Eventually(what, func() error {
		printed, err := os.ReadFile(w.output)
		w.e.NoError(err)
		reports := strings.SplitAfter(string(printed), "\n}\n")
		if len(slices.Compact(slices.Clone(reports))) < len(reports) {
			w.e.Fatalf("a report was repeated:\n%s", printed)
		}
		var latest statusReport
		if err := json.Unmarshal([]byte(reports[max(len(reports)-2, 0)]), &latest); err != nil {
			return err
		}
		return framework.ErrorUnless(wanted(latest), "the latest is %+v", latest)
	})
}
