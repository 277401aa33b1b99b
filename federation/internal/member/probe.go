package member

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

// ProbeResult is the result of one probe.
type ProbeResult struct {
	Condition
	// ClusterID is set if the probe passed.
	ClusterID string
}

// probe requests the health path, unless that is empty, and then reads the cluster ID. The second request is needed
// because /healthz also accepts a credential that has lost all its permissions. An API server never throttles
// its health paths, but a busy one can throttle the second request, which is no failure.
func (c *Connection) probe(ctx context.Context, healthPath string, timeout time.Duration) ProbeResult {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if healthPath != "" {
		if err := c.get(ctx, c.probeClient, healthPath, nil); err != nil {
			return ProbeResult{Condition: c.diagnose(err, timeout)}
		}
	}
	id, err := c.readClusterID(ctx, c.probeClient)
	if hasStatus(err, http.StatusTooManyRequests) {
		return ProbeResult{Condition: Throttled}
	}
	if err != nil {
		return ProbeResult{Condition: c.diagnose(err, timeout)}
	}
	return ProbeResult{Condition: Healthy, ClusterID: id}
}

// diagnose returns the condition for a failed probe. Configuration errors never get the reason Unreachable or
// Unhealthy, because those two mean that the member itself has failed.
func (c *Connection) diagnose(err error, timeout time.Duration) Condition {
	cause := c.Describe(err)
	response, responded := errors.AsType[*responseError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case responded && response.code == http.StatusUnauthorized, isCertificateAlert(err):
		return FalseCondition(v1alpha1.ReasonUnauthorized,
			"the member refuses the credential; check that it is this member's and has not expired: %s", cause)
	case responded && response.code == http.StatusForbidden:
		return FalseCondition(v1alpha1.ReasonUnauthorized, "the credential lacks a permission in the member: %s", cause)
	case responded, errors.Is(err, errNotKubernetes):
		return FalseCondition(v1alpha1.ReasonUnhealthy, "%s", cause)
	case untrusted:
		return FalseCondition(v1alpha1.ReasonInvalidCredentials,
			"the certificate of %s is not trusted; check the certificate authority in the Secret, and the address: %s",
			c.endpoint, cause)
	case errors.Is(err, credentials.ErrExecPlugin):
		return FalseCondition(v1alpha1.ReasonInvalidCredentials, "%s", cause)
	case errors.Is(err, context.DeadlineExceeded):
		return FalseCondition(v1alpha1.ReasonUnreachable, "%s did not respond within %s", c.endpoint, timeout)
	}
	return FalseCondition(v1alpha1.ReasonUnreachable, "%s can't be reached: %s", c.endpoint, cause)
}

// isCertificateAlert reports whether the server ended the TLS handshake because of the client's certificate. It has to
// match text, because crypto/tls has no exported type for the alerts that it receives.
func isCertificateAlert(err error) bool {
	opErr, ok := errors.AsType[*net.OpError](err)
	return ok && opErr.Op == "remote error" && strings.Contains(opErr.Err.Error(), "certificate")
}
