package text

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestAliasBytes(t *testing.T) {
	for document, want := range map[string]int{
		"a: b":                            0,
		"a: 'x & y * z'":                  0,
		"a: &a four\nb: [*a, *a]":         2 * (nodeBytes + 4),
		"a: &a {k: v}\nb: {<<: *a}":       3*nodeBytes + 2,
		"a: &a x\nb: &b [*a]\nc: *b":      3*nodeBytes + 2,
		"a: &a four\nb: &a x\nc: {*a : }": nodeBytes + 1,
		"a: &a [*a]":                      0,
	} {
		got, err := AliasBytes([]byte(document))
		expect.Equal(t, document+": error", nil, err)
		expect.Equal(t, document, want, got)
	}
}

func TestAliasBytesRefusesLargeExpansions(t *testing.T) {
	doubling := []string{"a0: &a0 []"}
	for i := range 200 {
		doubling = append(doubling, fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i))
	}
	long := strings.Repeat("A", 12<<10)
	for name, document := range map[string]string{
		"a long string":           "a: &a " + long + "\nb: [" + strings.Repeat("*a,", 400) + "]",
		"a long key in a merge":   "a: &a {? " + long + " : 1}\nb: [" + strings.Repeat("{<<: *a},", 400) + "]",
		"more than an int counts": strings.Join(doubling, "\n"),
	} {
		_, err := AliasBytes([]byte(document))
		expect.Equal(t, name+" is refused", true, errors.Is(err, ErrAliasesTooLarge))
	}
}
