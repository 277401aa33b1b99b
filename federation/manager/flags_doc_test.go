package manager

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
)

// flagRow matches a table row, and captures its flag and what its second cell opens with in backticks.
var flagRow = regexp.MustCompile("(?m)^\\| `(-[^`]+)` \\| (?:`([^`]*)`)?")

func TestDocsListEveryFlagWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../docs/flags.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]string{}
	for _, row := range flagRow.FindAllStringSubmatch(string(page), -1) {
		if _, twice := documented[row[1]]; twice {
			t.Errorf("%s is listed twice", row[1])
		}
		documented[row[1]] = row[2]
	}

	want := map[string]string{}
	new(options).flags().VisitAll(func(f *pflag.Flag) {
		name := "--" + f.Name
		if f.Name == f.Shorthand {
			name = "-" + f.Name
		}
		want[name] = f.DefValue
		value, listed := documented[name]
		if list, isList := f.Value.(pflag.SliceValue); isList && len(list.GetSlice()) > 0 {
			// A long default is spelled out below the table.
			for _, item := range list.GetSlice() {
				if !strings.Contains(string(page), "`"+item+"`") {
					t.Errorf("%s is in the default of %s, and not on the page", item, name)
				}
			}
			want[name] = value
		} else if f.DefValue == "" || f.DefValue == "[]" {
			// The page says in words what unset means.
			want[name] = value
		} else if d, err := time.ParseDuration(value); listed && err == nil && f.Value.Type() == "duration" {
			documented[name] = d.String() // 1m is 1m0s
		}
	})
	delete(want, "--help")
	delete(documented, "--help")
	if diff := cmp.Diff(want, documented); diff != "" {
		t.Errorf("docs/flags.md (-flags +page):\n%s", diff)
	}
}
