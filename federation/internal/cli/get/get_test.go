package get

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
	"github.com/atoll-federation/atoll/test/expect"
)

var widgets = &meta.RESTMapping{GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}}

// printResponses prints the responses of the members eu and us to a list of Widgets.
func printResponses(t *testing.T, o output, responses ...string) string {
	t.Helper()
	expect.Equal(t, "parsing the format", nil, o.parse())
	r := reader{query: &query{asTable: o.isTable()}}
	var answers []answer
	for i, response := range responses {
		p := page{kind: widgets.GroupVersionKind.GroupKind(), namespaced: true}
		_, err := r.decode([]byte(response), widgets, true, &p)
		expect.Equal(t, "decoding", nil, err)
		answers = append(answers, answer{member: fanout.Member{Name: []string{"eu", "us"}[i]}, pages: []page{p}})
	}
	var out strings.Builder
	expect.Equal(t, "printing", nil, o.print(&out, answers))
	return out.String()
}

func table(columns, rows string) string {
	return `{"apiVersion":"meta.k8s.io/v1","kind":"Table","columnDefinitions":[` + columns + `],"rows":[` + rows + `]}`
}

func TestTables(t *testing.T) {
	eu := table(`{"name":"Name"},{"name":"Size"},{"name":"Node","priority":1}`,
		`{"cells":["a",12000000,"n1"],"object":{"metadata":{"namespace":"shop","labels":{"app":"a"}}}}`)
	us := table(`{"name":"Name"},{"name":"Color"},{"name":"Size"}`,
		`{"cells":["b","red\u001b[2J\nus\tc",null,"extra"]},{"cells":["c"]}`)

	expect.Equal(t, "columns that differ", `
MEMBER   NAME   SIZE       COLOR
eu       a      12000000   <none>
us       b      <none>     red [2J us c
us       c      <none>     <none>
`, "\n"+printResponses(t, output{}, eu, us))

	expect.Equal(t, "all columns", `
MEMBER   NAMESPACE   NAME   SIZE       NODE   LABELS
eu       shop        a      12000000   n1     app=a
`, "\n"+printResponses(t, output{format: "wide", withNamespace: true, showLabels: true}, eu))

	expect.Equal(t, "a server without tables", "eu   a   <none>\n",
		printResponses(t, output{noHeaders: true}, `{"items":[{"metadata":{"name":"a"}}]}`))
}

func TestObjects(t *testing.T) {
	eu := `{"items":[{"metadata":{"name":"a","managedFields":[{"manager":"x"}]},"spec":{"size":9007199254740993}}]}`
	us := `{"items":[{"metadata":{"name":"b","annotations":{"atoll.dev/member":"eu"}},"spec":{"note":"\u001b\u009b\u007f"}}]}`
	for format, want := range map[string]string{
		"name": "eu widget.example.com/a\nus widget.example.com/b\n",
		`jsonpath={range .items[*]}{.metadata.annotations.atoll\.dev/member}={.spec.note}{"\n"}{end}`: "eu=\nus=\\x1b\\u009b\\x7f\n",
		`go-template={{range .items}}{{.kind}} {{end}}{{"aGk=" | base64decode}}`:                      "Widget Widget hi",

		"custom-columns=N:metadata.name,S:{.spec.size}": "MEMBER   N   S\neu       a   9007199254740993\nus       b   <none>\n",
	} {
		expect.Equal(t, format, want, printResponses(t, output{format: format}, eu, us))
	}

	for _, format := range []string{"json", "yaml"} {
		printed := printResponses(t, output{format: format}, eu, us)
		if strings.ContainsAny(printed, "\x1b\u009b\x7f") || strings.Contains(printed, "managedFields") {
			t.Errorf("-o %s prints %q", format, printed)
		}
	}
	var list struct {
		Items []struct{ Spec struct{ Note string } }
	}
	expect.Equal(t, "decoding", nil, json.Unmarshal([]byte(printResponses(t, output{format: "json"}, us)), &list))
	expect.Equal(t, "the escaped text", "\x1b\u009b\x7f", list.Items[0].Spec.Note)
}

func TestTemplateForOneObjectIsRefused(t *testing.T) {
	for name, template := range map[string]string{"jsonpath": "{.data.password}", "go-template": "{{.data.password}}"} {
		expect.Error(t, "-o "+name+": the template gets a List...", (&output{format: name + "=" + template}).parse)
	}
	expect.Equal(t, "recursive descent", "a",
		printResponses(t, output{format: "jsonpath={..name}"}, `{"items":[{"metadata":{"name":"a"}}]}`))
}

func TestMalformedResponsesAreRefused(t *testing.T) {
	for want, response := range map[string]string{
		"an object has no metadata":    `{"items":[null]}`,
		"it has more than 100 columns": table(strings.Repeat("{},", maxColumns)+"{}", ""),
		"invalid character...":         "<html>",
	} {
		expect.Error(t, want, func() error {
			_, err := (&reader{query: &query{asTable: true}}).decode([]byte(response), widgets, true, &page{})
			return err
		})
	}
}

func TestParseTargets(t *testing.T) {
	for args, want := range map[string]string{
		"pods":               "[pods]",
		"po,svc,po":          "[po svc]",
		"po,svc a b":         "[po/a po/b svc/a svc/b]",
		"po/a deploy.apps/b": "[po/a deploy.apps/b]",
	} {
		targets, err := parseTargets(strings.Fields(args))
		expect.Equal(t, "error", nil, err)
		expect.Equal(t, args, want, fmt.Sprint(targets))
	}
	for _, args := range []string{"", "po,", "po/", "/a", "po/a b", "po svc/a", "po/ns/a", "po .."} {
		if targets, err := parseTargets(strings.Fields(args)); err == nil {
			t.Errorf("%q is parsed as %v", args, targets)
		}
	}
}

func TestCollect(t *testing.T) {
	for patience, want := range map[time.Duration][]string{
		tablePatience: {"5s: a failed z", "9s: late"},
		math.MaxInt64: {"9s: a failed late z"},
	} {
		synctest.Test(t, func(t *testing.T) {
			answers := make(chan answer)
			send := func(after time.Duration, name string, err error) {
				time.AfterFunc(after, func() { answers <- answer{member: fanout.Member{Name: name}, err: err} })
			}
			send(0, "failed", errors.New("no context"))
			send(3*time.Second, "z", nil)
			send(4*time.Second, "a", nil)
			send(9*time.Second, "late", nil)

			var batches []string
			start := time.Now()
			collect(answers, 4, patience, func(batch []answer) {
				words := []string{time.Since(start).String() + ":"}
				for _, a := range batch {
					words = append(words, a.member.Name)
				}
				batches = append(batches, strings.Join(words, " "))
			})
			expect.Equal(t, "batches", want, batches)
		})
	}
}
