package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAtollctlWithAPullMember(t *testing.T) {
	e := newEnv(t)
	e.start("--federation-name=" + unique("pulled"))
	e.join(eu)
	e.joinPull(us)
	name := unique("team")
	e.atollctl("federate", name).want(0, "is in sync in 2 of 2 members")

	e.run("status, explain and version", func(e *env) {
		var report struct {
			Members []struct {
				Name, Mode string
				Synced     int
				Agent      struct{ Reason string }
			}
		}
		e.atollctl("status", "-o", "json").want(0).decode(&report)
		e.wantEqual("the members", "[{eu Push 1 {}} {us Pull 1 {ElectedLeader}}]", fmt.Sprint(report.Members))
		e.atollctl("explain", "member/us").want(0, "Mode: Pull", "Connected: True", "Synced: "+name).wantNot("What to do")
		e.atollctl("version").want(0, "member-agent ", " in us")
	})

	e.run("plan estimates, unless it is given a context", func(e *env) {
		taken := unique("taken")
		e.createNamespace(us, metav1.ObjectMeta{Name: taken})
		e.atollctl("federate", taken).want(1, "Conflict", "--adopt")
		edit := sourceWith("manifests: [" + settings + "]")
		e.wantPlan(name, edit, "create eu ConfigMap/settings", "create us ConfigMap/settings estimated")
		e.wantPlan(taken, edit, "create eu ConfigMap/settings", "Conflict us Namespace/NAME")

		edit = strings.ReplaceAll(edit, "NAME", name)
		e.atollctlWith(edit, "plan", "-f", "-").want(1, "Pull members are estimated", "--member-context us=CONTEXT").wantNot("Secret")
		e.atollctlWith(edit, "plan", "-f", "-", "--member-context=us=us").want(1, name+" in eu, us").wantNot("estimated")
		e.atollctlWith(edit, "plan", "-f", "-", "--member-context=us=eu").want(1, "member us: the server is cluster", "(estimated)")
	})

	e.run("orphans needs a context", func(e *env) {
		e.check(sources.Delete(e.ctx, name, metav1.DeleteOptions{}))
		e.atollctl("orphans").want(1, "SourceGone", "member us: not searched: it is a Pull member")
		e.atollctl("orphans", "--member-context=us=eu").want(1, "the server is the member eu")
		e.wantOrphans(name, []string{"--member-context=us=us"}, "eu Namespace/NAME SourceGone", "us Namespace/NAME SourceGone")
	})

	e.run("a member whose agent never ran", func(e *env) {
		e.registerPull("edge")
		e.atollctl("status").want(0, "NotReady (NeverConnected)", "is the agent running?")
		e.atollctl("pause", "member/edge").want(0, "the member's agent is not connected")
	})
}
