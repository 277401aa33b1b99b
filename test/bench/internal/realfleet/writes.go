package realfleet

import (
	"slices"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
)

// writes counts Atoll's write requests: those to the host, and those to each member.
type writes struct {
	host    int
	members []int
}

// writesDuring counts the writes that arrive while work runs, except those to objects with a name in except.
func writesDuring(r *harness.Harness, except []string, work func() error) (writes, error) {
	clusters := append(slices.Clone(r.Members), r.Host)
	counts := make([]int, len(clusters))
	tally := func(sign int) error {
		for i, c := range clusters {
			count, err := harness.Writes(c, except...)
			if err != nil {
				return err
			}
			counts[i] += sign * count
		}
		return nil
	}
	if err := tally(-1); err != nil {
		return writes{}, err
	}
	if err := work(); err != nil {
		return writes{}, err
	}
	err := tally(+1)
	return writes{host: counts[len(r.Members)], members: counts[:len(r.Members)]}, err
}

func (w writes) total() int {
	total := w.host
	for _, count := range w.members {
		total += count
	}
	return total
}
