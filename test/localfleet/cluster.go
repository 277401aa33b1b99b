package localfleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

// The files in a cluster's directory.
const (
	caFile                = "ca.crt"
	caKeyFile             = "ca.key"
	servingCertFile       = "serving.crt"
	servingKeyFile        = "serving.key"
	serviceAccountKeyFile = "service-account.key"
	tokenFile             = "tokens.csv"
	auditPolicyFile       = "audit-policy.yaml"
	auditLogFile          = "audit.log"
	controllerConfigFile  = "kube-controller-manager.kubeconfig"
)

// Cluster is the host or a member. Its fields never change, and its methods are
// safe for concurrent use.
type Cluster struct {
	Name string
	// Endpoint is https://127.0.0.1:port.
	Endpoint string
	// CA is the PEM certificate of this cluster's own authority.
	CA []byte
	// Config is for the user "admin", in system:masters, and has no client-side
	// rate limit. Copy it before changing it.
	Config *rest.Config
	// Client is made from Config.
	Client kubernetes.Interface

	fleet     *Fleet
	dir       string
	port      int
	machine   Machine // nil if the API server is a local process
	authority *authority
	tokens    tokens
	audit     AuditLog

	mu                sync.Mutex // held for the whole of a start or a fault
	etcdPrefix        string
	apiServer         *Process // nil while killed
	controllerManager *Process // nil while killed
}

// newCluster prepares a cluster's port, credentials and files. It starts no server.
func newCluster(ctx context.Context, f *Fleet, name string) (*Cluster, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	authority, err := newAuthority(name)
	if err != nil {
		return nil, fmt.Errorf("creating its CA: %w", err)
	}
	c := &Cluster{
		Name:       name,
		Endpoint:   "https://" + address(port),
		CA:         authority.pem,
		fleet:      f,
		dir:        filepath.Join(f.Dir, "clusters", name),
		port:       port,
		authority:  authority,
		tokens:     newTokens(),
		etcdPrefix: newEtcdPrefix(name),
	}
	c.audit.Path = c.path(auditLogFile)
	c.Config = &rest.Config{
		Host:            c.Endpoint,
		BearerToken:     c.Token(adminUser),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.CA},
		QPS:             -1,
	}
	c.Client, err = kubernetes.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	if f.newMachine != nil {
		c.machine, err = f.newMachine(ctx, MachineSpec{Cluster: name, Dir: f.Dir, Port: port})
		if err != nil {
			return nil, fmt.Errorf("creating its machine: %w", err)
		}
	}
	if err := c.writeFiles(); err != nil {
		return nil, fmt.Errorf("writing its credentials: %w", err)
	}
	return c, nil
}

func newEtcdPrefix(cluster string) string {
	return "/" + cluster + "/" + rand.Text()[:8]
}

func (c *Cluster) writeFiles() error {
	ips := []net.IP{net.ParseIP(loopback)}
	if c.machine != nil {
		ips = append(ips, c.machine.IPs()...)
	}
	servingCert, servingKey, err := c.authority.servingCert(ips)
	if err != nil {
		return err
	}
	caKey, err := keyutil.MarshalPrivateKeyToPEM(c.authority.key)
	if err != nil {
		return err
	}
	serviceAccountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	controllerConfig, err := c.KubeconfigFor(controllerManagerUser)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		caFile:                c.CA,
		caKeyFile:             caKey,
		servingCertFile:       servingCert,
		servingKeyFile:        servingKey,
		serviceAccountKeyFile: serviceAccountKey,
		tokenFile:             c.tokens.csv(),
		auditPolicyFile:       []byte(auditPolicy),
		controllerConfigFile:  controllerConfig,
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) path(file string) string {
	return filepath.Join(c.dir, file)
}

// AddNode creates a Node object that has no kubelet.
func (c *Cluster) AddNode(ctx context.Context, name string, labels map[string]string) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	if _, err := c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("cluster %s: adding node %s: %w", c.Name, name, err)
	}
	return nil
}
