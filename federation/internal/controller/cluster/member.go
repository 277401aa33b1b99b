// Package cluster keeps one connection to each member, probes it, and publishes what it learns: to the
// Cluster's status, and to an Observer. It never dials a Pull member, but listens to its heartbeats and reads
// its announce; that member's agent probes it with a Self.
//
// It guarantees that:
//   - each member has its own connections and probe loop, so that none delays another;
//   - a member has a Session only while it is Ready and has proved its identity with the current
//     credentials;
//   - a status is written only when it changes, and a restart changes none by itself.
package cluster

import (
	"context"
	"fmt"
	"maps"
	"reflect"

	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/member"
)

func sameHandle(a, b member.Handle) bool {
	same := maps.Equal(a.Labels, b.Labels) && a.Session == b.Session
	a.Labels, a.Session, b.Labels, b.Session = nil, nil, nil, nil
	return same && reflect.DeepEqual(a, b)
}

// Observer is told of members. Calls come one at a time and must not block.
type Observer interface {
	MemberChanged(member.Handle)
	MemberRemoved(name string)
}

// Session is a span of time in which a member is Ready, with one identity and one set of credentials.
// Watches belong to a session: the next one starts its own.
type Session struct {
	conn *connection
	id   string
}

// Client returns the member's client, which is limited to --member-qps. Requests have no deadline but
// their context's.
func (s *Session) Client() metadata.Interface {
	return s.conn.client
}

// REST is for the few requests that are not about metadata. It speaks JSON, and shares Client's limit.
func (s *Session) REST() rest.Interface {
	return s.conn.rest
}

// VerifyIdentity returns nil if the server is still the cluster that this session began with. Call it before a
// write: a cluster can be replaced between two probes. It costs a request only after a connection ended.
func (s *Session) VerifyIdentity(ctx context.Context) error {
	id, err := s.conn.knownID(ctx)
	if err == nil && id != s.id {
		return fmt.Errorf("the server is now cluster %s, not %s", id, s.id)
	}
	return err
}

// Describe words an error from this member for a status or a log: on one line, with no credential, and
// the same each time the same thing goes wrong.
func (s *Session) Describe(err error) string {
	return s.conn.describe(err)
}
