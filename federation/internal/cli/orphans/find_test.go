package orphans

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

type spec = v1alpha1.FederatedNamespaceSpec

func members() map[string]*v1alpha1.Cluster {
	return map[string]*v1alpha1.Cluster{
		"eu": {ObjectMeta: metav1.ObjectMeta{Name: "eu", UID: "eu"}, Status: v1alpha1.ClusterStatus{ClusterID: "eu-id"}},
		"us": {ObjectMeta: metav1.ObjectMeta{Name: "us", UID: "us"}, Status: v1alpha1.ClusterStatus{ClusterID: "us-id", Region: "us-east"}},
	}
}

// configMap is one in the namespace team, as Atoll applied it.
func configMap(source, sourceUID string) delivery.Marked {
	fields := metav1.NewFieldsV1(fmt.Sprintf(`{"f:metadata":{"f:annotations":{"f:%s":{}}}}`, v1alpha1.AnnotationSourceUID))
	return delivery.Marked{
		Ref: manifest.Ref{GroupKind: manifest.ConfigMap, Name: "it"},
		Metadata: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace:     "team",
			Labels:        map[string]string{v1alpha1.LabelFederation: "f"},
			Annotations:   map[string]string{v1alpha1.AnnotationSource: source, v1alpha1.AnnotationSourceUID: sourceUID},
			ManagedFields: []metav1.ManagedFieldsEntry{{Manager: v1alpha1.FieldManager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: fields}},
		}},
	}
}

func TestJudge(t *testing.T) {
	const doubt = "doubtful"
	current, earlier := configMap("FederatedNamespace/team", "now"), configMap("FederatedNamespace/team", "before")
	listing := []runtime.RawExtension{{Raw: []byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"it"}}`)}}
	in := func(member string) *v1alpha1.Placement { return &v1alpha1.Placement{ClusterNames: []string{member}} }
	for name, c := range map[string]struct {
		object delivery.Marked
		spec   spec
		want   string
	}{
		"wished":                        {current, spec{Manifests: listing}, ""},
		"wished by a successor":         {earlier, spec{Manifests: listing}, ""},
		"a copy whose origin is absent": {earlier, spec{Copies: []v1alpha1.Copy{{Kind: "ConfigMap", Name: "it"}}}, ""},
		"about to be pruned":            {current, spec{Paused: true}, ""},
		"about to be removed":           {current, spec{Placement: in("us"), DeselectPolicy: v1alpha1.DeletionPolicyDelete}, ""},
		"of a later release's source":   {configMap("Other/team", "now"), spec{}, ""},
		"of a deleted source":           {configMap("FederatedNamespace/gone", "now"), spec{}, sourceGone},
		"of an earlier source":          {earlier, spec{}, notListed},
		"deselected":                    {current, spec{Placement: in("us")}, notPlaced},
		"placed nowhere":                {current, spec{Placement: in("typo")}, doubt},
		"in an unknown region":          {current, spec{Placement: &v1alpha1.Placement{Regions: []string{"us-east"}}}, doubt},
		"of a source with no profile":   {earlier, spec{Profiles: []string{"absent"}}, doubt},
	} {
		source := &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: "team", UID: "now", Generation: 1}, Spec: c.spec}
		source.Status.Ledger.Members = []v1alpha1.LedgerEntry{{Name: "eu", UID: "eu", ClusterID: "eu-id"}}
		s := &inspect.State{Kinds: manifest.Kinds{manifest.ConfigMap}, Clusters: members(), Namespaces: map[string]*v1alpha1.FederatedNamespace{"team": source}}
		s.Controller.FederationName = "f"
		got, doubtful := know(s).judge(c.object, s.Clusters["eu"])
		if doubtful {
			got += doubt
		}
		expect.Equal(t, name, c.want, got)
	}
}

func TestCheckIdentity(t *testing.T) {
	s := &inspect.State{Clusters: members()}
	for member, byID := range map[string]map[string]string{
		"eu":       {"eu-id": "<nil>", "us-id": "the server is the member us", "new": "the server is cluster new, and the member is known as eu-id"},
		"unjoined": {"eu-id": "the server is the member eu", "new": "<nil>"},
	} {
		for id, want := range byID {
			expect.Equal(t, member+" with "+id, want, fmt.Sprint(checkIdentity(s, member, id)))
		}
	}
}

func TestOnlyTheHostThatIsFollowedJudges(t *testing.T) {
	for _, c := range []v1alpha1.Cluster{
		scene.Member("push", "Healthy"), scene.PullMember("elected", "Healthy", "ElectedLeader"), scene.PullMember("silent", "LeaseUpdateStopped", "Disconnected"),
	} {
		expect.Equal(t, c.Name, nil, checkElection(&c))
	}
	for _, c := range []v1alpha1.Cluster{
		scene.PullMember("returning", "Healthy", "NotElectedLeader"), scene.PullMember("silent standby", "LeaseUpdateStopped", "Disconnected", scene.Standby),
	} {
		expect.Error(t, "not searched: it follows another host...", func() error { return checkElection(&c) })
	}
}
