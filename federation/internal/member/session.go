// Package member connects to one member's API server and probes it.
package member

import (
	"context"

	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Session gives access to a member's API server for as long as the member stays Ready with one cluster ID and one set
// of credentials. Watches belong to a session: the next session starts its own.
type Session interface {
	// Client returns the client for metadata. Requests have no deadline but their context's.
	Client() metadata.Interface
	// REST returns a JSON client for all other requests. It shares Client's rate limit.
	REST() rest.Interface
	// VerifyIdentity fails if the server is no longer the cluster that the session began with. Call it before every
	// write, since a cluster can be replaced between two probes.
	VerifyIdentity(ctx context.Context) error
	// Describe formats an error for a status or a log: on one line, without credentials, and with the same text each
	// time the same thing goes wrong.
	Describe(err error) string
}

// Handle is a member together with the means to deliver to it.
type Handle struct {
	model.Member
	// Session is nil while the member may not be written to, and always for a Pull member. A Ready member has none
	// until it has proved its cluster ID after a restart or a change of credentials.
	Session Session
	// WorksAllowed is true once Works may be written for a Pull member. Its agent must have been accepted, but need not
	// be running.
	WorksAllowed bool
}
