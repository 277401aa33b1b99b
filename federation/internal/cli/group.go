package cli

// GroupBy sorts items into lists by a key, and returns the keys in the order of their first items.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) (keys []K, lists map[K][]T) {
	lists = map[K][]T{}
	for _, item := range items {
		key := keyOf(item)
		if lists[key] == nil {
			keys = append(keys, key)
		}
		lists[key] = append(lists[key], item)
	}
	return keys, lists
}
