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
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func testExistingNamespace(e *framework.Env) {
	m := e.StartManager()
	e.Join(eu, us)
	name := framework.UniqueName("team")
	theirs := e.CreateNamespace(us, metav1.ObjectMeta{Name: name, Labels: stringMap{"team": "theirs", "cost": "7"}})

	e.Federate(name, spec{Labels: stringMap{"team": "a"}})
	source := e.AwaitSource(name, "Conflict", 1, 2, "us")
	e.WantEqual("problems", []v1alpha1.Problem{{
		Cluster: "us", Object: "Namespace/" + name, Reason: "Conflict",
		Message:        "it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over",
		ProblemDetails: v1alpha1.ProblemDetails{Adoptable: true, Blocking: true},
	}}, source.Status.Problems)
	e.AwaitEvent(source, "Warning", "Conflict")
	e.AwaitLabels(eu, name, stringMap{"team": "a"})

	e.Run("a conflict costs no write, after a restart either", func(e *framework.Env) {
		a := e.StartAudit()
		e.AwaitProbes(us, 10)
		m.Stop()
		m := e.StartManager()
		e.Settle(us)
		m.Stop()
		a.WantNoWrites()
		e.WantNamespaceUnchanged(us, theirs)
	})

	e.StartManager()
	e.PatchSource(name, `{"spec":{"conflictPolicy":"Adopt"}}`)
	e.AwaitEvent(e.AwaitSource(name, "Synced", 2, 2), "Normal", "Adopted")
	e.WantEqual("UID", theirs.UID, e.AwaitLabels(us, name, stringMap{"team": "a", "cost": "7"}).UID)

	e.Run("the adopted annotation stays, and only there", func(e *framework.Env) {
		e.PatchSource(name, `{"spec":{"conflictPolicy":"Refuse","labels":{"team":"b"}}}`)
		e.WantEqual("annotation in us", "true",
			e.AwaitLabels(us, name, stringMap{"team": "b", "cost": "7"}).Annotations["atoll.dev/adopted"])
		e.WantEqual("annotation in eu", "", e.AwaitLabels(eu, name, stringMap{"team": "b"}).Annotations["atoll.dev/adopted"])
		e.PatchNamespace(us, name, `{"metadata":{"annotations":{"atoll.dev/adopted":null}}}`)
		e.Eventually("the annotation to return", func() error {
			return framework.ErrorUnless(e.GetNamespace(us, name).Annotations["atoll.dev/adopted"] == "true", "it is not there")
		})
	})
}

func testOthersNamespacesAreNeverAdopted(e *framework.Env) {
	e.StartManager()
	e.Join(eu)
	for _, c := range []struct{ name, federation, source, owner string }{
		{"another federation's", "theirs", "", `federation "theirs"`},
		{"another source's", e.Federation, "FederatedNamespace/other", `"FederatedNamespace/other"`},
	} {
		e.Run(c.name, func(e *framework.Env) {
			name := framework.UniqueName("team")
			theirs := e.CreateNamespace(eu, metav1.ObjectMeta{
				Name:        name,
				Labels:      stringMap{"atoll.dev/federation": c.federation},
				Annotations: stringMap{"atoll.dev/source": cmp.Or(c.source, "FederatedNamespace/"+name)},
			})
			e.Federate(name, spec{ConflictPolicy: "Adopt"})
			e.AwaitSource(name, "Conflict", 0, 1, c.owner)
			e.WantNamespaceUnchanged(eu, theirs)
		})
	}
}

func testFieldsOfOthersSurvive(e *framework.Env) {
	e.StartManager()
	e.Join(eu)
	name := e.FederateAndWait(spec{Labels: stringMap{"team": "a"}}, 1)
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: "default", UID: e.GetNamespace(eu, "default").UID}

	a := e.StartAudit()
	e.PatchNamespace(eu, name,
		fmt.Sprintf(`{"metadata":{"labels":{"mesh":"on"},"annotations":{"seen":"yes"},"finalizers":["example.com/keep"],
		"ownerReferences":[{"apiVersion":"v1","kind":"Namespace","name":"default","uid":%q}]}}`, owner.UID))
	e.AwaitProbes(eu, 5)
	a.WantNoWrites(eu)

	e.PatchSource(name, `{"spec":{"labels":{"team":"b"}}}`)
	after := e.AwaitLabels(eu, name, stringMap{"team": "b", "mesh": "on"})
	e.WantEqual("annotation", "yes", after.Annotations["seen"])
	e.WantEqual("finalizers", []string{"example.com/keep"}, after.Finalizers)
	e.WantEqual("owners", []metav1.OwnerReference{owner}, after.OwnerReferences)
	e.AwaitProbes(eu, 5)
	e.WantEqual("writes", []string{"patch namespaces " + name}, a.Writes(eu))
}

