package status

import (
	"fmt"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
)

func TestEveryWaitIsShown(t *testing.T) {
	s := snapshottest.WaitingFleet()
	tr := transcript{width: 120}
	fmt.Fprintln(&tr, overviewOf(s, tr.width, noLimits))
	for _, namespace := range []string{"restored", "unguarded", "typo", "shop"} {
		tr.explain(t, s, "fedns/"+namespace)
	}
	for _, workload := range []string{"web", "cart", "db"} {
		tr.explain(t, snapshottest.AsTeam(s), "fedwl/shop/"+workload)
	}
	expectGolden(t, "waits.txt", tr.String())
}
