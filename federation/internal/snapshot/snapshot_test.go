package snapshot

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func TestWorkloadKindsIncludeThoseOfNamespacesAndProfiles(t *testing.T) {
	s := New(fixtures.Now,
		fixtures.Namespace("a", "Synced", 1, 1, `spec: {workloadKinds: [Widget.example.com]}`),
		fixtures.Namespace("b", "Synced", 1, 1, `spec: {profiles: [pods]}`),
		&v1alpha1.NamespaceProfile{
			ObjectMeta: metav1.ObjectMeta{Name: "pods"},
			Spec:       v1alpha1.NamespaceProfileSpec{WorkloadKinds: []string{"Pod"}},
		},
	)
	s.Config.WorkloadKinds = manifest.Kinds{manifest.ConfigMap}
	expect.Equal(t, "one", []string{"ConfigMap", "Pod"}, s.WorkloadKinds("b", "missing").Names())
	expect.Equal(t, "both", []string{"ConfigMap", "Widget.example.com", "Pod"}, s.WorkloadKinds("a", "b").Names())
}

func TestKindsThatWorkloadsStillHaveAreNeeded(t *testing.T) {
	s := New(fixtures.Now,
		fixtures.Namespace("a", "Synced", 1, 1, `spec: {workloadKinds: [Pod]}`),
		fixtures.Workload("a/web", "Scheduled", nil, `status: {inventory: {
  objects: [Secret/copy, Widget.example.com/listed], prunes: [{objects: [Gadget.example.com/pruned]}]}}`),
	)
	s.Config.WorkloadKinds = manifest.Kinds{manifest.ConfigMap}
	want := []string{"ConfigMap", "Pod", "Gadget.example.com", "Widget.example.com"}
	expect.Equal(t, "kinds", want, s.neededWorkloadKinds().Names())
}

func TestCheckExistsSuggestsTheAddonOfThatName(t *testing.T) {
	s := New(fixtures.Now, fixtures.Namespace("dns", "Synced", 1, 1), fixtures.Addon("dns", nil), fixtures.Addon("widgets", nil))
	expect.Equal(t, "a name that both have", nil, s.CheckExists(ref.Source.Named("dns")))
	for want, r := range map[string]ref.Ref{
		"the host has no fedns/widgets; did you mean fedaddon/widgets?": ref.Source.Named("widgets"),
		"the host has no fedns/other; it has dns":                       ref.Source.Named("other"),
		"the host has no member/widgets, nor any other member":          ref.Member.Named("widgets"),
	} {
		expect.Error(t, want, func() error { return s.CheckExists(r) })
	}
}
