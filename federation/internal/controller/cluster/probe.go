package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/text"
)

// verdict is a condition, less its times.
type verdict struct {
	status          metav1.ConditionStatus
	reason, message string
}

var (
	healthy        = verdict{metav1.ConditionTrue, v1alpha1.ReasonHealthy, "the member answers its probe"}
	neverConnected = verdict{metav1.ConditionUnknown, v1alpha1.ReasonNeverConnected, "the member has not passed its first probes yet"}
	notAccepted    = notReady(v1alpha1.ReasonNotAccepted, "the member was suspended with spec.accepted: false, and has not passed its probes since")
)

func notReady(reason, format string, args ...any) verdict {
	return verdict{metav1.ConditionFalse, reason, text.Message(fmt.Sprintf(format, args...))}
}

func (v verdict) ready() bool {
	return v.status == metav1.ConditionTrue
}

// outcome is the result of one probe.
type outcome struct {
	verdict
	// id is the cluster ID, if the probe passed.
	id string
}

// probe asks for the health path and then reads kube-system, because /healthz also answers a credential
// that has lost all its rights. With no path, it only reads.
func (c *connection) probe(ctx context.Context, healthPath string, timeout time.Duration) outcome {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var id string
	var err error
	if healthPath != "" {
		err = c.get(ctx, c.probes, healthPath, nil)
	}
	if err == nil {
		id, err = c.readID(ctx, c.probes)
	}
	if err != nil {
		return outcome{verdict: c.diagnose(err, timeout)}
	}
	return outcome{verdict: healthy, id: id}
}

// diagnose keeps faults of configuration apart from Unreachable and Unhealthy, which mean that the
// member itself is in trouble.
func (c *connection) diagnose(err error, timeout time.Duration) verdict {
	cause := c.describe(err)
	answer, answered := errors.AsType[*answerError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case answered && answer.code == http.StatusUnauthorized, isCertificateAlert(err):
		return notReady(v1alpha1.ReasonUnauthorized, "the member refuses the credential; check that it is this member's and has not expired: %s", cause)
	case answered && answer.code == http.StatusForbidden:
		return notReady(v1alpha1.ReasonUnauthorized, "the credential lacks a right in the member: %s", cause)
	case answered, errors.Is(err, errBadAnswer):
		return notReady(v1alpha1.ReasonUnhealthy, "%s", cause)
	case untrusted:
		return notReady(v1alpha1.ReasonInvalidCredentials, "the certificate of %s is not trusted; check the certificate authority in the Secret, and the address: %s", c.endpoint, cause)
	case isPluginFailure(err):
		return notReady(v1alpha1.ReasonInvalidCredentials, "%s", cause)
	case errors.Is(err, context.DeadlineExceeded):
		return notReady(v1alpha1.ReasonUnreachable, "%s did not answer within %s", c.endpoint, timeout)
	case isConnectionClosed(err):
		return notReady(v1alpha1.ReasonUnreachable, "%s can't be reached: it closed the connection", c.endpoint)
	}
	return notReady(v1alpha1.ReasonUnreachable, "%s can't be reached: %s", c.endpoint, cause)
}

// isConnectionClosed reports whether the peer ended the connection, as a load balancer with no backend does. Timing
// decides which of these errors that gives, so they must share a message, or the status would be rewritten.
func isConnectionClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// isCertificateAlert reports whether the server ended the handshake over the client's certificate.
// crypto/tls gives the alerts that it receives no exported type.
func isCertificateAlert(err error) bool {
	opErr, ok := errors.AsType[*net.OpError](err)
	return ok && opErr.Op == "remote error" && strings.Contains(opErr.Err.Error(), "certificate")
}
