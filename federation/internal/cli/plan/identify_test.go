package plan

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

func TestApplyResponses(t *testing.T) {
	const here, there = "https://here", "https://there"
	for name, test := range map[string]struct {
		pins      [2]string
		responses []response
		want      []string
	}{
		"eu is rebuilt": {
			responses: []response{{id: "new", address: here}},
			want:      []string{"holds new", "holds us"},
		},
		"eu leads to an unknown cluster": {
			responses: []response{{id: "new", address: there}},
			want:      []string{"holds eu, and gets nothing", "holds us"},
		},
		"the kubeconfigs are swapped": {
			responses: []response{{id: "us", address: here}, {id: "eu", address: here}},
			want:      []string{"holds eu, and gets nothing", "holds us, and gets nothing"},
		},
		"eu is pinned to us": {
			pins:      [2]string{"us", ""},
			responses: []response{{id: "us", address: there}},
			want:      []string{"is a duplicate of us", "holds us"},
		},
		"the pins are swapped too": {
			pins:      [2]string{"us", "eu"},
			responses: []response{{id: "us", address: there}, {id: "eu", address: there}},
			want:      []string{"holds us", "holds eu"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, names := newTestHost(), []string{"eu", "us"}
			for i, name := range names {
				s.Clusters[name].Spec.ClusterID = test.pins[i]
				s.Clusters[name].Status.Address = here
			}
			mismatched := newChangeSet().applyResponses(s, slices.Clone(names[:len(test.responses)]), test.responses)
			var got []string
			for _, name := range names {
				r := model.RegistrationOf(s.Clusters[name])
				switch {
				case !r.Holder:
					got = append(got, "is a duplicate of "+r.ClusterID)
				case mismatched.Has(name):
					got = append(got, "holds "+r.ClusterID+", and gets nothing")
				default:
					got = append(got, "holds "+r.ClusterID)
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("the members (-want +got):\n%s", diff)
			}
		})
	}
}
