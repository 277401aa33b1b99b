package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
)

// The tests of the web page pass if nothing is recorded, so they rely on this one.
func TestWindowRecordsWhatAPageDoesWrong(t *testing.T) {
	temp, err := os.MkdirTemp("", "") //nolint:usetesting // the path of t.TempDir is too long for a socket
	must(t, err)
	t.Cleanup(func() { must(t, os.Remove(temp)) }) // it fails if the browser has left a file
	t.Setenv("TMPDIR", temp)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Host, "127.0.0.1:") {
			t.Errorf("the browser has connected to %s", r.Host)
		}
		w.Header().Set("Content-Security-Policy", "style-src 'none'")
		fmt.Fprintf(w, `<!doctype html><style>* {}</style><img src="http://%s/"><script>console.error("logged"); missing()</script>`,
			strings.Replace(r.Host, "127.0.0.1", "localhost", 1))
	}))
	defer server.Close()
	b, err := Start(t.Context())
	must(t, err)
	defer func() { must(t, b.Close()) }()
	window, err := b.NewWindow(server.URL)
	must(t, err)
	must(t, window.Open("/"))

	deadline := time.After(timeout)
	for _, want := range []string{"style-src", "logged", "missing is not defined", "a request to http://localhost", "ERR_NAME_NOT_RESOLVED"} {
		for tick := time.Tick(10 * time.Millisecond); !strings.Contains(fmt.Sprint(window.Record().Err()), want); <-tick {
			select {
			case <-deadline:
				t.Fatalf("the record lacks %q: %v", want, window.Record().Err())
			default:
			}
		}
	}
}

func TestMissingBrowserIsAnError(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := Start(t.Context()); err == nil || !strings.Contains(err.Error(), "install Chromium") {
		t.Errorf("got %v, want to be told to install Chromium", err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
