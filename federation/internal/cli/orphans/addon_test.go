package orphans

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/memberclient"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// objectOf returns the object with an ID, as Atoll applied it for a source.
func objectOf(source, id string) apply.ManagedObject {
	object := configMap(source, "dns")
	object.Ref = manifest.ParseID(id)
	object.Metadata.Namespace = object.Namespace
	return object
}

func TestClassifyObjectsOfAddons(t *testing.T) {
	const (
		dns       = "FederatedAddon/dns"
		role      = "ClusterRole.rbac.authorization.k8s.io/it"
		configMap = "ConfigMap/kube-system/dns"
		claim     = "PersistentVolumeClaim/kube-system/dns"
		manifests = `spec: {manifests: [
  {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: it}},
  {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: dns, namespace: kube-system}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: dns, namespace: kube-system}, data: {zone: "${cluster.labels.zone}"}}]}`
	)
	omits := func(kind string) string {
		return `spec: {overrides: [{omit: true, target: {kind: ` + kind + `, name: dns}, placement: {clusterNames: [eu]}}]}`
	}
	check := func(name string, want reason, object apply.ManagedObject, overlays ...string) {
		t.Helper()
		addon := fixtures.Addon("dns", []string{"eu Healthy 0/0", "us Healthy 0/0"}, append(overlays, manifests)...)
		expect.Equal(t, name, want, classifyInEU(newTestHost(addon), object))
	}
	copied := objectOf(dns, "StatefulSet.apps/kube-system/made")
	copied.Metadata.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "operator"}}

	check("cluster-scoped", notOrphan, objectOf(dns, role))
	check("namespaced", notOrphan, objectOf(dns, configMap))
	check("in another namespace", notListed, objectOf(dns, "ConfigMap/other/dns"))
	check("made by an operator", notOrphan, copied)
	check("of a deleted add-on", sourceGone, objectOf("FederatedAddon/gone", role))
	check("deselected", notPlaced, objectOf(dns, role), fixtures.PlacedIn("us"))
	check("about to be removed", notOrphan, objectOf(dns, role), fixtures.PlacedIn("us"),
		`{spec: {deletionPolicy: Delete}, status: {ledger: {members: [{name: eu, uid: eu, clusterID: eu}]}}}`)
	check("placed nowhere", uncertain, objectOf(dns, role), fixtures.PlacedIn("typo"))
	check("in an unknown region", uncertain, objectOf(dns, role), `spec: {placement: {regions: [us-east]}}`)
	check("in a rollout", uncertain, objectOf(dns, "ConfigMap/other/dns"), `status: {rollout: {phase: Halted}}`)
	check("in a member that lacks a variable", uncertain, objectOf(dns, role), `spec: {variables: true}`)
	check("omitted, before its prune is recorded", notOrphan, objectOf(dns, configMap), omits("ConfigMap"))
	check("omitted, and held", notOrphan, objectOf(dns, configMap), omits("ConfigMap"),
		`status: {inventory: {prunes: [{cause: Dropped, state: Held, clusters: [eu], objects: [`+configMap+`]}]}}`)
	check("omitted, and never pruned", notListed, objectOf(dns, claim), omits("PersistentVolumeClaim"))

	forbidden := newTestHost()
	forbidden.AddonsError = errors.New("forbidden")
	expect.Equal(t, "of an add-on that can't be listed", uncertain, classifyInEU(forbidden, objectOf(dns, role)))
}

func TestObjectThatIsServedInTwoGroups(t *testing.T) {
	const role = `spec: {manifests: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: it}}]}`
	host := newTestHost(fixtures.Addon("dns", []string{"eu Healthy 0/0"}, role))
	for name, wantOrphans := range map[string]int{"it": 0, "other": 1} {
		objects := []apply.ManagedObject{
			objectOf("FederatedAddon/dns", "ClusterRole.authorization.openshift.io/"+name),
			objectOf("FederatedAddon/dns", "ClusterRole.rbac.authorization.k8s.io/"+name),
		}
		for _, object := range objects {
			object.Metadata.UID = "same"
		}
		s := &search{member: "eu", client: &memberclient.Client{ClusterID: cli.MemberID(host.Clusters["eu"])}}
		s.setObjects(objects, choice{})
		for range 2 { // --release checks again after it has asked
			s.keepOrphans(newClassifier(host))
			expect.Equal(t, "errors", nil, errors.Join(s.errs...))
			expect.Equal(t, "the orphans named "+name, wantOrphans, len(s.orphans))
		}
	}
}

func TestArgumentsChooseObjects(t *testing.T) {
	objects := []apply.ManagedObject{
		objectOf("FederatedAddon/dns", "ClusterRole.rbac.authorization.k8s.io/a"),
		objectOf("FederatedAddon/dns", "ConfigMap/team/b"),
		objectOf("FederatedNamespace/dns", "ConfigMap/dns/c"),
	}
	for args, want := range map[string]string{
		"":                 "a b c",
		"dns":              "c",
		"team":             "b",
		"fedaddon/dns":     "a b",
		"fedaddon/x dns":   "c",
		"fedns/dns":        `"fedns/dns": the kind must be fedaddon`,
		"fedaddon/dns a.b": `"a.b" can't be the name of a namespace`,
	} {
		chosen, err := parseChoice(strings.Fields(args))
		var got []string
		for _, object := range objects {
			if chosen.includes(object) {
				got = append(got, object.Name)
			}
		}
		if err != nil {
			got = []string{fmt.Sprint(err)}
		}
		expect.Equal(t, args, want, strings.Join(got, " "))
	}
}
