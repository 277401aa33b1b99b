package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/internal/localfleet"
)

const (
	systemNamespace = "atoll-system"
	deploymentName  = "atoll-controller-manager"
	// tokenSeconds outlasts any demo, since no kubelet renews the token.
	tokenSeconds int64 = 365 * 24 * 60 * 60
)

var errManagerEnded = errors.New("the controller-manager ended by itself")

// manager is the running controller-manager.
type manager struct {
	process *localfleet.Process
	url     string
	logPath string
}

// startManager stands in for a kubelet. If the process ends, it aborts the demo with errManagerEnded.
func (d *demo) startManager(ctx context.Context) (*manager, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	deployment, err := d.fleet.Host.Client.AppsV1().Deployments(systemNamespace).Get(ctx, deploymentName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pod, kubeconfig := deployment.Spec.Template.Spec, filepath.Join(d.fleet.Dir, "atoll.kubeconfig")
	if err := writeKubeconfig(ctx, kubeconfig, d.fleet.Host, pod.ServiceAccountName); err != nil {
		return nil, err
	}
	port, err := localfleet.FreePort()
	if err != nil {
		return nil, err
	}

	address := fmt.Sprintf("127.0.0.1:%d", port)
	m := &manager{url: "http://" + address, logPath: filepath.Join(d.fleet.Dir, "atoll.log")}
	// The last --http-address wins, so nothing listens beyond loopback.
	args := slices.Concat(pod.Containers[0].Args, []string{"--kubeconfig=" + kubeconfig, "--http-address=" + address, "-v=1"})
	if m.process, err = localfleet.StartProcess(m.logPath, filepath.Join(d.bin, "controller-manager"), args...); err != nil {
		return nil, fmt.Errorf("%w; make demo builds it", err)
	}
	go func() {
		status := "exit status 0"
		if err := m.process.Wait(); err != nil {
			status = err.Error()
		}
		d.abort(fmt.Errorf("%w (%s)", errManagerEnded, status))
	}()
	return m, nil
}

func writeKubeconfig(ctx context.Context, path string, host *localfleet.Cluster, account string) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(tokenSeconds)}}
	request, err := host.Client.CoreV1().ServiceAccounts(systemNamespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("asking for a token of the ServiceAccount %s: %w", account, err)
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{host.Name: {Server: host.Endpoint, CertificateAuthorityData: host.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{account: {Token: request.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{host.Name: {Cluster: host.Name, AuthInfo: account}},
		CurrentContext: host.Name,
	}, path)
}

func (m *manager) logTail(n int) string {
	lines := strings.Split(strings.TrimRight(m.process.Log(), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
