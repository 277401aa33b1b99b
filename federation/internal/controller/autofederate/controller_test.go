package autofederate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
)

func TestSourceFollowsItsNamespace(t *testing.T) {
	newProfile(t, "base", true)
	newProfile(t, "web", true)
	labels := keys{"tier": "gold", "old": ""}
	name := newNamespace(t, "team", labels, keys{profiles: "base, web", "owner": "ann", "helm.sh/hook": "x"})
	newFixture(t, false).start()

	editNamespace(t, name, `{"labels":{"atoll.dev/federate":"true"}}`)
	waitForSpec(t, name, spec{Labels: labels, Annotations: keys{"owner": "ann"}, Profiles: []string{"base", "web"}})
	namespace, err := namespaces.Get(t.Context(), name, metav1.GetOptions{})
	check(t, err)
	source, err := sources.Get(t.Context(), name, metav1.GetOptions{})
	check(t, err)
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: name, UID: namespace.UID, Controller: new(true)}
	check(t, differ("owners", []metav1.OwnerReference{owner}, source.OwnerReferences))
	check(t, differ("field manager", "atoll", source.ManagedFields[0].Manager))

	t.Log("An admin's fields survive an edit of the Namespace.")
	editSource(t, name, `{"paused":true,"conflictPolicy":"Adopt","placement":{"clusterNames":["eu"]}}`)
	editNamespace(t, name, `{"labels":{"tier":"iron","old":null},"annotations":null}`)
	want := spec{
		Labels:         keys{"tier": "iron"},
		Paused:         true,
		ConflictPolicy: "Adopt",
		Placement:      &v1alpha1.Placement{ClusterNames: []string{"eu"}},
	}
	waitForSpec(t, name, want)

	t.Log("A label is repaired, but an admin's profile stays.")
	editSource(t, name, `{"labels":{"tier":null,"stray":"x"},"profiles":["web"]}`)
	want.Profiles = []string{"web"}
	waitForSpec(t, name, want)

	t.Log("A deleted source comes back.")
	check(t, sources.Delete(t.Context(), name, metav1.DeleteOptions{}))
	waitForSpec(t, name, spec{Labels: keys{"tier": "iron"}})

}

func TestProfileTakesEffectOnceItIsSelfService(t *testing.T) {
	newProfile(t, "closed", false)
	name := newNamespace(t, "team", keys{federate: "true"}, keys{profiles: "closed,later"})
	newFixture(t, false).start()
	waitForWarnings(t, name, "can't add closed, later,")
	waitForNoSource(t, name)

	newProfile(t, "later", true)
	patch := []byte(`{"spec":{"selfService":true}}`)
	_, err := nsProfiles.Patch(t.Context(), "closed", types.MergePatchType, patch, metav1.PatchOptions{})
	check(t, err)
	waitForSpec(t, name, spec{Profiles: []string{"closed", "later"}})
}

func TestStaleCacheGrantsNoProfile(t *testing.T) {
	stale := newProfile(t, "closed", false)
	stale.Spec.SelfService = true
	name := newNamespace(t, "team", keys{federate: "true"}, keys{profiles: "closed"})
	f := newFixture(t, false)
	f.refresh(name)
	check(t, setCache(f.profileInformer, stale))
	f.step(name, "get", "get")
	waitForNoSource(t, name)
}

func TestSourceIsDeletedWithItsNamespace(t *testing.T) {
	newFixture(t, false).start()
	var name string
	t.Run("while the Namespace exists", func(t *testing.T) {
		name = newNamespace(t, "team", keys{federate: "true"}, nil)
		waitForSpec(t, name, spec{})
	})
	waitForNoSource(t, name)
}

