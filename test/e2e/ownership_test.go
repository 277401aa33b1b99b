package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func testExistingNamespace(e *env) {
	m := e.start()
	e.join(eu, us)
	name := unique("team")
	theirs := e.createNamespace(us, metav1.ObjectMeta{Name: name, Labels: stringMap{"team": "theirs", "cost": "7"}})

	e.federate(name, spec{Labels: stringMap{"team": "a"}})
	source := e.awaitSource(name, "Conflict", 1, 2, "us")
	e.wantEqual("problems", []v1alpha1.Problem{{
		Cluster: "us", Object: "Namespace/" + name, Reason: "Conflict",
		Message: "it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over",
	}}, source.Status.Problems)
	e.awaitEvent(source, "Warning", "Conflict")
	e.awaitLabels(eu, name, stringMap{"team": "a"})

	e.run("a conflict costs no write, after a restart either", func(e *env) {
		a := e.audit()
		e.awaitProbes(us, 10)
		m.stop()
		m := e.start()
		e.settle(us)
		m.stop()
		a.wantNoWrites()
		e.wantUntouched(us, theirs)
	})

	e.start()
	e.patchSource(name, `{"spec":{"conflictPolicy":"Adopt"}}`)
	e.awaitEvent(e.awaitSource(name, "Synced", 2, 2), "Normal", "Adopted")
	e.wantEqual("UID", theirs.UID, e.awaitLabels(us, name, stringMap{"team": "a", "cost": "7"}).UID)

	e.run("the adopted mark stays, and only there", func(e *env) {
		e.patchSource(name, `{"spec":{"conflictPolicy":"Refuse","labels":{"team":"b"}}}`)
		e.wantEqual("mark in us", "true", e.awaitLabels(us, name, stringMap{"team": "b", "cost": "7"}).Annotations["atoll.dev/adopted"])
		e.wantEqual("mark in eu", "", e.awaitLabels(eu, name, stringMap{"team": "b"}).Annotations["atoll.dev/adopted"])
		e.patchNamespace(us, name, `{"metadata":{"annotations":{"atoll.dev/adopted":null}}}`)
		e.eventually("the mark to return", func() error {
			return unless(e.namespace(us, name).Annotations["atoll.dev/adopted"] == "true", "it is not there")
		})
	})
}

func testOthersNamespacesAreNeverAdopted(e *env) {
	e.start()
	e.join(eu)
	for _, c := range []struct{ name, federation, source, owner string }{
		{"another federation's", "theirs", "", `federation "theirs"`},
		{"another source's", federation, "FederatedNamespace/other", `"FederatedNamespace/other"`},
	} {
		e.run(c.name, func(e *env) {
			name := unique("team")
			theirs := e.createNamespace(eu, metav1.ObjectMeta{
				Name:        name,
				Labels:      stringMap{"atoll.dev/federation": c.federation},
				Annotations: stringMap{"atoll.dev/source": cmp.Or(c.source, "FederatedNamespace/"+name)},
			})
			e.federate(name, spec{ConflictPolicy: "Adopt"})
			e.awaitSource(name, "Conflict", 0, 1, c.owner)
			e.wantUntouched(eu, theirs)
		})
	}
}

func testFieldsOfOthersSurvive(e *env) {
	e.start()
	e.join(eu)
	name := e.federated(spec{Labels: stringMap{"team": "a"}}, 1)
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: "default", UID: e.namespace(eu, "default").UID}

	a := e.audit()
	e.patchNamespace(eu, name, fmt.Sprintf(`{"metadata":{"labels":{"mesh":"on"},"annotations":{"seen":"yes"},"finalizers":["example.com/keep"],
		"ownerReferences":[{"apiVersion":"v1","kind":"Namespace","name":"default","uid":%q}]}}`, owner.UID))
	e.awaitProbes(eu, 5)
	a.wantNoWrites(eu)

	e.patchSource(name, `{"spec":{"labels":{"team":"b"}}}`)
	after := e.awaitLabels(eu, name, stringMap{"team": "b", "mesh": "on"})
	e.wantEqual("annotation", "yes", after.Annotations["seen"])
	e.wantEqual("finalizers", []string{"example.com/keep"}, after.Finalizers)
	e.wantEqual("owners", []metav1.OwnerReference{owner}, after.OwnerReferences)
	e.awaitProbes(eu, 5)
	e.wantEqual("writes", []string{"patch namespaces " + name}, a.writes(eu))
}

