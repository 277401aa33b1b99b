package manifest

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestSet(t *testing.T) {
	target := mustParse(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {rules: [{host: a}, {host: b}]}}`)
	apply := func(override string) (Manifest, error) {
		change, err := parseChange(t, override)
		if err != nil {
			return Manifest{}, err
		}
		return change.Apply(&target, "team-a")
	}
	for override, want := range map[string]string{
		`set: {/spec/rules/1/host: c}`:                                                              `{rules: [{host: a}, {host: c}]}`,
		`set: {/spec/rules/-: {host: c}}`:                                                           `{rules: [{host: a}, {host: b}, {host: c}]}`,
		`set: {/spec/rules: [], /spec/a~1b/c: 1, /spec/d/-: x}`:                                     `{rules: [], a/b: {c: 1}, d: [x]}`,
		`{patch: {spec: {rules: [{}, {}]}}, set: {/spec/rules/1/host: c}, remove: [/spec/rules/0]}`: `{rules: [{host: c}]}`,
	} {
		changed, err := apply(override)
		expect.Equal(t, "error", nil, err)
		expect.Equal(t, override, fields{"spec": fieldsOf(t, want)}, changed.Content)
	}
	for override, want := range map[string]string{
		`set: {/spec/rules/2/host: c}`:                        `set[/spec/rules/2/host]: the list has 2 items, and no item "2"...`,
		`set: {/spec/tls/0/host: c}`:                          `set[/spec/tls/0/host]: the field "tls" doesn't exist, so it has no item 0...`,
		`set: {/spec/args/0: c}`:                              `set[/spec/args/0]: the field "args" doesn't exist...`,
		`set: {/spec/rules/0/host/a: c}`:                      `set[/spec/rules/0/host/a]: the field before "a" is neither an object nor a list`,
		`set: {spec.rules: c}`:                                `set: Invalid value: "spec.rules": must be a JSON pointer...`,
		`set: {/spec/rules: null}`:                            `set[/spec/rules]: Forbidden...`,
		`set: {}`:                                             `set: Required value: it sets nothing...`,
		`set: {/metadata/name: b}`:                            "an override can't change apiVersion, kind or metadata.name",
		`set: {/spec/a: ` + strings.Repeat("a", 64<<10) + `}`: "set is 65550 bytes, and the limit is 64 KiB",
	} {
		expect.Error(t, want, func() error {
			_, err := apply(override)
			return err
		})
	}
}

func TestSetCreatesAMapForANumericKey(t *testing.T) {
	target := mustParse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}`)
	change, err := parseChange(t, `set: {/data/9000: x}`)
	expect.Equal(t, "error", nil, err)
	changed, err := change.Apply(&target, "team-a")
	expect.Equal(t, "error", nil, err)
	expect.Equal(t, "the content", fields{"data": fields{"9000": "x"}}, changed.Content)
}
