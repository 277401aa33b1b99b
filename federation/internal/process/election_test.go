package process

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

func TestElectionHasItsOwnConnection(t *testing.T) {
	// The server names each Lease after the connection that requested it. It never responds for the Lease "hang".
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/coordination.k8s.io/v1/namespaces/default/leases/hang", func(_ http.ResponseWriter, r *http.Request) {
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

	restConfig := &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	cfg := &config.Config{RenewDeadline: 4 * time.Second}
	election, err := NewElection(restConfig, cfg, types.NamespacedName{Namespace: "default", Name: "lease"})
	if err != nil {
		t.Fatal(err)
	}
	connectionOf := func(client coordinationv1.LeaseInterface) string {
		t.Helper()
		lease, err := client.Get(t.Context(), "lease", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return lease.Name
	}

	first := connectionOf(election.client)
	if connectionOf(coordinationv1.NewForConfigOrDie(restConfig).Leases("default")) == first {
		t.Error("another client with the same config shares the election's connection")
	}
	_, err = election.client.Get(t.Context(), "hang", metav1.GetOptions{})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the hung request returned %v, want a timeout", err)
	}
	if connectionOf(election.client) == first {
		t.Error("the connection of the hung request was used again")
	}
}
