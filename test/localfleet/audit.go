package localfleet

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

//go:embed audit-policy.yaml
var auditPolicy string

// Request is a request that an API server received, whatever the response. Resource, Subresource, Namespace and Name
// come from the URI alone, so a create by POST has no Name, and a request such as /readyz has none of them.
type Request struct {
	User, Verb, Resource, Subresource, Namespace, Name, URI string
	Time                                                    time.Time
}

// IsWrite reports whether the verb is one that changes objects. Dry runs and
// access reviews use such verbs too.
func (r Request) IsWrite() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

// Requests returns what the cluster's audit log holds, across restarts and rebuilds.
func (c *Cluster) Requests() ([]Request, error) {
	requests, err := c.audit.Requests()
	if err != nil {
		return nil, fmt.Errorf("cluster %s: reading the audit log: %w", c.Name, err)
	}
	return slices.Clone(requests), nil
}

// AuditLogPath returns the file that Requests reads.
func (c *Cluster) AuditLogPath() string {
	return c.audit.Path
}

// AuditLog reads the growing log of an API server that has audit-policy.yaml,
// each line once.
type AuditLog struct {
	Path string

	mu       sync.Mutex
	offset   int64 // the start of the first unread line
	requests []Request
}

// Requests returns every request so far of a user with "atoll" in its name,
// oldest first. Whoever has seen a request's effect or its response finds the
// request here. A request with a bad credential has no user, and so is not
// among them. The result is shared, so it must not be changed.
func (l *AuditLog) Requests() ([]Request, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file, err := os.Open(l.Path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return nil, err
	}
	for reader := bufio.NewReader(file); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			// A half-written last line is read again next time.
			return slices.Clip(l.requests), nil
		}
		if err != nil {
			return nil, err
		}
		l.offset += int64(len(line))
		// A broken line belongs to a request whose server was killed before it could process the request.
		if request, ok := parseAuditLine(line); ok && strings.Contains(request.User, "atoll") {
			l.requests = append(l.requests, request)
		}
	}
}

// endLine terminates a line that a killed server left half-written, so that it doesn't corrupt the next server's first
// line. Call it while no server runs.
func (l *AuditLog) endLine() error {
	file, err := os.OpenFile(l.Path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n")
	return errors.Join(err, file.Close())
}

func parseAuditLine(line []byte) (Request, bool) {
	var event struct {
		User                     struct{ Username string }
		Verb, RequestURI         string
		ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
		RequestReceivedTimestamp time.Time
	}
	if json.Unmarshal(line, &event) != nil {
		return Request{}, false
	}
	return Request{
		User:        event.User.Username,
		Verb:        event.Verb,
		Resource:    event.ObjectRef.Resource,
		Subresource: event.ObjectRef.Subresource,
		Namespace:   event.ObjectRef.Namespace,
		Name:        event.ObjectRef.Name,
		URI:         event.RequestURI,
		Time:        event.RequestReceivedTimestamp,
	}, true
}
