package dockerfleet

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// serveLogs serves the one part of the kubelet's API that kubectl logs needs, on the cluster's network.
func (k *kubelet) serveLogs() (*httptest.Server, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(k.node.network.gateway(), 0)))
	if err != nil {
		return nil, err
	}
	k.logAddress, err = netip.ParseAddrPort(listener.Addr().String())
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.writeLog)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	server.StartTLS()
	return server, nil
}

// writeLog writes all that the pod's container has logged so far, across restarts. It ignores the request's options.
func (k *kubelet) writeLog(w http.ResponseWriter, r *http.Request) {
	pod, err := k.client.CoreV1().Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	output, err := dockerCommand(r.Context(), "logs", containerName(k.node, pod)).CombinedOutput()
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	_, _ = w.Write(output)
}
