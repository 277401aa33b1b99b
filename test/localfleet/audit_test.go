package localfleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestAuditLogSurvivesBrokenLines(t *testing.T) {
	const line = `{"requestURI":"/u","verb":"patch","user":{"username":"atoll"},` +
		`"objectRef":{"resource":"pods","subresource":"status","namespace":"ns","name":"n"},` +
		`"requestReceivedTimestamp":"2026-01-02T03:04:05.000006Z"}` + "\n"
	request := Request{
		User: "atoll", Verb: "patch", Resource: "pods", Subresource: "status", Namespace: "ns", Name: "n", URI: "/u",
		Time: time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC),
	}
	log := &AuditLog{Path: filepath.Join(t.TempDir(), "audit.log")}
	file, err := os.OpenFile(log.Path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })

	for _, step := range []struct {
		name    string
		restart bool
		write   string
		want    []Request
	}{
		{name: "half a line", write: line[:40]},
		{name: "its other half", write: line[40:], want: []Request{request}},
		{name: "half a line, then the server is killed", write: line[:40], want: []Request{request}},
		{name: "the next server's line", restart: true, write: line, want: []Request{request, request}},
		{
			name: "another user's line", write: strings.Replace(line, "atoll",
				"system:serviceaccount:kube-system:other", 1), want: []Request{request, request},
		},
	} {
		if step.restart {
			must(t, log.endLine())
		}
		_, err := file.WriteString(step.write)
		must(t, err)
		got, err := log.Requests()
		must(t, err)
		if diff := cmp.Diff(step.want, got); diff != "" {
			t.Errorf("after %s (-want +got):\n%s", step.name, diff)
		}
	}
}

func TestIsWrite(t *testing.T) {
	for verb, want := range map[string]bool{
		"create": true, "update": true, "patch": true, "delete": true, "deletecollection": true,
		"get": false, "list": false, "watch": false,
	} {
		if got := (Request{Verb: verb}).IsWrite(); got != want {
			t.Errorf("%s: got %t, want %t", verb, got, want)
		}
	}
}
