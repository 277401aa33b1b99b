package main

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

// expectPageSuffix compares the end of a page with want, in which ' represents a backtick.
func expectPageSuffix(t *testing.T, p *page, want string) {
	t.Helper()
	got := strings.ReplaceAll(p.String(), "`", "'")
	heading, _, _ := strings.Cut(want, "\n")
	if diff := cmp.Diff(want, got[max(0, strings.Index(got, heading)):]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func apiPageWithProperties(properties string) (*page, error) {
	const crd = `spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, schema: {openAPIV3Schema: {description: A widget., properties: {%s}}}}]}`
	kinds, err := readKinds(fstest.MapFS{"widgets.yaml": {Data: fmt.Appendf(nil, crd, properties)}})
	if err != nil {
		return nil, err
	}
	return apiPage(kinds)
}

func TestAPIPage(t *testing.T) {
	const place = `{type: object, required: [zone], properties: {zone: {type: object, properties: {id: {type: integer, minimum: 0}}}}}`
	p, err := apiPageWithProperties(`metadata: {type: object}, home: ` + place + `, visits: {type: array, maxItems: 3, items: ` + place + `},
  mode: {
	type: string,
	default: a,
	enum: [a, b],
	description: Not kube-*.,
	x-kubernetes-validations: [{rule: r, message: it is immutable}],
},
  tags: {type: array, x-kubernetes-list-type: set, items: {type: string, minLength: 1, maxLength: 9, pattern: a|b}}`)
	if err != nil {
		t.Fatal(err)
	}
	expectPageSuffix(t, p, `## Widget

A widget.

| Field | Type | Validation | Description |
|---|---|---|---|
| 'home' | [home](#home) |  |  |
| 'mode' | string | Default 'a'. One of 'a', 'b'. Checked: "it is immutable" | Not kube-\*. |
| 'tags' | list of string | No duplicates. Each: 1 to 9 characters. Each: matches 'a\|b' |  |
| 'visits' | list of [home](#home) | At most 3 items |  |

## Shared structures

### home

| Field | Type | Validation | Description |
|---|---|---|---|
| 'zone' | object | Required |  |
| 'zone.id' | integer | At least 0 |  |
`)
}

func TestAPIPageErrors(t *testing.T) {
	const x, y = `{properties: {x: {}}}`, `{properties: {z: {}}}`
	// Each key is the properties of a schema, and each value is a part of the expected error.
	for properties, want := range map[string]string{
		`size: {multipleOf: 2}`: `unknown field "multipleOf"`,
		`a: ` + x + `, b: {properties: {a: ` + y + `}}, c: ` + x + `, d: ` + y: "fields named a",
	} {
		if _, err := apiPageWithProperties(properties); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", properties, err, want)
		}
	}
}

func TestCommandsPage(t *testing.T) {
	root := &cobra.Command{Use: "tool"}
	root.PersistentFlags().String("context", "", "")
	get := &cobra.Command{
		Use:     "get NAME",
		Long:    "Get a\n<thing>.\n\n  0  found\n  1  not",
		Example: "  tool get a \\\n    -w",
		Run:     func(*cobra.Command, []string) {},
	}
	get.Flags().BoolP("watch", "w", false, "Go on.")
	get.Flags().StringSlice("kinds", []string{"a", "b"}, "The `KINDS` to get.")
	root.AddCommand(get)
	expectPageSuffix(t, commandsPage(root), `## tool get

'''text
tool get NAME [flags]
'''

Get a \<thing>.

'''text
0  found
1  not
'''

'''sh
tool get a \
  -w
'''

| Flag | Value | Default | Description |
|---|---|---|---|
| '--kinds' | KINDS | 'a', 'b' | The KINDS to get. |
| '-w', '--watch' | boolean | 'false' | Go on. |
`)
}
