package snapshot

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestScopeOf(t *testing.T) {
	for args, want := range map[string]Scope{
		"":                              {workloadNamespaces: []string{""}},
		"member/a":                      {workloadNamespaces: []string{""}},
		"fedns/b fedns/a":               {workloadNamespaces: []string{"a", "b"}},
		"fedns/a fedwl/b/c":             {workloadNamespaces: []string{"a", "b"}, workloadsRequired: true},
		"fedwl/a/b fedwl/a/c fedwl/d/b": {workloadNamespaces: []string{"a", "d"}, workloadsRequired: true, fleetOptional: true},
	} {
		refs, _ := ref.Kinds{ref.Source, ref.Member, ref.Workload}.Parse(strings.Fields(args))
		expect.Equal(t, args, fmt.Sprintf("%#v", want), fmt.Sprintf("%#v", ScopeOf(refs...)))
	}
}