func testDriftIsRepaired(e *framework.Env) {
	m := e.StartManager()
	e.Join(eu)
	drifts := map[string]string{
		"a label is changed":              `{"labels":{"team":"b"}}`,
		"a label is removed":              `{"labels":{"team":null}}`,
		"an annotation is changed":        `{"annotations":{"owner":"b"}}`,
		"the federation label is removed": `{"labels":{"atoll.dev/federation":null,"team":"b"}}`,
		"all annotations are removed":     `{"annotations":null}`,
	}
	wantRepaired := func(e *framework.Env, before *corev1.Namespace) {
		e.Helper()
		e.Eventually("the annotations", func() error {
			want := maps.Clone(before.Annotations)
			got := e.GetNamespace(eu, before.Name).Annotations
			if got["atoll.dev/created"] == "" {
				delete(want, "atoll.dev/created") // the annotation that allows deleting it is never put back
			}
			return framework.ErrorUnless(maps.Equal(want, got), "they are %v", got)
		})
		e.WantEqual("UID", before.UID, e.AwaitLabels(eu, before.Name, stringMap{"team": "a"}).UID)
	}

	namespaces := map[string]*corev1.Namespace{}
	for name, drift := range drifts {
		before := e.GetNamespace(eu,
			e.FederateAndWait(spec{Labels: stringMap{"team": "a"}, Annotations: stringMap{"owner": "a"}}, 1))
		namespaces[name] = before
		e.Run(name, func(e *framework.Env) {
			a := e.StartAudit()
			e.PatchNamespace(eu, before.Name, `{"metadata":`+drift+`}`)
			wantRepaired(e, before)
			e.WantEqual("writes", []string{"patch namespaces " + before.Name}, a.Writes(eu))
		})
	}

	m.Stop()
	for name, drift := range drifts {
		e.PatchNamespace(eu, namespaces[name].Name, `{"metadata":`+drift+`}`)
	}
	e.StartManager()
	for name, before := range namespaces {
		e.Run(name+" while the controller is down", func(e *framework.Env) { wantRepaired(e, before) })
	}
}

func testFightBacksOff(e *framework.Env) {
	m := e.StartManager()
	e.Join(eu, us)
	name := e.FederateAndWait(spec{Labels: stringMap{"team": "a"}}, 2)

	ctx, stop := context.WithCancel(e.Ctx)
	defer stop()
	namespaces := eu.Client.CoreV1().Namespaces()
	changes, err := namespaces.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	e.NoError(err)
	a, began, fought := e.StartAudit(), time.Now(), make(chan struct{})
	go func() {
		defer close(fought)
		for range changes.ResultChan() {
			// A failed patch only skips one round of the conflict.
			_, _ = namespaces.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"labels":{"team":"b"}}}`),
				metav1.PatchOptions{FieldManager: "rival"})
		}
	}()

	source := e.AwaitSource(name, "FieldConflict", 1, 2, "eu", "rival")
	e.Settle(eu)
	// The first six repairs are immediate. The next waits 1 s, and each later one twice as long.
	if got, most := len(a.Writes(eu)), 6+int(math.Log2(1+time.Since(began).Seconds())); got > most {
		e.Errorf("the namespace was written %d times, want at most %d", got, most)
	}
	m.Stop()
	e.StartManager()
	e.AwaitProbes(eu, 5)
	e.WantEqual("the source's version after a restart", source.ResourceVersion,
		e.AwaitSource(name, "FieldConflict", 1, 2).ResourceVersion)

	// The conflict ends once a repair has lasted 30 s. A unit test with a fake clock covers that.
	stop()
	<-fought
	e.AwaitLabels(eu, name, stringMap{"team": "a"})
}

func testTerminatingNamespaceIsRecreatedOnceGone(e *framework.Env) {
	e.StartManager()
	e.Join(eu, us)
	ours, theirs := e.FederateAndWait(spec{}, 2), framework.UniqueName("theirs")
	e.CreateNamespace(eu, metav1.ObjectMeta{Name: theirs})
	old := map[string]types.UID{}
	for _, name := range []string{ours, theirs} {
		e.PatchNamespace(eu, name, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		e.NoError(eu.Client.CoreV1().Namespaces().Delete(e.Ctx, name, metav1.DeleteOptions{}))
		old[name] = e.GetNamespace(eu, name).UID
	}
	e.Federate(theirs, spec{ConflictPolicy: "Adopt"})

	for name := range old {
		e.AwaitSource(name, "Terminating", 1, 2, "eu")
		e.PatchNamespace(eu, name, `{"metadata":{"finalizers":null}}`)
	}
	for name, uid := range old {
		e.AwaitSource(name, "Synced", 2, 2)
		if now := e.AwaitLabels(eu, name, nil); now.UID == uid || now.Annotations["atoll.dev/adopted"] != "" {
			e.Errorf("namespace %s is not a new one: %+v", name, now.ObjectMeta)
		}
	}
}
