// Package fair shortens a list so that no group in it crowds out the others.
package fair

// Cut returns at most limit items, in their order. The first item of each group has a place before any
// group's second.
func Cut[T any, G comparable](items []T, limit int, group func(T) G) []T {
	if len(items) <= limit {
		return items
	}
	firsts := map[G]int{}
	for i, item := range items {
		if _, seen := firsts[group(item)]; !seen && len(firsts) < limit {
			firsts[group(item)] = i
		}
	}
	kept, spare := make([]T, 0, limit), limit-len(firsts)
	for i, item := range items {
		if first, placed := firsts[group(item)]; placed && first == i {
			kept = append(kept, item)
		} else if spare > 0 {
			kept, spare = append(kept, item), spare-1
		}
	}
	return kept
}