func TestFieldsOfANewerSchemaSurvive(t *testing.T) {
	client := dynamic.NewForConfigOrDie(server.Config)
	crds := client.Resource(controller.CRDs)
	untyped := client.Resource(v1alpha1.SchemeGroupVersion.WithResource("federatednamespaces"))
	addField := `[{"op":"add","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/future",` +
		`"value":{"type":"string"}}]`
	const crd = "federatednamespaces.federation.atoll.dev"
	_, err := crds.Patch(t.Context(), crd, types.JSONPatchType, []byte(addField), metav1.PatchOptions{})
	check(t, err)
	name := newNamespace(t, "team", keys{federate: "true"}, nil)
	hasField := func() error {
		source, err := untyped.Get(t.Context(), name, metav1.GetOptions{})
		check(t, err)
		got, _, err := unstructured.NestedString(source.Object, "spec", "future")
		check(t, err)
		return differ("spec.future", "kept", got)
	}
	f := newFixture(t, false)
	f.refresh(name)
	f.step(name, "get", "get", "create")
	eventually(t, func() error {
		editSource(t, name, `{"future":"kept","labels":{"stray":"x"}}`)
		return hasField()
	})

	f.refresh(name)
	f.step(name, "get", "get", "patch")
	check(t, hasField())
}

func TestRewritesBackOff(t *testing.T) {
	name := newNamespace(t, "team", keys{federate: "true"}, nil)
	f := newFixture(t, false)
	clock := clocktesting.NewFakeClock(time.Now())
	f.host.Clock = clock
	f.refresh(name)
	f.step(name, "get", "get", "create")
	undo := func() {
		editSource(t, name, `{"labels":{"stray":"x"}}`)
		f.refresh(name)
	}
	for range 5 {
		undo()
		f.step(name, "get", "get", "patch")
	}

	undo()
	f.step(name, "get", "get")
	clock.Step(time.Second)
	f.step(name, "get", "get", "patch")
}

func TestUnownedSourceIsLeftAlone(t *testing.T) {
	name := newNamespace(t, "team", keys{federate: "true", "tier": "gold"}, nil)
	_, err := sources.Create(t.Context(), &v1alpha1.FederatedNamespace{ObjectMeta: meta{Name: name}}, metav1.CreateOptions{})
	check(t, err)
	f := newFixture(t, false)
	f.refresh(name)
	f.step(name)

	newFixture(t, false).start()
	later := newNamespace(t, "team", keys{federate: "true"}, nil)
	waitForSpec(t, later, spec{})
	check(t, sources.Delete(t.Context(), name, metav1.DeleteOptions{}))
	waitForSpec(t, name, spec{Labels: keys{"tier": "gold"}})
}

func TestRestart(t *testing.T) {
	newProfile(t, "base", true)
	kept := newNamespace(t, "team", keys{federate: "true", "tier": "gold"}, keys{profiles: "base"})
	unlabelled := newNamespace(t, "team", nil, nil)
	stop := newFixture(t, true).start()
	waitForSpec(t, kept, spec{Labels: keys{"tier": "gold"}, Profiles: []string{"base"}})
	waitForSpec(t, unlabelled, spec{})
	stop()

	later := newNamespace(t, "team", keys{federate: "true"}, nil)
	f := newFixture(t, false)
	stop = f.start()
	waitForSpec(t, later, spec{})
	stop()
	// The caches are as the informers filled them.
	f.step(kept)
	f.step(unlabelled)
	waitForSpec(t, unlabelled, spec{})
}

func TestStaleCachesCauseNoWrite(t *testing.T) {
	name := newNamespace(t, "team", keys{federate: "true"}, nil)
	f := newFixture(t, false)
	f.refresh(name)
	f.step(name, "get", "get", "create")
	f.step(name, "get", "get")

	editNamespace(t, name, `{"labels":{"tier":"gold"}}`)
	f.refresh(name)
	f.step(name, "get", "get", "patch")
	f.step(name, "get", "get")

	t.Log("Absence from the cache deletes nothing.")
	check(t, setCache[corev1.Namespace](f.namespaceInformer, nil))
	f.step(name, "get", "get")

	t.Log("A label that only the cache still has creates nothing.")
	check(t, sources.Delete(t.Context(), name, metav1.DeleteOptions{}))
	f.refresh(name)
	editNamespace(t, name, `{"labels":null}`)
	f.step(name, "get", "get")
}

