package fanout

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/memberclient"
	"github.com/atoll-federation/atoll/util/jsondepth"
)

// Connection has the clients of a member. They have no overall timeout, so that they can stream.
type Connection struct {
	Kube     *kubernetes.Clientset
	Metadata metadata.Interface

	member Member
	// unverified is true if the user has named the context, and may not read its cluster ID.
	unverified bool
}

func newConnection(config *rest.Config, member Member, timeout time.Duration) (*Connection, error) {
	config.Timeout = 0
	config.Wrap(memberclient.ReadOnly)
	config.Wrap(jsondepth.Truncate)
	if plugin := config.ExecProvider; plugin != nil {
		plugin.StdinUnavailable = true
		plugin.StdinUnavailableMessage = "several members are asked at once, so log in with kubectl first"
	}
	httpClient, err := cli.MemberClient(config)
	if err != nil {
		return nil, err
	}
	// config.Wrap would put the limits below the exec plugin, whose time must count too.
	httpClient.Transport = limitedTransport{next: httpClient.Transport, timeout: timeout, maxBytes: MaxBytes}

	c := &Connection{member: member}
	c.Kube, err = kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	c.Metadata, err = metadata.NewForConfigAndClient(config, httpClient)
	return c, err
}

// Verify checks that the cluster responds, and that it is the member.
func (c *Connection) Verify(ctx context.Context) error {
	id, err := cli.ClusterID(ctx, c.Kube)
	switch {
	case c.unverified && apierrors.IsForbidden(err):
		return nil
	case err != nil:
		return err
	case id != c.member.ClusterID:
		return fmt.Errorf("it is the cluster %s, not %s: give --member-context %s=CONTEXT", id, c.member.ClusterID, c.member.Name)
	}
	return nil
}

// Describe returns an error from a member as one line that is safe to print. It leaves out the request's URL, so that the
// same problem always has the same text.
func Describe(err error) string {
	if silence, ok := errors.AsType[silenceError](err); ok {
		return silence.Error()
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return cli.Line(err.Error())
}
