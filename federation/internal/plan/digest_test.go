package plan

import (
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/test/expect"
)

// Statuses and the objects in members store these digests. If one changes, an upgrade makes every source look edited,
// restarts the workloads' startup periods, or rewrites every object. Never update the values to make this test pass.
func TestStoredDigestsDoNotChange(t *testing.T) {
	var host struct {
		Profile    *v1alpha1.NamespaceProfile
		Secret     *corev1.Secret
		ConfigMap  *corev1.ConfigMap
		Namespaces []*v1alpha1.FederatedNamespace
		Workloads  []*v1alpha1.FederatedWorkload
	}
	data, err := os.ReadFile("testdata/digests.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if err := yaml.UnmarshalStrict(data, &host); err != nil {
		t.Fatal(err)
	}

	healthy := model.Result{Settled: true, Health: &v1alpha1.WorkHealth{ReadyPercent: 100, RolledOut: true}}
	f := newFixture(up("a", healthy), up("b", healthy))
	f.hostID = "id-a"
	f.profiles["base"] = render.NewProfile(host.Profile, f.config.NamespaceKinds)
	f.origins["regcred"] = render.NewOrigin(host.Secret, f.config.IgnoredMetadataPrefixes)
	f.origins["settings"] = render.NewOrigin(host.ConfigMap, f.config.IgnoredMetadataPrefixes)

	got := map[string]string{}
	addAnnotations := func(p *Plan) {
		for i, m := range p.Members {
			for _, o := range m.Order.Bundle.Objects {
				if digest, found := o.Annotations[bundle.AnnotationDigest]; found {
					got[fmt.Sprint(p.source.Ref.Key(), " in ", f.members[i].Name, " ", o.Ref)] = digest
				}
			}
		}
	}
	for _, namespace := range host.Namespaces {
		f.namespace = namespace
		got[namespace.Name+" placementDigest"] = f.status().PlacementDigest
		addAnnotations(f.plan())
	}
	for _, workload := range host.Workloads {
		p := f.planWorkload(workload)
		for _, instance := range workload.Status.Clusters {
			prefix := p.source.Ref.Key() + " in " + instance.Name
			got[prefix+" revision"] = instance.Revision
			got[prefix+" syncedDigest"] = instance.SyncedDigest
		}
		addAnnotations(p)
	}

	expect.Equal(t, "digests", map[string]string{
		"bare placementDigest":                "00a30ff5c318b1ca",
		"team placementDigest":                "a89fcc74ab00e176",
		"team in a ResourceQuota/quota":       "fd919a57bf1800019c09764d1d33d056",
		"team in b ResourceQuota/quota":       "c3042bb11d6ea1d308e3eef4c6b45bfc",
		"team in b Secret/regcred":            "f8fdd5889ed1e405860e164bf5d75972",
		"team/plain in a revision":            "85da84d59ec8d92d",
		"team/plain in a syncedDigest":        "87cb5d94fbb57e2e",
		"team/plain in a Deployment/web":      "e47874d39d299441e2c9fc523fe6548f",
		"team/plain in b revision":            "85da84d59ec8d92d",
		"team/plain in b syncedDigest":        "8c2e7977c2da656c",
		"team/plain in b Deployment/web":      "e47874d39d299441e2c9fc523fe6548f",
		"team/copies in a revision":           "85da84d59ec8d92d",
		"team/copies in a syncedDigest":       "d7a6be98851356c3",
		"team/copies in a Deployment/web":     "ccbd477aae2ca0f07ef8ecd726faf2af",
		"team/copies in b revision":           "85da84d59ec8d92d",
		"team/copies in b syncedDigest":       "ae563068ecc24d0d",
		"team/copies in b Secret/regcred":     "697eb59bb3d3b78f91af40549d5401e8",
		"team/copies in b ConfigMap/settings": "812edaecf783eda31f16c99ab7ce71c1",
		"team/copies in b Deployment/web":     "ccbd477aae2ca0f07ef8ecd726faf2af",
		"team/shares in a revision":           "5e894bd857624d1e",
		"team/shares in a syncedDigest":       "6be8be3208ef555e",
		"team/shares in a Deployment/web":     "5c35fe855e9675ee960b86762aeaf688",
		"team/shares in b revision":           "dafdcc04266b91b6",
		"team/shares in b syncedDigest":       "60d9ddcdcdee46f8",
		"team/shares in b Deployment/web":     "485dac2841d4e9424654e0e988f50d1f",
		"team/both in a revision":             "5e894bd857624d1e",
		"team/both in a syncedDigest":         "d8a3409f3833e8ae",
		"team/both in a Deployment/web":       "d7ba5707f1692611fc815ec5a412ff44",
		"team/both in b revision":             "2a1f6a2fb743db48",
		"team/both in b syncedDigest":         "4dfad9270b1c5bea",
		"team/both in b ConfigMap/settings":   "c0c4bf024b9eeeac500e297c56888bc9",
		"team/both in b Deployment/web":       "ba734854fa7bacc9bdb36a5a79a6adb1",
		"team/unmanaged in a revision":        "85da84d59ec8d92d",
		"team/unmanaged in a syncedDigest":    "dfdc70a17be313da",
		"team/unmanaged in a Deployment/web":  "b551772255976640f756c8e3778fa9f9",
		"team/unmanaged in b revision":        "85da84d59ec8d92d",
		"team/unmanaged in b syncedDigest":    "fa6b7fd6a6aa0fa0",
		"team/unmanaged in b Deployment/web":  "b551772255976640f756c8e3778fa9f9",
	}, got)
}
