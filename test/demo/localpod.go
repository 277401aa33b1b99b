package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/test/localfleet"
)

const (
	systemNamespace = "atoll-system"
	// tokenSeconds outlasts any demo, since no kubelet renews the token.
	tokenSeconds int64 = 365 * 24 * 60 * 60
)

var errEnded = errors.New("ended by itself")

// localPod is a local process that runs in place of a Deployment's pod.
type localPod struct {
	binary  string
	process *localfleet.Process
	url     string
	logPath string
}

// startLocalPod runs a Deployment's pod as a local process. If the process exits, it aborts the demo with errEnded.
func (p *processes) startLocalPod(ctx context.Context, c *localfleet.Cluster, name, binary string) (*localPod, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	deployment, err := c.Client.AppsV1().Deployments(systemNamespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pod := deployment.Spec.Template.Spec
	kubeconfig := filepath.Join(p.fleet.Dir, binary+".kubeconfig")
	if err := writeKubeconfig(ctx, kubeconfig, c, pod.ServiceAccountName); err != nil {
		return nil, err
	}
	args, err := p.mountSecrets(ctx, c, pod)
	if err != nil {
		return nil, err
	}
	port, err := localfleet.FreePort()
	if err != nil {
		return nil, err
	}

	address := fmt.Sprintf("127.0.0.1:%d", port)
	s := &localPod{binary: binary, url: "http://" + address, logPath: filepath.Join(p.fleet.Dir, binary+".log")}
	// The last --http-address wins, so nothing listens beyond loopback.
	args = append(args, "--kubeconfig="+kubeconfig, "--http-address="+address, "-v=1")
	s.process, err = localfleet.StartProcess(s.logPath, filepath.Join(p.bin, binary), args...)
	if err != nil {
		return nil, fmt.Errorf("%w; make demo builds it", err)
	}
	p.localPods = append(p.localPods, s)
	go func() {
		status := "exit status 0"
		if err := s.process.Wait(); err != nil {
			status = err.Error()
		}
		p.abort(fmt.Errorf("the %s %w (%s)", binary, errEnded, status))
	}()
	return s, nil
}

// mountSecrets writes the pod's Secrets into the fleet's directory, and returns its arguments with those paths.
func (p *processes) mountSecrets(ctx context.Context, c *localfleet.Cluster, pod corev1.PodSpec) ([]string, error) {
	container, paths := pod.Containers[0], []string(nil)
	for _, mount := range container.VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			secret, err := c.Client.CoreV1().Secrets(systemNamespace).Get(ctx, source.Secret.Name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			item, local := source.Secret.Items[0], filepath.Join(p.fleet.Dir, secret.Name)
			if err := os.WriteFile(local, secret.Data[item.Key], 0o600); err != nil {
				return nil, err
			}
			paths = append(paths, filepath.Join(mount.MountPath, item.Path), local)
		}
	}
	args := slices.Clone(container.Args)
	for i, arg := range args {
		args[i] = strings.NewReplacer(paths...).Replace(arg)
	}
	return args, nil
}

func writeKubeconfig(ctx context.Context, path string, c *localfleet.Cluster, account string) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(tokenSeconds)}}
	request, err := c.Client.CoreV1().ServiceAccounts(systemNamespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("asking for a token of the ServiceAccount %s: %w", account, err)
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{c.Name: {Server: c.Endpoint, CertificateAuthorityData: c.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{account: {Token: request.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{c.Name: {Cluster: c.Name, AuthInfo: account}},
		CurrentContext: c.Name,
	}, path)
}
