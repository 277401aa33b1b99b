package ref

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestParse(t *testing.T) {
	both, sources := Kinds{Source, Member}, Kinds{Source}
	all, workloads := Kinds{Source, Member, Workload}, Kinds{Workload}
	for _, test := range []struct {
		allowed    Kinds
		args, want string
	}{
		{both, "fedns/a member/b", "[fedns/a member/b]"},
		{both, "FederatedNamespaces/a ns/b Namespace/c", "[fedns/a fedns/b fedns/c]"},
		{both, "clusters.federation.atoll.dev/a cluster.v1alpha1.federation.atoll.dev/b members/a", "[member/a member/b]"},
		{both, "members a b fedns/c", "[member/a member/b fedns/c]"},
		{Kinds{Profile}, "nsprofile/a.b namespaceprofiles/c", "[nsprofile/a.b nsprofile/c]"},
		{sources, "a fedns/b", "[fedns/a fedns/b]"},
		{sources, "fedns a", "[fedns/a]"},
		{sources, "ns", "[fedns/ns]"},
		{all, "fedwl/a/b FederatedWorkloads.federation.atoll.dev/a/c fedwl/a/b", "[fedwl/a/b fedwl/a/c]"},
		{all, "fedwl a/b member/c fedwl/member/c", "[fedwl/a/b member/c fedwl/member/c]"},
		{Kinds{Source, Workload}, "workloads fedwl/a/b c", "[fedns/workloads fedwl/a/b fedns/c]"},
		{Kinds{Source, Workload, Profile, Member}, "a profile/b member/c", "[fedns/a nsprofile/b member/c]"},
		{workloads, "a/b member/c fedwl/a/d", "[fedwl/a/b fedwl/member/c fedwl/a/d]"},

		{workloads, "", "give fedwl/NAMESPACE/NAME"},
		{workloads, "b", `"b" has no namespace: give fedwl/NAMESPACE/b`},
		{workloads, "pod/a/b", `"pod/a/b": the kind must be fedwl`},
		{all, "fedwl", "give a name too, as in fedwl/NAMESPACE/NAME"},
		{all, "b", `"b" has no kind: give fedns/b or member/b or fedwl/NAMESPACE/b`},
		{all, "fedwl//b", `"fedwl//b" has no namespace: give fedwl/NAMESPACE/b`},
		{all, "fedwl/a.b/c", `"fedwl/a.b/c": a namespace must consist of lower-case letters, digits and dashes`},
		{all, "fedwl/a/b/c", `"fedwl/a/b/c": a name must consist of lower-case letters, digits, dashes and dots`},

		{both, "", "give fedns/NAME or member/NAME"},
		{both, "a", `"a" has no kind: give fedns/a or member/a`},
		{both, "members", "give a name too, as in member/NAME"},
		{both, "pod/a", `"pod/a": the kind must be fedns or member`},
		{both, "clusters.cluster.x-k8s.io/a", `"clusters.cluster.x-k8s.io/a": the kind must be fedns or member`},
		{sources, "member/a", `"member/a": the kind must be fedns`},
		{both, "fedns/", `"fedns/": a name must consist of lower-case letters, digits, dashes and dots`},
		{both, "fedns/a/status", `"fedns/a/status": a name must consist of lower-case letters, digits, dashes and dots`},
	} {
		refs, err := test.allowed.Parse(strings.Fields(test.args))
		got := fmt.Sprint(refs)
		if err != nil {
			got = err.Error()
		}
		expect.Equal(t, test.args, test.want, got)
	}
}

func TestNotFound(t *testing.T) {
	for want, existing := range map[string][]string{
		"the host has no member/eu1; did you mean eu-1?":   {"asia-1", "eu-1"},
		"the host has no member/eu1; it has asia-1":        {"asia-1"},
		"the host has no member/eu1, nor any other member": nil,
	} {
		expect.Error(t, want, func() error { return Member.Named("eu1").NotFound(existing) })
	}
}
