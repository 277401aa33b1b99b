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
	"k8s.io/client-go/util/cert"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/util/text"
)

// maxAuthoritySize leaves room in the annotations of the Cluster, where --host-ca-file is saved.
const maxAuthoritySize = 64 << 10

// findRoute returns the kubeconfig entry through which the agent connects to the host, and warns about likely mistakes.
// own is the user's config for the host. It never connects to --host-endpoint, which may be unreachable from here.
func findRoute(
	ctx context.Context, env *cli.Env, own *rest.Config, flags pullFlags, saved savedFlags,
) (*clientcmdapi.Cluster, error) {
	route, err := routeFor(own, saved)
	if err != nil {
		return nil, err
	}
	// An endpoint with its own certificate authority is a gateway, whose certificate is not the host's.
	if saved.Endpoint != "" && saved.ServerName == "" && saved.Authority == nil {
		certificate, err := certificateOf(ctx, own)
		if err != nil {
			return nil, fmt.Errorf("reading the host's certificate: %w; give --host-tls-server-name to skip this", err)
		}
		route.TLSServerName = serverNameFor(route.Server, own, certificate)
		if route.TLSServerName != "" {
			env.Note("The host's certificate is not for %s, so the agent will expect the name %s in it. "+
				"If a gateway there presents its own, give --host-ca-file or --host-tls-server-name.",
				hostname(route.Server), route.TLSServerName)
		}
	}

	reusesAuthority := saved.Authority != nil && !flags.changed(flagAuthority)
	reusesServerName := saved.ServerName != "" && !flags.changed(flagServerName)
	if flags.changed(flagEndpoint) && (reusesAuthority || reusesServerName) {
		env.Note("The --host-ca-file or --host-tls-server-name of an earlier join still applies: an empty value clears it.")
	}
	if own.Proxy != nil && saved.Endpoint == "" && route.ProxyURL == "" {
		env.Warn("you reach the host through a proxy-url, which the agent doesn't get: " +
			"give --host-proxy-url if the member needs a proxy too, or else --host-endpoint")
	}
	firstHop, flag := route.Server, flagEndpoint
	if route.ProxyURL != "" {
		firstHop, flag = route.ProxyURL, flagProxyURL
	}
	if flags.file == "" && isLoopback(firstHop) {
		env.Warn("the agent will connect to %s, which in a pod is the pod itself: "+
			"give the address as the member sees it, with --%s", firstHop, flag)
	}
	return route, nil
}

// routeFor builds the route from the flags, and takes the address and the TLS verification settings that they don't set
// from the user's config. It never takes the user's proxy, which is often a tunnel that the agent couldn't reach.
func routeFor(own *rest.Config, saved savedFlags) (route *clientcmdapi.Cluster, err error) {
	route = &clientcmdapi.Cluster{
		Server:                   strings.TrimRight(cmp.Or(saved.Endpoint, own.Host), "/"),
		TLSServerName:            saved.ServerName,
		CertificateAuthorityData: saved.Authority,
		ProxyURL:                 saved.ProxyURL,
	}
	if saved.Endpoint == "" {
		route.TLSServerName = cmp.Or(saved.ServerName, own.ServerName)
	}
	switch {
	case !isEndpoint(route.Server):
		return nil, errors.New("the host's address in your kubeconfig is not like https://host[:port][/prefix]: " +
			"give the agent one that is, with --host-endpoint")
	case saved.Authority != nil:
		return route, nil
	case own.Insecure:
		return nil, errors.New("your kubeconfig doesn't verify the host's certificate, so the agent would trust any " +
			"server: give the host's certificate authority with --host-ca-file")
	}
	authority := own.CAData
	if len(authority) == 0 && own.CAFile != "" {
		authority, err = os.ReadFile(own.CAFile)
	}
	if len(authority) > 0 {
		route.CertificateAuthorityData, err = onlyCertificates(authority)
	}
	if err != nil {
		return nil, fmt.Errorf("the host's certificate authority: %w", err)
	}
	return route, nil
}

// readAuthority returns the certificates in a PEM file.
func readAuthority(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	certificates, err := onlyCertificates(text.ToUTF8(content))
	if err != nil {
		return nil, fmt.Errorf("%s must contain certificates in PEM, each starting with a line "+
			"-----BEGIN CERTIFICATE-----: %w", path, err)
	}
	if len(certificates) > maxAuthoritySize {
		return nil, fmt.Errorf("%s contains more than %d KiB of certificates: give only the authority that signs the host's",
			path, maxAuthoritySize>>10)
	}
	return certificates, nil
}

// onlyCertificates removes everything else from PEM data, such as a private key that was saved with the certificates.
func onlyCertificates(pem []byte) ([]byte, error) {
	certificates, err := cert.ParseCertsPEM(pem)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(certificates...)
}

// serverNameFor returns the TLS server name that the agent needs: none if the host's certificate is valid for the
// endpoint, and otherwise the name that the user's config verifies.
func serverNameFor(endpoint string, own *rest.Config, certificate *x509.Certificate) string {
	if certificate == nil || certificate.VerifyHostname(hostname(endpoint)) == nil {
		return ""
	}
	return cmp.Or(own.ServerName, hostname(own.Host))
}

// certificateOf returns the certificate that a server presents, or nil if it doesn't use TLS.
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
