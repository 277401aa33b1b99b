package delivery

import (
	"net/http"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// invalidPolicy returns a NetworkPolicy that the API server refuses.
func invalidPolicy(name string) manifest.Object {
	return object("NetworkPolicy/"+name, "spec: {podSelector: {}, policyTypes: [Sideways]}")
}

// wantBlocking checks which of the source's problems make RoleBindings and workloads wait.
func (f *fixture) wantBlocking(want ...string) {
	f.t.Helper()
	var blocking []string
	_, result := f.lane.Get(f.Source)
	for _, p := range result.Problems {
		if p.Blocking {
			blocking = append(blocking, p.Object)
		}
	}
	wantStrings(f.t, "the blocking problems", f.normalize(blocking), want...)
}

func TestRoleBindingsWaitForTheInitialGuardrails(t *testing.T) {
	limits := object("LimitRange/it", "spec: {limits: [{type: Container, max: {cpu: '1'}}]}")
	for _, guardrail := range []manifest.Object{denyAll, quota, limits} {
		t.Run(guardrail.Kind, func(t *testing.T) {
			f := newFixture(t)
			broken := guardrail
			broken.Labels = map[string]string{"refused": "because of the spaces"}
			for range 2 {
				f.deliver(f.bundle(broken, configMap("it"), binding("view")),
					guardrail.String()+" ApplyFailed", "RoleBinding/it ApplyFailed")
				f.wantBlocking(guardrail.String())
				f.wantPresent(configMap("it"))
				f.awaitGone(binding(""))
				f.restart()
			}
			f.sync(guardrail, configMap("it"), binding("view"))
			f.wantPresent(binding(""))
		})
	}
}

func TestWhichProblemsOfABaselineBlock(t *testing.T) {
	type objects = []manifest.Object
	const waits = "RoleBinding/it ApplyFailed"
	badConfig := object("ConfigMap/it", "data: {'no spaces': a}")
	for name, test := range map[string]struct {
		// first is delivered with firstProblems, and then the objects of next, together with a RoleBinding.
		first, next             objects
		firstProblems, problems []string
		blocking                []string
	}{
		"another initial object is refused": {
			first: objects{denyAll, badConfig}, firstProblems: []string{"ConfigMap/it ApplyFailed"},
			next: objects{denyAll, badConfig}, problems: []string{"ConfigMap/it ApplyFailed"},
		},
		"the first guardrail is added later": {
			next: objects{invalidPolicy("it")}, problems: []string{"NetworkPolicy/it ApplyFailed"},
		},
		"a second guardrail of a kind is added later": {
			first: objects{denyAll},
			next:  objects{denyAll, invalidPolicy("other")}, problems: []string{"NetworkPolicy/other ApplyFailed"},
		},
		"a change of an initial guardrail is refused": {
			first: objects{denyAll},
			next:  objects{invalidPolicy("it")}, problems: []string{"NetworkPolicy/it ApplyFailed"},
		},
		"an initial guardrail that was refused is renamed": {
			first: objects{invalidPolicy("it")}, firstProblems: []string{"NetworkPolicy/it ApplyFailed"},
			next: objects{invalidPolicy("other")}, problems: []string{"NetworkPolicy/other ApplyFailed", waits},
			blocking: []string{"NetworkPolicy/other"},
		},
		"an initial guardrail that was refused is dropped": {
			first: objects{invalidPolicy("it")}, firstProblems: []string{"NetworkPolicy/it ApplyFailed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.deliver(f.bundle(test.first...), test.firstProblems...)
			f.restart()
			f.deliver(f.bundle(append(test.next, binding("view"))...), test.problems...)
			f.wantBlocking(test.blocking...)
		})
	}
}

func TestAdoptedNamespaceWaitsForItsGuardrails(t *testing.T) {
	f := newFixture(t)
	f.create(f.namespace())
	f.deliver(f.bundle(invalidPolicy("it"), binding("view")), "Namespace/team Conflict")
	f.wantBlocking("Namespace/team")

	f.Adopt = true
	f.deliver(f.bundle(invalidPolicy("it"), binding("view")), "NetworkPolicy/it ApplyFailed", "RoleBinding/it ApplyFailed")
	f.wantBlocking("NetworkPolicy/it")
}

func TestGuardrailThatIsLostLaterBlocksNothing(t *testing.T) {
	f := newFixture(t)
	f.sync(denyAll, binding("view"))
	f.session.Fail(http.StatusForbidden, "apply networkpolicies/it")
	f.delete(denyAll)
	f.await("NetworkPolicy/it ApplyFailed")
	f.wantBlocking()

	f.restart()
	f.deliver(f.bundle(denyAll, binding("view")), "NetworkPolicy/it ApplyFailed")
	f.wantBlocking()
}
