package jsondepth

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestExceeds(t *testing.T) {
	for data, depth := range map[string]int{
		`{}`:                   1,
		`{"a":[{}],"b":[]}`:    3,
		`[[]] [[]] []`:         2,
		`{"[[[":"{{{"}`:        1,
		`{"a":"\"[[["}`:        1,
		`{"a":"\\","b":[[1]]}`: 3,
		`["]]]",[[]]]`:         3,
	} {
		expect.Equal(t, data+" exceeds its depth", false, Exceeds([]byte(data), depth))
		expect.Equal(t, data+" exceeds one level less", true, Exceeds([]byte(data), depth-1))
	}
}

func nested(depth int, content string) string {
	return strings.Repeat("[", depth) + content + strings.Repeat("]", depth)
}

func TestTruncatedBody(t *testing.T) {
	const content = `{"a":"]\"}"}`
	for name, test := range map[string]struct{ in, want string }{
		"above the limit":       {nested(MaxResponse-2, content), nested(MaxResponse-2, content)},
		"at the limit":          {nested(MaxResponse-1, content), nested(MaxResponse-1, "{}")},
		"more than Go decodes":  {nested(20000, content), nested(MaxResponse, "")},
		"what follows is whole": {`{"a":` + nested(20000, content) + `,"b":1} {}`, `{"a":` + nested(MaxResponse-1, "") + `,"b":1} {}`},
	} {
		for _, reader := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			got, err := io.ReadAll(&truncatedBody{ReadCloser: io.NopCloser(reader(strings.NewReader(test.in)))})
			expect.Equal(t, name+": error", nil, err)
			expect.Equal(t, name, test.want, string(got))
		}
	}
}

func TestTruncateChangesOnlyJSON(t *testing.T) {
	body := nested(2*MaxResponse, "")
	for contentType, want := range map[string]string{
		"application/json;stream=watch":       nested(MaxResponse, ""),
		"application/vnd.kubernetes.protobuf": body,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			_, _ = io.WriteString(w, body)
		}))
		t.Cleanup(server.Close)
		client := http.Client{Transport: Truncate(server.Client().Transport)}
		response, err := client.Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(response.Body)
		response.Body.Close()
		expect.Equal(t, "error", nil, err)
		expect.Equal(t, contentType, want, string(got))
	}
}
