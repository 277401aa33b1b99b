package e2e

import (
	"crypto/x509/pkix"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	// limitedAccount has no rights until a test gives it some.
	limitedAccount = "atoll-limited"
	limitedUser    = "system:serviceaccount:default:" + limitedAccount
)

// memberTokens has the token of the account that `atollctl join` has made in each cluster.
var memberTokens = map[*testbed.Cluster]string{}

// enrol has atollctl make Atoll's account in c, with the role for the default kinds, and registers nothing. The
// name keeps the account apart from those that tests join and unjoin.
func (e *env) enrol(c *testbed.Cluster) {
	e.Helper()
	var printed struct{ Items []struct{ Data secretData } }
	e.atollctl("join", "enrolled", "--member-context", c.Name, "-o", "json").want(0).decode(&printed)
	config, err := clientcmd.RESTConfigFromKubeConfig(printed.Items[0].Data["kubeconfig"])
	e.check(err)
	memberTokens[c] = config.BearerToken
}

func tokenOf(c *testbed.Cluster) secretData {
	return secretData{"token": []byte(memberTokens[c]), "ca.crt": c.CA}
}

// accountToken issues a token for a service account.
func (e *env) accountToken(c *testbed.Cluster, namespace, name string) string {
	e.Helper()
	issued, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(e.ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	e.check(err)
	return issued.Status.Token
}

func (e *env) limitedToken(c *testbed.Cluster) string {
	e.Helper()
	account := corev1apply.ServiceAccount(limitedAccount, metav1.NamespaceDefault)
	e.succeeds(c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Apply(e.ctx, account, metav1.ApplyOptions{FieldManager: "e2e"}))
	return e.accountToken(c, metav1.NamespaceDefault, limitedAccount)
}

// limitedCredential is tokenOf for the limited account.
func (e *env) limitedCredential(c *testbed.Cluster) secretData {
	e.Helper()
	return secretData{"token": []byte(e.limitedToken(c)), "ca.crt": c.CA}
}

// memberIdentity returns who Atoll's account in c is to the API server.
func (e *env) memberIdentity(c *testbed.Cluster) authenticationv1.UserInfo {
	e.Helper()
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: memberTokens[c]}}
	review, err := c.Client.AuthenticationV1().TokenReviews().Create(e.ctx, review, metav1.CreateOptions{})
	e.check(err)
	return review.Status.User
}

// certificateOf is tokenOf with a client certificate, which has the same rights and outlasts a rebuild.
func (e *env) certificateOf(c *testbed.Cluster) secretData {
	e.Helper()
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	e.check(err)
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	e.check(err)
	identity := e.memberIdentity(c)
	wish, err := certutil.MakeCSR(key, &pkix.Name{CommonName: identity.Username, Organization: identity.Groups}, nil, nil)
	e.check(err)

	requests := c.Client.CertificatesV1().CertificateSigningRequests()
	request, err := requests.Create(e.ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: unique("atoll")},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    wish,
			SignerName: certificatesv1.KubeAPIServerClientSignerName,
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	e.check(err)
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue}}
	e.succeeds(requests.UpdateApproval(e.ctx, request.Name, request, metav1.UpdateOptions{}))
	e.eventually("a certificate", func() error {
		request, err = requests.Get(e.ctx, request.Name, metav1.GetOptions{})
		e.check(err)
		return unless(len(request.Status.Certificate) > 0, "the status is %+v", request.Status)
	})
	return secretData{"tls.crt": request.Status.Certificate, "tls.key": keyPEM, "ca.crt": c.CA}
}

// kubeconfig returns the controller-manager's kubeconfig for c, after edits. On the host it has the chart's account.
func (e *env) kubeconfig(c *testbed.Cluster, edits ...func(*server, *user)) []byte {
	e.Helper()
	token := memberTokens[c]
	if c == host {
		token = e.accountToken(host, systemNamespace, controllerName)
	}
	return e.kubeconfigWith(c, token, edits...)
}

func (e *env) kubeconfigWith(c *testbed.Cluster, token string, edits ...func(*server, *user)) []byte {
	e.Helper()
	s, u := &server{Server: c.Endpoint, CertificateAuthorityData: c.CA}, &user{Token: token}
	for _, edit := range edits {
		edit(s, u)
	}
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*server{c.Name: s},
		AuthInfos:      map[string]*user{c.Name: u},
		Contexts:       map[string]*clientcmdapi.Context{c.Name: {Cluster: c.Name, AuthInfo: c.Name}},
		CurrentContext: c.Name,
	})
	e.check(err)
	return data
}

// asAccount returns the flag that runs a controller-manager under a service account of the host.
func (e *env) asAccount(namespace, name string) string {
	e.Helper()
	kubeconfig := e.kubeconfigWith(host, e.accountToken(host, namespace, name))
	return "--kubeconfig=" + e.writeFile("kubeconfig", kubeconfig, 0o600)
}
