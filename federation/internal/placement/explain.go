package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// Summarize words how many members have each verdict.
func Summarize(verdicts map[Reason]int) string {
	var counts []string
	for _, verdict := range slices.Sorted(maps.Keys(verdicts)) {
		counts = append(counts, fmt.Sprintf("%d %s", verdicts[verdict], verdict))
	}
	return strings.Join(counts, ", ")
}

// Explain puts Judge's verdict into words: every part of the rule that c fails, or else all that it matches.
func (r Rule) Explain(c model.Member) string {
	said := map[bool][]string{}
	say := func(matches bool, format string, args ...any) {
		said[matches] = append(said[matches], fmt.Sprintf(format, args...))
	}
	if r.names.Has(c.Name) {
		say(true, "the member is in clusterNames")
	} else if r.names != nil {
		say(false, "the member is not in clusterNames")
	}
	if r.selector != nil {
		requirements, _ := r.selector.Requirements()
		for _, need := range requirements {
			has := "no label " + need.Key()
			if value, labelled := c.Labels[need.Key()]; labelled {
				has = need.Key() + "=" + value
			}
			say(need.Matches(labels.Set(c.Labels)), "clusterSelector wants %s, and the member has %s", need.String(), has)
		}
	}
	if r.regions != nil {
		region := "is " + c.Region
		if c.Region == "" {
			region = "is unknown"
		}
		say(slices.Contains(r.regions, c.Region), "regions has %s, and the member's region %s", text.List(r.regions), region)
	}
	if c.IsDuplicate() {
		say(false, "the member is %s", IsDuplicate)
	}
	if reasons := said[r.Evaluate(c) == Placed]; len(reasons) > 0 {
		return strings.Join(reasons, "; ")
	}
	return "the placement selects every member"
}
