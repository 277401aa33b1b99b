package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// start returns a proxy in front of a server that counts the writes that it would store, and keeps watches open.
func start(t *testing.T) (p *Proxy, stored *atomic.Int32) {
	t.Helper()
	stored = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isWatch(r) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		} else if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
			stored.Add(1)
		}
	}))
	t.Cleanup(server.Close)
	p, err := Start(&rest.Config{Host: server.URL}, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p, stored
}

func TestEffectOfEachFaultOnAWrite(t *testing.T) {
	type outcome struct{ code, stored, unsent, hits int }
	for faultType, want := range map[FaultType]outcome{
		Throttle:     {http.StatusTooManyRequests, 0, 0, 1},
		Fail:         {http.StatusInternalServerError, 0, 0, 1},
		Refuse:       {http.StatusForbidden, 0, 0, 1},
		LoseRequest:  {http.StatusGatewayTimeout, 0, 1, 1},
		LoseResponse: {http.StatusGatewayTimeout, 1, 0, 1},
		Lie:          {http.StatusOK, 0, 1, 1},
		CutWatches:   {http.StatusOK, 1, 0, 0},
	} {
		t.Run(string(faultType), func(t *testing.T) {
			p, stored := start(t)
			p.Inject(Injection{Type: faultType, Percent: 100})
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPatch, p.URL, nil)
			if err != nil {
				t.Fatal(err)
			}
			response, err := p.server.Client().Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if got := (outcome{response.StatusCode, int(stored.Load()), len(p.Unsent()), p.Hits()[faultType]}); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestOpenWatchIsCut(t *testing.T) {
	p, _ := start(t)
	response, err := p.server.Client().Get(p.URL + "?watch=true")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	p.Inject(Injection{Type: CutWatches})
	if _, err := io.ReadAll(response.Body); err == nil || p.Hits()[CutWatches] != 1 {
		t.Errorf("the watch ended with %v after %v, want an error after one hit", err, p.Hits())
	}
}
