package status

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// differingFleet has add-ons, and members that get different objects. The member us has lost its label env.
func differingFleet(t *testing.T) *snapshot.Snapshot {
	t.Helper()
	const (
		lostPolicy = `status: {
  inventory: {prunes: [{cause: Dropped, state: Held, hold: hold-1, objects: [LimitRange/strict], clusters: [us]}]},
  problems: [{cluster: us, reason: DeletionHeld, message: the message of the prune}]}`
		overrides = `spec: {profiles: [prod], manifests: [{apiVersion: v1, kind: LimitRange, metadata: {name: own}}], overrides: [
  {target: {kind: LimitRange, name: strict}, patch: {metadata: {labels: {a: b}}}},
  {target: {kind: LimitRange, name: own}, patch: {metadata: {labels: {a: b}}}},
  {target: {kind: LimitRange, name: own}, omit: true, placement: {clusterNames: [dev]}}]}`
		usesLabel = `spec: {variables: true, manifests: [
  {apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: kube-system}, data: {env: "${cluster.labels.env}"}}]}`
		droppedCRD = `status: {inventory: {prunes: [{cause: Dropped, state: Held, hold: hold-2,
  objects: [CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com]}]},
  problems: [{cluster: eu, reason: DeletionHeld, message: the message of the prune}]}`
	)
	profile := &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: "prod"}}
	expect.Equal(t, "decoding", nil, yaml.UnmarshalStrict([]byte(`{placement: {clusterSelector: {matchLabels: {env: prod}}},
  manifests: [{apiVersion: v1, kind: LimitRange, metadata: {name: strict}}],
  overrides: [{patch: {metadata: {labels: {tier: prod}}}}]}`), &profile.Spec))
	withoutPods := []string{"dev Healthy 0/0", "eu Healthy 0/0", "us Healthy 0/0"}
	dns := fixtures.Addon("dns", withoutPods, usesLabel)
	dns.Status.Synced = 2
	dns.Status.Clusters[2].SyncedDigest = "" // and status.problems has no room for it

	return newSnapshot(
		fixtures.Cluster("dev", "Healthy", `metadata: {labels: {env: dev}}`),
		fixtures.Cluster("eu", "Healthy", `metadata: {labels: {env: prod}}`),
		fixtures.Cluster("us", "Healthy"),
		profile,
		fixtures.Namespace("blog", "DeletionHeld", 2, 3, `spec: {profiles: [prod]}`, lostPolicy),
		fixtures.Namespace("dns", "DeletionHeld", 2, 3, overrides, lostPolicy),
		dns,
		fixtures.Addon("roles", withoutPods),
		fixtures.Addon("widgets", []string{"eu Healthy 1/1"}, fixtures.PlacedIn("eu"), droppedCRD),
		fixtures.Addon("ingress", []string{"eu Degraded 1/2"}, inProd, `spec: {deletionPolicy: Delete}`,
			fixtures.Removal("us", "cause: Deselected, policy: Delete, state: HeldForClaims")),
	)
}

func TestMembersThatDiffer(t *testing.T) {
	s := differingFleet(t)
	tr := transcript{width: 120}
	fmt.Fprintf(&tr, "$ status\n%s\n", overviewOf(s, tr.width, defaultLimits))
	for _, argument := range []string{
		"fedaddon/dns", "fedaddon/ingress", "fedaddon/widgets", "fedaddon/dsn", "fedns/dns", "nsprofile/prod", "member/us",
	} {
		tr.explain(t, s, argument)
	}
	expectGolden(t, "differ.txt", tr.String())
}

func TestFiltersWithAddonsAndLimitedPrunes(t *testing.T) {
	fleet := differingFleet(t).Fleet()
	check := func(want string, f filter) {
		t.Helper()
		f.selector = labels.Everything()
		f.memberSelector = labels.Everything()
		var got []string
		for _, s := range f.apply(fleet).Sources() {
			got = append(got, report.DisplayName(s.Ref)+strings.Repeat("!", len(s.Waits)))
		}
		expect.Equal(t, "sources, with a ! for each wait", want, strings.Join(got, " "))
	}
	check("fedaddon/dns", filter{sources: []ref.Ref{ref.Addon.Named("dns")}})
	check("dns!", filter{sources: []ref.Ref{ref.Source.Named("dns")}})
	check("blog dns fedaddon/dns fedaddon/ingress fedaddon/roles fedaddon/widgets!", filter{members: []string{"eu"}})
	check("blog! dns! fedaddon/dns fedaddon/ingress! fedaddon/roles", filter{members: []string{"us"}})
}

func TestAddonWithMoreMembersThanItsStatusLists(t *testing.T) {
	s := differingFleet(t)
	s.Put(fixtures.Addon("roles", []string{"gone Healthy 0/0", "eu Healthy 0/0"}, `status: {placed: 4, synced: 4}`))
	roles := s.Fleet().Source(ref.Addon.Named("roles").SourceRef())
	expect.Equal(t, "counts", report.Counts{Placed: 4, Synced: 4}, roles.Counts)
	expect.Equal(t, "an unlisted member", report.Healthy, roles.In("us").Health.Reason)
}
