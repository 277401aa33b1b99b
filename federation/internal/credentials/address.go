package credentials

import (
	"net/url"

	"github.com/atoll-federation/atoll/util/text"
)

// MaxAddressLength is the schema's limit on an address in a Cluster's status or an announce.
const MaxAddressLength = 2048

// Address says where the credentials lead. It includes the TLS server name and the proxy, since a gateway can choose the
// cluster by either. It contains nothing secret.
func (c *Credentials) Address() string {
	address := c.endpoint
	if c.tls.ServerName != "" {
		address += " as " + c.tls.ServerName
	}
	if proxy, err := url.Parse(c.proxy); err == nil && c.proxy != "" {
		address += " through " + proxy.Host
	}
	return text.Line(address, MaxAddressLength)
}
