package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// wantOrphans checks the output of orphans, in which NAME stands for name.
func wantOrphans(e *framework.Env, name string, flags []string, want ...string) {
	e.Helper()
	var report struct {
		Orphans []struct{ Member, Object, Reason string }
	}
	e.Atollctl(append([]string{"orphans", "-o", "json"}, flags...)...).Want(0).Decode(&report)
	var got []string
	for _, o := range report.Orphans {
		got = append(got, strings.ReplaceAll(fmt.Sprint(o.Member, " ", o.Object, " ", o.Reason), name, "NAME"))
	}
	e.WantEqual("orphans", want, got)
}

func TestOrphans(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManager("--federation-name=" + framework.UniqueName("orphans"))
	e.Join(eu, us)
	kept := e.FederateAndWait(spec{Manifests: e.Manifests(framework.SettingsConfigMap)}, 2)
	name := e.FederateAndWait(spec{
		Labels: stringMap{"team": "a"}, Manifests: e.Manifests(framework.SettingsConfigMap, framework.DenyAllPolicy),
	}, 2)
	inUse := e.Object(us, kept, "ConfigMap/settings").Get()
	e.Atollctl("orphans").Want(0, "No orphans")

	e.NoError(e.Sources.Delete(e.Ctx, name, metav1.DeleteOptions{}))
	wantOrphans(e, name, []string{"--member=eu"}, "eu Namespace/NAME SourceGone", "eu NetworkPolicy/deny SourceGone",
		"eu ConfigMap/settings SourceGone")
	wantOrphans(e, name, []string{kept})

	e.Federate(name, spec{Manifests: e.Manifests(framework.DenyAllPolicy)})
	e.AwaitSource(name, "DeletionHeld", 0, 2)
	e.Atollctl("explain", "fedns/"+name).Want(0, "Held: ConfigMap/settings: not listed", "(1 in all)", "approve "+name)
	e.Atollctl("approve", "--all", "--yes").Want(0, "stay held in fedns/"+name).WantNot("approved")
	m.AwaitMetric("atoll_unexplained_objects", 1, 1)
	e.PatchSource(name, `{"spec":{"labels":{"team":"a"}}}`)
	e.AwaitSource(name, "DeletionHeld", 0, 2)
	e.PatchSource(name, `{"spec":{"placement":{"clusterNames":["eu"]}}}`)
	e.AwaitSource(name, "DeletionHeld", 0, 1)
	all := []string{
		"eu ConfigMap/settings NotListed", "us Namespace/NAME NotPlaced", "us NetworkPolicy/deny NotPlaced",
		"us ConfigMap/settings NotPlaced",
	}
	wantOrphans(e, name, nil, all...)

	a, was := e.StartAudit(), e.GetNamespace(us, name)
	e.Atollctl("orphans", "--release", "--member=").Want(2, "--member is empty")
	e.Atollctl("orphans", "--release").Want(1, "give --yes")
	e.PatchMember("us", `{"spec":{"paused":true}}`)
	e.Atollctl("orphans", "--release", "--yes").Want(1, "Released 1 of 4", "member us: it is paused")
	e.PatchMember("us", `{"spec":{"paused":false}}`)
	e.Atollctl("orphans", "--release", "--yes").Want(0, "Released 3 of 3")
	wantOrphans(e, name, nil)
	e.AwaitSource(name, "Synced", 1, 1)
	is := e.GetNamespace(us, name)
	e.WantEqual("the released namespace", []any{
		was.UID, stringMap{"kubernetes.io/metadata.name": name, "team": "a"}, 0,
	}, []any{is.UID, is.Labels, len(is.Annotations)})
	e.Object(us, name, "ConfigMap/settings").AwaitField("data.level", "info")
	e.Object(us, kept, "ConfigMap/settings").WantUnchanged(inUse)
	e.WantEqual("deletes", []string(nil), append(a.Deletes(eu), a.Deletes(us)...))

	// A released object counts as someone else's. Adopting it again removes none of its fields.
	e.PatchSource(name, `{"spec":{"placement":{"clusterNames":null,"clusterSelector":{}},"labels":null}}`)
	e.AwaitSource(name, "Conflict", 1, 2)
	e.PatchSource(name, `{"spec":{"conflictPolicy":"Adopt"}}`)
	e.AwaitSource(name, "Synced", 2, 2)
	e.WantEqual("the label team", "a", e.GetNamespace(us, name).Labels["team"])

	e.Run("a cluster that was unjoined", func(e *framework.Env) {
		e.Unjoin("us")
		e.Atollctl("orphans", "--member=us").Want(1, "--member-context us=CONTEXT")
		wantOrphans(e, kept, []string{kept, "--member-context=us=us"}, "us Namespace/NAME Unjoined",
			"us ConfigMap/settings Unjoined")
		e.Atollctl("orphans", "--release", "--yes", "--member=us", "--member-context=us=eu").
			Want(1, "the server is the member eu")
		wantOrphans(e, kept, nil)
	})

	e.Run("a source that auto-federation has yet to create", func(e *framework.Env) {
		m.Stop()
		e.NoError(e.Sources.Delete(e.Ctx, kept, metav1.DeleteOptions{}))
		wantOrphans(e, kept, nil, "eu Namespace/NAME SourceGone", "eu ConfigMap/settings SourceGone")
		e.CreateNamespace(host, metav1.ObjectMeta{Name: kept, Labels: stringMap{"atoll.dev/federate": "true"}})
		wantOrphans(e, kept, nil, "eu ConfigMap/settings NotListed")
	})
}