func TestStaleWriteChangesNothing(t *testing.T) {
	name := newNamespace(t, "team", keys{federate: "true"}, nil)
	f := newFixture(t, false)
	f.refresh(name)
	f.step(name, "get", "get", "create")
	read, err := f.readLive(t.Context(), name)
	check(t, err)

	editSource(t, name, `{"paused":true}`)
	desired := read.source.DeepCopy()
	desired.Spec.Profiles = []string{"late"}
	check(t, write(t.Context(), sources, read.source, desired))
	check(t, write(t.Context(), sources, read.source, nil))
	waitForSpec(t, name, spec{Paused: true})
}

func TestFederateAllNamespaces(t *testing.T) {
	plain := newNamespace(t, "team", nil, nil)
	labelled := newNamespace(t, "gke", keys{federate: "true"}, nil)
	exempt := []string{
		"default",
		newNamespace(t, "gke", nil, nil),
		newNamespace(t, "team", keys{federate: "false"}, nil),
		newNamespace(t, "team", keys{"atoll.dev/federation": "prod"}, nil),
	}
	f := newFixture(t, true)
	stop := f.start()
	waitForSpec(t, plain, spec{})
	waitForSpec(t, labelled, spec{})
	stop()

	for _, name := range exempt {
		f.step(name)
		waitForNoSource(t, name)
	}
}

func TestInvalidInput(t *testing.T) {
	var labels []string
	for i := range 257 {
		labels = append(labels, fmt.Sprintf(`"l%d":""`, i))
	}
	name := newNamespace(t, "team", nil, keys{profiles: "base"})
	f := newFixture(t, true)
	check(t, setCache(f.profileInformer, newProfile(t, "base", true)))
	edit := func(metadata string, requests ...string) {
		t.Helper()
		editNamespace(t, name, metadata)
		f.refresh(name)
		f.step(name, requests...)
	}
	edit(`{}`, "get", "get", "create")

	edit(`{"annotations":{"atoll.dev/profiles":"Web"}}`)
	edit(`{"annotations":{"unrelated":"edit"}}`)
	edit(`{"annotations":null,"labels":{`+strings.Join(labels, ",")+`}}`, "get", "get", "patch")
	f.step(name)
	edit(`{"labels":{"atoll.dev/federate":"no"}}`)
	waitForSpec(t, name, spec{Profiles: []string{"base"}})

	edit(`{"labels":null}`, "get", "get", "patch")
	waitForSpec(t, name, spec{})
	waitForWarnings(t, name, `"Web" can't be the name`, "spec.labels: Too many: 257", `atoll.dev/federate is "no"`)
}

func TestReservedName(t *testing.T) {
	name := newNamespace(t, "kube", keys{federate: "true"}, nil)
	newFixture(t, false).start()
	waitForWarnings(t, name, "can't be federated")
}

// waitForWarnings waits until the Namespace has one event for each cause, in order, and no other.
func waitForWarnings(t *testing.T, name string, causes ...string) {
	t.Helper()
	eventually(t, func() error {
		events, err := server.Client.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{
			FieldSelector: "type=Warning,reason=Invalid,involvedObject.kind=Namespace,involvedObject.name=" + name,
		})
		check(t, err)
		if len(events.Items) != len(causes) {
			return fmt.Errorf("got events %v, want %q", events.Items, causes)
		}
		for i, event := range events.Items {
			t.Log(event.Message)
			if event.Count != 1 || !strings.Contains(event.Message, causes[i]) {
				return fmt.Errorf("got %q %d times, want %q once", event.Message, event.Count, causes[i])
			}
		}
		return nil
	})
}
