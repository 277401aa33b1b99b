package agent

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestPruneInAPullMember(t *testing.T) {
	f := newFixture(t)
	web := model.WorkloadRef("team", "web")
	awaitStale := func(b *bundle.Bundle, want string) {
		t.Helper()
		f.await("whether it is in sync, and its stale objects", want, func() string {
			result := f.lane.Put(bundle.Order{Bundle: b})
			return fmt.Sprint(result.Synced(), result.Stale)
		})
	}
	f.restartHost()
	f.restartAgent()
	awaitStale(f.bundle(model.NamespaceRef("team"), "Namespace/team", ""), "true []")
	awaitStale(f.bundle(web, "ConfigMap/old", ""), "true []")
	renamed := f.bundle(web, "ConfigMap/new", "")
	awaitStale(renamed, "true [{ConfigMap/old  false}]")

	t.Log("An agent that knows no prunes would delete every stale object, so the host refuses its request")
	f.stopAgent()
	const request = "0b9f1c2e-5d0a-4c55-9f57-2a3e0c8f1d11"
	patch := fmt.Appendf(nil, `{"status": {"question": %q}}`, request)
	works := f.atoll.Works(memberNamespace)
	_, err := works.Patch(t.Context(), bundle.WorkName(web), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	f.check(err)
	f.await("the answered request", request, func() string { return bundle.ConfirmationFromWork(f.work(web)).RequestID })
	expect.Equal(t, "whether it was refused", true, bundle.ConfirmationFromWork(f.work(web)).Refusal != nil)

	f.restartAgent()
	awaitStale(renamed.WithChanges([]v1alpha1.WorkPrune{{Objects: []string{"ConfigMap/old"}, Released: true}}, nil), "true []")
}
