package placement

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestExplain(t *testing.T) {
	strict := &v1alpha1.Placement{
		ClusterNames: []string{"eu-1", "us-1"}, ClusterSelector: &metav1.LabelSelector{MatchLabels: prod}, Regions: []string{"eu"},
	}
	for _, test := range []struct {
		placement *v1alpha1.Placement
		member    model.Member
		want      string
	}{
		{nil, fleet[0], "the placement selects every member"},
		{nil, fleet[3], "the member is a duplicate of another Cluster"},
		{
			strict, fleet[0],
			"the member is in clusterNames; clusterSelector wants env=prod, and the member has env=prod; regions has eu, and the member's region is eu",
		},
		{strict, fleet[1], "regions has eu, and the member's region is us"},
		{
			strict, fleet[2],
			"the member is not in clusterNames; clusterSelector wants env=prod, and the member has no label env; regions has eu, and the member's region is unknown",
		},
		{
			&v1alpha1.Placement{ClusterSelector: expression("env", "NotIn", "prod")}, fleet[0],
			"clusterSelector wants env notin (prod), and the member has env=prod",
		},
	} {
		rule, _ := Compile(test.placement, nil)
		expect.Equal(t, test.member.Name, test.want, rule.Explain(test.member))
	}
}
