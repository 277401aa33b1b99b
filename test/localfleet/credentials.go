package localfleet

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	// AtollUser is the user that Atoll runs as, so that Requests can separate its requests from a test's. It is in
	// system:masters.
	AtollUser = "atoll"

	adminUser             = "admin"
	controllerManagerUser = "system:kube-controller-manager"
)

// tokens maps each user of one cluster to a bearer token.
type tokens map[string]string

func newTokens() tokens {
	return tokens{adminUser: rand.Text(), controllerManagerUser: rand.Text(), AtollUser: rand.Text()}
}

// csv returns the API server's --token-auth-file.
func (t tokens) csv() []byte {
	var file []byte
	for user, token := range t {
		file = fmt.Appendf(file, "%s,%s,%[2]s,system:masters\n", token, user)
	}
	return file
}

// Token returns the bearer token of "admin" or AtollUser, which no
// other cluster accepts. It returns "" for an unknown user.
func (c *Cluster) Token(user string) string {
	return c.tokens[user]
}

// ClientCert issues a certificate, for any user, that this cluster accepts.
func (c *Cluster) ClientCert(user string, groups ...string) (certPEM, keyPEM []byte, err error) {
	certPEM, keyPEM, err = c.authority.clientCert(user, groups)
	if err != nil {
		return nil, nil, fmt.Errorf("cluster %s: issuing a certificate for %q: %w", c.Name, user, err)
	}
	return certPEM, keyPEM, nil
}

// KubeconfigFor returns a self-contained kubeconfig with user's token.
func (c *Cluster) KubeconfigFor(user string) ([]byte, error) {
	if c.Token(user) == "" {
		return nil, fmt.Errorf("cluster %s has no user %q: use one of %q", c.Name, user, slices.Sorted(maps.Keys(c.tokens)))
	}
	return kubeconfig(user, c.Name, c)
}

// kubeconfig returns a kubeconfig with one context for each cluster, named after it.
func kubeconfig(user, currentContext string, clusters ...*Cluster) ([]byte, error) {
	config := clientcmdapi.NewConfig()
	config.CurrentContext = currentContext
	for _, c := range clusters {
		credential := user + "@" + c.Name
		config.Clusters[c.Name] = &clientcmdapi.Cluster{Server: c.Endpoint, CertificateAuthorityData: c.CA}
		config.AuthInfos[credential] = &clientcmdapi.AuthInfo{Token: c.Token(user)}
		if user == adminUser && c.fleet.realistic {
			cert, key, err := c.ClientCert(user, "system:masters")
			if err != nil {
				return nil, err
			}
			config.AuthInfos[credential] = &clientcmdapi.AuthInfo{ClientCertificateData: cert, ClientKeyData: key}
		}
		config.Contexts[c.Name] = &clientcmdapi.Context{Cluster: c.Name, AuthInfo: credential}
	}
	return clientcmd.Write(*config)
}
