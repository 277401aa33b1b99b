package memberclient

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestReadOnlySendsNoWrite(t *testing.T) {
	var arrived []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived = append(arrived, r.Method+" "+r.URL.RawQuery)
	}))
	defer server.Close()

	client := &http.Client{Transport: ReadOnly(server.Client().Transport)}
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodPut, http.MethodDelete} {
		for _, query := range []string{"", "dryRun=All"} {
			request, err := http.NewRequestWithContext(t.Context(), method, server.URL+"?"+query, nil)
			expect.Equal(t, "error", nil, err)
			if response, err := client.Do(request); err == nil {
				response.Body.Close()
			}
		}
	}
	want := []string{"GET ", "GET dryRun=All", "POST dryRun=All", "PATCH dryRun=All", "PUT dryRun=All"}
	expect.Equal(t, "requests", want, arrived)
}
