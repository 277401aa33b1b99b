package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// wantOrphans checks the output of orphans, in which NAME stands for name.
func (e *env) wantOrphans(name string, flags []string, want ...string) {
	e.Helper()
	var report struct {
		Orphans []struct{ Member, Object, Reason string }
	}
	e.atollctl(append([]string{"orphans", "-o", "json"}, flags...)...).want(0).decode(&report)
	var got []string
	for _, o := range report.Orphans {
		got = append(got, strings.ReplaceAll(fmt.Sprint(o.Member, " ", o.Object, " ", o.Reason), name, "NAME"))
	}
	e.wantEqual("orphans", want, got)
}

func TestOrphans(t *testing.T) {
	e := newEnv(t)
	m := e.start("--federation-name=" + unique("orphans"))
	e.join(eu, us)
	kept := e.federated(spec{Manifests: e.manifests(settings)}, 2)
	name := e.federated(spec{Labels: stringMap{"team": "a"}, Manifests: e.manifests(settings, denyAll)}, 2)
	inUse := e.object(us, kept, "ConfigMap/settings").get()
	e.atollctl("orphans").want(0, "No orphans")

	e.check(sources.Delete(e.ctx, name, metav1.DeleteOptions{}))
	e.wantOrphans(name, []string{"--member=eu"}, "eu Namespace/NAME SourceGone", "eu NetworkPolicy/deny SourceGone", "eu ConfigMap/settings SourceGone")
	e.wantOrphans(name, []string{kept})

	e.federate(name, spec{Manifests: e.manifests(denyAll)})
	e.awaitSource(name, "Synced", 2, 2)
	e.patchSource(name, `{"spec":{"labels":{"team":"a"}}}`)
	e.awaitSource(name, "Synced", 2, 2)
	e.patchSource(name, `{"spec":{"placement":{"clusterNames":["eu"]}}}`)
	e.awaitSource(name, "Synced", 1, 1)
	all := []string{"eu ConfigMap/settings NotListed", "us Namespace/NAME NotPlaced", "us NetworkPolicy/deny NotPlaced", "us ConfigMap/settings NotPlaced"}
	e.wantOrphans(name, nil, all...)

	a, was := e.audit(), e.namespace(us, name)
	e.atollctl("orphans", "--release", "--member=").want(2, "--member is empty")
	e.atollctl("orphans", "--release").want(1, "give --yes")
	e.patchMember("us", `{"spec":{"paused":true}}`)
	e.atollctl("orphans", "--release", "--yes").want(1, "Released 1 of 4", "member us: it is paused")
	e.patchMember("us", `{"spec":{"paused":false}}`)
	e.atollctl("orphans", "--release", "--yes").want(0, "Released 3 of 3")
	e.wantOrphans(name, nil)
	is := e.namespace(us, name)
	e.wantEqual("the released namespace", []any{was.UID, stringMap{"kubernetes.io/metadata.name": name, "team": "a"}, 0}, []any{is.UID, is.Labels, len(is.Annotations)})
	e.object(us, name, "ConfigMap/settings").await("data.level", "info")
	e.object(us, kept, "ConfigMap/settings").wantUntouched(inUse)
	e.wantEqual("deletes", []string(nil), append(a.deletes(eu), a.deletes(us)...))

	// What was released is another's, and an adoption takes away none of its fields.
	e.patchSource(name, `{"spec":{"placement":null,"labels":null}}`)
	e.awaitSource(name, "Conflict", 1, 2)
	e.patchSource(name, `{"spec":{"conflictPolicy":"Adopt"}}`)
	e.awaitSource(name, "Synced", 2, 2)
	e.wantEqual("the label team", "a", e.namespace(us, name).Labels["team"])

	e.run("a cluster that was unjoined", func(e *env) {
		e.unjoin("us")
		e.atollctl("orphans", "--member=us").want(1, "--member-context us=CONTEXT")
		e.wantOrphans(kept, []string{kept, "--member-context=us=us"}, "us Namespace/NAME Unjoined", "us ConfigMap/settings Unjoined")
		e.atollctl("orphans", "--release", "--yes", "--member=us", "--member-context=us=eu").want(1, "the server is the member eu")
		e.wantOrphans(kept, nil)
	})

	e.run("a source that the short way has yet to make", func(e *env) {
		m.stop()
		e.check(sources.Delete(e.ctx, kept, metav1.DeleteOptions{}))
		e.wantOrphans(kept, nil, "eu Namespace/NAME SourceGone", "eu ConfigMap/settings SourceGone")
		e.createNamespace(host, metav1.ObjectMeta{Name: kept, Labels: stringMap{"atoll.dev/federate": "true"}})
		e.wantOrphans(kept, nil, "eu ConfigMap/settings NotListed")
	})
}
