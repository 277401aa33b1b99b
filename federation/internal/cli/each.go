package cli

import "golang.org/x/sync/errgroup"

// MembersAtOnce is how many members a command works on at a time.
const MembersAtOnce = 32

// Each calls work for every item, for at most limit at a time, and returns when all have ended.
func Each[T any](items []T, limit int, work func(i int, item T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			work(i, item)
			return nil
		})
	}
	_ = group.Wait() // none fails
}
