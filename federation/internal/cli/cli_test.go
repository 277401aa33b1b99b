package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestUntrustedTextIsSanitized(t *testing.T) {
	const untrusted = "a\x1b[2J\r\n\tb  \u202eé"
	expect.Equal(t, "Line", "a [2J b é", Line(untrusted))
	expect.Equal(t, "Lines", `a\x1b[2J\r`+"\n\tb  "+`\u202eé`, Lines(untrusted))
}

func TestPipeGetsColorOnlyIfRequested(t *testing.T) {
	for choice, want := range map[string]string{colorAuto: "a", colorNever: "a", colorAlways: "\x1b[31ma\x1b[0m"} {
		env := Env{Out: &strings.Builder{}, color: choice}
		expect.Equal(t, choice, want, env.Painter().Paint(Red, "a"))
	}
}

func TestPrintObjects(t *testing.T) {
	for format, want := range map[Format]string{
		YAML: "--- a: 1 --- a: 2",
		JSON: `{ "apiVersion": "v1", "items": [ { "a": 1 }, { "a": 2 } ], "kind": "List" }`,
	} {
		var out strings.Builder
		expect.Equal(t, "error", nil, PrintObjects(&out, format, []map[string]int{{"a": 1}, {"a": 2}}))
		expect.Equal(t, string(format), want, Line(out.String()))
	}
}

func TestYAMLKeepsText(t *testing.T) {
	for _, text := range []string{"a\u0085b", "\x7f\u009b", "a\nb\u2028", "a\nb\u2029", "---\nx\n...\n", "1e3", "y", "\ufffe"} {
		object := map[string]string{"text": text}
		var out strings.Builder
		expect.Equal(t, "error", nil, PrintObjects(&out, YAML, []any{object, object}))
		decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(out.String()))
		for range 2 {
			var got map[string]string
			expect.Equal(t, "error", nil, decoder.Decode(&got))
			expect.Equal(t, "what kubectl reads", object, got)
		}
	}
}

func TestConfirmFailsWithoutTerminal(t *testing.T) {
	env := Env{In: strings.NewReader("yes\n")}
	expect.Error(t, "nothing was changed: standard input is not a terminal...", func() error {
		return env.Confirm(t.Context(), "Sure?")
	})
}

func TestMemberClientFollowsNoRedirect(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer server.Close()
	client, err := MemberClient(&rest.Config{Host: server.URL, BearerToken: "secret"})
	expect.Equal(t, "error", nil, err)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	expect.Equal(t, "status", http.StatusFound, response.StatusCode)
}
