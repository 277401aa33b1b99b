package model

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestTruncateProblems(t *testing.T) {
	// problems returns count problems in one member.
	problems := func(member string, count int) []Problem {
		var list []Problem
		for i := range count {
			list = append(list, Problem{Cluster: member, Object: strconv.Itoa(i)})
		}
		return list
	}
	var others []Problem
	for i := range MaxProblems + 1 {
		others = append(others, problems(fmt.Sprint("m", i), 1)...)
	}
	for name, test := range map[string]struct{ problems, want []Problem }{
		"a short list": {problems("a", 2), problems("a", 2)},
		"one group":    {problems("a", MaxProblems+1), problems("a", MaxProblems)},
		"a large group doesn't hide another": {
			slices.Concat(problems("a", MaxProblems), problems("b", 2)),
			slices.Concat(problems("a", MaxProblems-1), problems("b", 1)),
		},
		"too many groups": {
			slices.Concat(problems("a", 2), others),
			slices.Concat(problems("a", 1), others[:MaxProblems-1]),
		},
	} {
		expect.Equal(t, name, test.want, TruncateProblems(test.problems, func(p Problem) string { return p.Cluster }))
	}
}
