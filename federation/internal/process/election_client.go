package process

import (
	"time"

	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

// NewLeaseClient returns the Lease client for an Election. It has its own connection and rate limit, and a request that
// hangs is canceled early enough to retry before the renew deadline. It doesn't change config.
func NewLeaseClient(config *rest.Config, timings Timings) (coordinationv1.LeasesGetter, error) {
	config = rest.CopyConfig(config)
	config.Timeout = max(timings.RenewDeadline/2, time.Second)
	// With HTTP/1.1, a request never shares its connection, and a timeout closes it. With HTTP/2, the retry would
	// use the same connection, which may be the reason for the timeout.
	config.NextProtos = []string{"http/1.1"}
	return coordinationv1.NewForConfig(config)
}
