package observe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestAbout(t *testing.T) {
	for args, want := range map[string]Scope{
		"":                              {namespaces: []string{""}},
		"member/a":                      {namespaces: []string{""}},
		"fedns/b fedns/a":               {namespaces: []string{"a", "b"}},
		"fedns/a fedwl/b/c":             {namespaces: []string{"a", "b"}, needsWorkloads: true},
		"fedwl/a/b fedwl/a/c fedwl/d/b": {namespaces: []string{"a", "d"}, needsWorkloads: true, sparesFleet: true},
	} {
		refs, _ := ref.Kinds{ref.Source, ref.Member, ref.Workload}.Parse(strings.Fields(args))
		expect.Equal(t, args, fmt.Sprintf("%#v", want), fmt.Sprintf("%#v", About(refs...)))
	}
}
