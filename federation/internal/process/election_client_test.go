package process

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

func TestClientConnections(t *testing.T) {
	// The server names each Lease after the connection that asked for it. It never answers in the namespace "hang".
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/coordination.k8s.io/v1/namespaces/hang/", func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"metadata": {"name": "` + r.RemoteAddr + `"}}`))
	})
	server := httptest.NewUnstartedServer(mux)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	config := &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	election, err := NewLeaseClient(config, Timings{RenewDeadline: 4 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	connectionOf := func(client coordinationv1.LeasesGetter) string {
		t.Helper()
		lease, err := client.Leases("default").Get(t.Context(), "lease", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return lease.Name
	}

	first := connectionOf(election)
	if connectionOf(coordinationv1.NewForConfigOrDie(config)) == first {
		t.Error("another client with the same config shares the election's connection")
	}
	_, err = election.Leases("hang").Get(t.Context(), "lease", metav1.GetOptions{})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the hung request returned %v, want a timeout", err)
	}
	if connectionOf(election) == first {
		t.Error("the connection of the hung request was used again")
	}
}