func testDriftIsRepaired(e *env) {
	m := e.start()
	e.join(eu)
	drifts := map[string]string{
		"a label is changed":              `{"labels":{"team":"b"}}`,
		"a label is removed":              `{"labels":{"team":null}}`,
		"an annotation is changed":        `{"annotations":{"owner":"b"}}`,
		"the federation label is removed": `{"labels":{"atoll.dev/federation":null,"team":"b"}}`,
		"all annotations are removed":     `{"annotations":null}`,
	}
	wantRepaired := func(e *env, before *corev1.Namespace) {
		e.Helper()
		e.eventually("the annotations", func() error {
			want, got := maps.Clone(before.Annotations), e.namespace(eu, before.Name).Annotations
			if got["atoll.dev/created"] == "" {
				delete(want, "atoll.dev/created") // the mark that allows deleting it is never put back
			}
			return unless(maps.Equal(want, got), "they are %v", got)
		})
		e.wantEqual("UID", before.UID, e.awaitLabels(eu, before.Name, stringMap{"team": "a"}).UID)
	}

	namespaces := map[string]*corev1.Namespace{}
	for name, drift := range drifts {
		before := e.namespace(eu, e.federated(spec{Labels: stringMap{"team": "a"}, Annotations: stringMap{"owner": "a"}}, 1))
		namespaces[name] = before
		e.run(name, func(e *env) {
			a := e.audit()
			e.patchNamespace(eu, before.Name, `{"metadata":`+drift+`}`)
			wantRepaired(e, before)
			e.wantEqual("writes", []string{"patch namespaces " + before.Name}, a.writes(eu))
		})
	}

	m.stop()
	for name, drift := range drifts {
		e.patchNamespace(eu, namespaces[name].Name, `{"metadata":`+drift+`}`)
	}
	e.start()
	for name, before := range namespaces {
		e.run(name+" while the controller is down", func(e *env) { wantRepaired(e, before) })
	}
}

func testFightBacksOff(e *env) {
	m := e.start()
	e.join(eu, us)
	name := e.federated(spec{Labels: stringMap{"team": "a"}}, 2)

	ctx, stop := context.WithCancel(e.ctx)
	defer stop()
	namespaces := eu.Client.CoreV1().Namespaces()
	changes, err := namespaces.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	e.check(err)
	a, began, fought := e.audit(), time.Now(), make(chan struct{})
	go func() {
		defer close(fought)
		for range changes.ResultChan() {
			// A patch that fails is a round that the test does not need.
			_, _ = namespaces.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"labels":{"team":"b"}}}`), metav1.PatchOptions{FieldManager: "rival"})
		}
	}()

	source := e.awaitSource(name, "FieldConflict", 1, 2, "eu", "rival")
	e.settle(eu)
	// Six repairs are made at once; then they are 1 s apart, and twice as far each time.
	if got, most := len(a.writes(eu)), 6+int(math.Log2(1+time.Since(began).Seconds())); got > most {
		e.Errorf("the namespace was written %d times, want at most %d", got, most)
	}
	m.stop()
	e.start()
	e.awaitProbes(eu, 5)
	e.wantEqual("the source's version after a restart", source.ResourceVersion, e.awaitSource(name, "FieldConflict", 1, 2).ResourceVersion)

	// That the conflict ends once a repair has held for half a minute is left to a test with a fake clock.
	stop()
	<-fought
	e.awaitLabels(eu, name, stringMap{"team": "a"})
}

func testTerminatingNamespaceIsRecreatedOnceGone(e *env) {
	e.start()
	e.join(eu, us)
	ours, theirs := e.federated(spec{}, 2), unique("theirs")
	e.createNamespace(eu, metav1.ObjectMeta{Name: theirs})
	old := map[string]types.UID{}
	for _, name := range []string{ours, theirs} {
		e.patchNamespace(eu, name, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		e.check(eu.Client.CoreV1().Namespaces().Delete(e.ctx, name, metav1.DeleteOptions{}))
		old[name] = e.namespace(eu, name).UID
	}
	e.federate(theirs, spec{ConflictPolicy: "Adopt"})

	for name := range old {
		e.awaitSource(name, "Terminating", 1, 2, "eu")
		e.patchNamespace(eu, name, `{"metadata":{"finalizers":null}}`)
	}
	for name, uid := range old {
		e.awaitSource(name, "Synced", 2, 2)
		if now := e.awaitLabels(eu, name, nil); now.UID == uid || now.Annotations["atoll.dev/adopted"] != "" {
			e.Errorf("namespace %s is not a new one: %+v", name, now.ObjectMeta)
		}
	}
}
