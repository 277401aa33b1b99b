package inspect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/util/text"
)

// Member is a member that has answered. It is a delivery.MemberAPI.
type Member struct {
	// ID is the cluster ID that it gave.
	ID string

	client metadata.Interface
	rest   rest.Interface
	redact func(string) string
}

func (m *Member) connect(ctx context.Context, config *rest.Config, timeout time.Duration) error {
	client, err := cli.MemberClient(config)
	if err != nil {
		return err
	}
	if m.client, err = metadata.NewForConfigAndClient(config, client); err != nil {
		return err
	}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	if m.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, client); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	system, err := m.client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", timeout)
	}
	if err == nil {
		m.ID = string(system.UID)
	}
	return err
}

// Client returns the client for metadata.
func (m *Member) Client() metadata.Interface { return m.client }

// REST returns the client for all else.
func (m *Member) REST() rest.Interface { return m.rest }

// VerifyIdentity has nothing to do: a command is over in moments, and what it writes has a UID as its precondition.
func (*Member) VerifyIdentity(context.Context) error { return nil }

// Describe words an error with no URL and no credential.
func (m *Member) Describe(err error) string {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return text.Message(m.redact(err.Error()))
}

// ReadOnly wraps a transport so that no fault in the code above it can write.
func ReadOnly(next http.RoundTripper) http.RoundTripper {
	return readOnly{next}
}

type readOnly struct {
	next http.RoundTripper
}

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	// A DELETE takes its options from its body, if it has one, and then ignores the query.
	isDryRun := request.Method != http.MethodDelete && request.URL.Query().Get("dryRun") == metav1.DryRunAll
	if request.Method != http.MethodGet && !isDryRun {
		return nil, fmt.Errorf("refusing to send a %s that is not a dry run", request.Method)
	}
	return r.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport, to cancel a request that has timed out.
func (r readOnly) WrappedRoundTripper() http.RoundTripper {
	return r.next
}
