package dockerfleet

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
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

// writeLog writes what the pod's container has logged. Unlike a kubelet, it includes the runs before the one that is asked
// for, because they share a Docker container.
func (k *kubelet) writeLog(w http.ResponseWriter, r *http.Request) {
	pod, err := k.client.CoreV1().Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	name := containerName(k.node, pod)
	if _, err := docker("inspect", "--format", "{{.Id}}", name); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	out := flushingWriter{w}
	_, _ = out.Write(nil) // The client gets the header even if the log is empty.
	cmd := dockerCommand(r.Context(), append(logArgs(r.URL.Query(), pod), name)...)
	cmd.Stdout, cmd.Stderr = out, out
	_ = cmd.Run() // Its error is in the output, where a kubelet puts it too.
}

// logArgs translates the options of a request for a log.
func logArgs(query url.Values, pod *corev1.Pod) []string {
	args := []string{"logs"}
	for option, flag := range map[string]string{
		"follow": "--follow", "timestamps": "--timestamps", "tailLines": "--tail", "sinceTime": "--since",
	} {
		if query.Has(option) {
			args = append(args, flag+"="+query.Get(option))
		}
	}
	if query.Has("sinceSeconds") {
		args = append(args, "--since="+query.Get("sinceSeconds")+"s")
	}
	for _, status := range pod.Status.ContainerStatuses {
		if last := status.LastTerminationState.Terminated; last != nil && query.Has("previous") {
			args = append(args, "--until="+last.FinishedAt.Add(time.Second).Format(time.RFC3339)) // It is rounded down.
		}
	}
	return args
}

type flushingWriter struct {
	http.ResponseWriter
}

func (w flushingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	return n, errors.Join(err, http.NewResponseController(w.ResponseWriter).Flush())
}
