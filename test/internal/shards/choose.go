package shards

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// test is the unit of work that a shard gets.
type test struct {
	name string
	// pattern selects only this test, and those of its subtests that the user's pattern selects.
	pattern string
}

func isWithin(name, parent string) bool {
	return strings.HasPrefix(name+"/", parent+"/")
}

// split replaces each top-level test that has parts with those parts.
func split(names, parts []string) (all []string) {
	for _, name := range names {
		own := slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return !isWithin(part, name) })
		if len(own) == 0 {
			own = []string{name}
		}
		all = append(all, own...)
	}
	return all
}

// without removes the leftOut tests from names. It returns an error for an unknown name, so that the list can't go
// stale.
func without(names, leftOut []string) ([]string, error) {
	kept := slices.Clone(names)
	for _, parent := range leftOut {
		within := func(name string) bool { return isWithin(name, parent) }
		if !slices.ContainsFunc(names, within) {
			return nil, fmt.Errorf("there is no test %s to leave out", parent)
		}
		kept = slices.DeleteFunc(kept, within)
	}
	return kept, nil
}

// choose returns the tests that match a pattern. It reads the pattern as go test does: as alternatives, each with an
// expression for every level of a name.
func choose(names []string, pattern string) (tests []test, err error) {
	for _, name := range names {
		levels := strings.Split(name, "/")
		var narrowed []string
		for _, alternative := range cut(pattern, '|') {
			expressions := cut(alternative, '/')
			shared, matches := min(len(levels), len(expressions)), true
			for i := range shared {
				expression, err := regexp.Compile(expressions[i])
				if err != nil {
					return nil, fmt.Errorf("the pattern %q: %w", pattern, err)
				}
				matches = matches && expression.MatchString(levels[i])
			}
			if matches {
				narrowed = append(narrowed, "^"+strings.Join(levels, "$/^")+"$/"+strings.Join(expressions[shared:], "/"))
			}
		}
		if len(narrowed) > 0 {
			tests = append(tests, test{name, strings.Join(narrowed, "|")})
		}
	}
	if len(tests) == 0 {
		return nil, fmt.Errorf("no test matches %q", pattern)
	}
	return tests, nil
}

// cut splits a pattern at each separator that is neither escaped nor in brackets.
func cut(pattern string, separator byte) (pieces []string) {
	start, depth := 0, 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == separator && depth == 0:
			pieces, start = append(pieces, pattern[start:i]), i+1
		}
	}
	return append(pieces, pattern[start:])
}
