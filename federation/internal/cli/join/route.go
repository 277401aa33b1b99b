package join

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/join/hostfile"
)

// findRoute returns the agent's way to the host. It never dials --host-endpoint, which need not exist from here.
func (p *pulling) findRoute(ctx context.Context) (*clientcmdapi.Cluster, error) {
	own := p.host.Config
	route, err := routeFor(own, p.kept)
	if err != nil {
		return nil, err
	}
	// With an authority of its own, the endpoint is a gateway that shows another certificate.
	if p.kept.Endpoint != "" && p.kept.ServerName == "" && p.kept.Authority == nil {
		shown, err := certificateOf(ctx, own)
		if err != nil {
			return nil, fmt.Errorf("reading the host's certificate: %w; --host-tls-server-name does without", err)
		}
		if route.TLSServerName = serverNameFor(route.Server, own, shown); route.TLSServerName != "" {
			p.env.Note("The host's certificate is not for %s, so the agent will expect the name %s in it. If a gateway there shows its own, give --host-ca-file or --host-tls-server-name.",
				hostname(route.Server), route.TLSServerName)
		}
	}
	if p.pull.changed(flagEndpoint) && (p.kept.Authority != nil && !p.pull.changed(flagAuthority) || p.kept.ServerName != "" && !p.pull.changed(flagServerName)) {
		p.env.Note("The --host-ca-file or --host-tls-server-name of an earlier join still holds: an empty value drops it.")
	}
	if own.Proxy != nil && p.kept.Endpoint == "" && route.ProxyURL == "" {
		p.env.Warn("you reach the host through a proxy-url, which the agent doesn't get: " +
			"give --host-proxy-url if the member needs a proxy too, or else --host-endpoint")
	}
	firstHop, flag := route.Server, flagEndpoint
	if route.ProxyURL != "" {
		firstHop, flag = route.ProxyURL, flagProxyURL
	}
	if p.pull.file == "" && isLoopback(firstHop) {
		p.env.Warn("the agent will connect to %s, which in a pod is the pod itself: "+
			"give the address as the member sees it, with --%s", firstHop, flag)
	}
	return route, nil
}

// routeFor takes only the address and the means to verify the host from the user's config. The user's proxy is often a
// tunnel on their own machine, so an agent that got it would be cut off.
func routeFor(own *rest.Config, k kept) (route *clientcmdapi.Cluster, err error) {
	route = &clientcmdapi.Cluster{
		Server:                   strings.TrimRight(cmp.Or(k.Endpoint, own.Host), "/"),
		TLSServerName:            k.ServerName,
		CertificateAuthorityData: k.Authority,
		ProxyURL:                 k.ProxyURL,
	}
	if k.Endpoint == "" {
		route.TLSServerName = cmp.Or(k.ServerName, own.ServerName)
	}
	switch {
	case !isEndpoint(route.Server):
		return nil, errors.New("the host's address in your kubeconfig is not like https://host[:port][/prefix]: give the agent one that is, with --host-endpoint")
	case k.Authority != nil:
		return route, nil
	case own.Insecure:
		return nil, errors.New("your kubeconfig doesn't verify the host, and an agent obeys whoever answers: give the host's certificate authority with --host-ca-file")
	}
	authority := own.CAData
	if len(authority) == 0 && own.CAFile != "" {
		authority, err = os.ReadFile(own.CAFile)
	}
	if len(authority) > 0 {
		route.CertificateAuthorityData, err = hostfile.Certificates(authority)
	}
	if err != nil {
		return nil, fmt.Errorf("the host's certificate authority: %w", err)
	}
	return route, nil
}

// serverNameFor returns the name that has verified the host for the user, unless the endpoint's own does too.
func serverNameFor(endpoint string, own *rest.Config, shown *x509.Certificate) string {
	if shown == nil || shown.VerifyHostname(hostname(endpoint)) == nil {
		return ""
	}
	return cmp.Or(own.ServerName, hostname(own.Host))
}

// certificateOf returns the one that a server shows, or nil if it is reached without TLS.
func certificateOf(ctx context.Context, config *rest.Config) (*x509.Certificate, error) {
	client, err := cli.MemberClient(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, err
	}
	address, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.JoinPath("version").String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.TLS == nil {
		return nil, nil
	}
	return response.TLS.PeerCertificates[0], nil
}

func hostname(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

func isLoopback(address string) bool {
	name := strings.ToLower(strings.TrimSuffix(hostname(address), "."))
	ip := net.ParseIP(name)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || ip.IsLoopback() || ip.IsUnspecified()
}
