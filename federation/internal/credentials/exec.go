package credentials

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/pkg/apis/clientauthentication"
	"k8s.io/client-go/pkg/apis/clientauthentication/install"
	"k8s.io/client-go/rest"
)

const (
	// pluginTimeout is how long an exec plugin may run.
	pluginTimeout = 30 * time.Second
	// pluginOutputWait is how long a plugin's children may keep its output open after it has exited.
	pluginOutputWait     = time.Second
	maxPluginOutputBytes = 1 << 20
)

var (
	// ErrExecPlugin is in the error of a request that failed because its exec plugin did.
	ErrExecPlugin = errors.New("getting credentials")

	errPluginHung = errors.New("the exec plugin did not finish in time")
	// errPluginOutput replaces the decoders' errors, which can quote the output.
	errPluginOutput = errors.New("the exec plugin did not print an ExecCredential with a token, or a certificate and its key")
)

// plugin is an exec credential plugin. It is never interactive.
type plugin struct {
	command string
	args    []string
	env     []string
	version schema.GroupVersion
	decoder runtime.Decoder
}

// pluginCredential is the result of one run of a plugin. It has a token, a certificate or both.
type pluginCredential struct {
	token       string
	certificate *tls.Certificate
	expiry      *metav1.Time
}

func newPlugin(config *rest.Config) (*plugin, error) {
	provider := config.ExecProvider
	scheme := runtime.NewScheme()
	install.Install(scheme)
	version, err := schema.ParseGroupVersion(provider.APIVersion)
	if err != nil || version.Group != clientauthentication.GroupName || !scheme.IsVersionRegistered(version) {
		return nil, fmt.Errorf("exec plugin: invalid apiVersion %q", provider.APIVersion)
	}

	input := &clientauthentication.ExecCredential{}
	if provider.ProvideClusterInfo {
		input.Spec.Cluster, err = rest.ConfigToExecCluster(config)
		if err != nil {
			return nil, err
		}
	}
	codecs := serializer.NewCodecFactory(scheme)
	info, err := runtime.Encode(codecs.LegacyCodec(version), input)
	if err != nil {
		return nil, err
	}
	p := &plugin{command: provider.Command, args: provider.Args, version: version, decoder: codecs.UniversalDecoder()}
	for _, variable := range provider.Env {
		p.env = append(p.env, variable.Name+"="+variable.Value)
	}
	p.env = append(p.env, "KUBERNETES_EXEC_INFO="+string(info))
	return p, nil
}

// run runs the plugin once. It kills the plugin and its children when ctx ends, or after the timeout.
func (p *plugin) run(ctx context.Context, timeout time.Duration) (*pluginCredential, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var output pluginOutput
	cmd := exec.CommandContext(ctx, p.command, p.args...)
	cmd.Env = append(os.Environ(), p.env...)
	cmd.Stdout = &output
	cmd.Stderr = os.Stderr
	cmd.WaitDelay = pluginOutputWait

	err := runInProcessGroup(cmd)
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return p.decode(output)
	case ctx.Err() != nil:
		return nil, errPluginHung
	case exited:
		return nil, fmt.Errorf("exec: executable %s failed with exit code %d", p.command, exit.ExitCode())
	}
	return nil, err
}

func (p *plugin) decode(output []byte) (*pluginCredential, error) {
	var printed clientauthentication.ExecCredential
	_, kind, err := p.decoder.Decode(output, nil, &printed)
	if err != nil || printed.Status == nil {
		return nil, errPluginOutput
	}
	if kind.GroupVersion() != p.version {
		return nil, fmt.Errorf("the exec plugin printed the apiVersion %s, but its kubeconfig names %s",
			kind.GroupVersion(), p.version)
	}
	status := printed.Status
	if strings.ContainsFunc(status.Token, unicode.IsControl) {
		return nil, errors.New("the exec plugin printed a token with a line break or another control character")
	}
	credential := &pluginCredential{token: status.Token, expiry: status.ExpirationTimestamp}
	if status.Token == "" || status.ClientCertificateData != "" || status.ClientKeyData != "" {
		certificate, err := tls.X509KeyPair([]byte(status.ClientCertificateData), []byte(status.ClientKeyData))
		if err != nil {
			return nil, errPluginOutput
		}
		credential.certificate = &certificate
	}
	return credential, nil
}

// pluginOutput keeps the first maxPluginOutputBytes that are written to it.
type pluginOutput []byte

func (o *pluginOutput) Write(p []byte) (int, error) {
	*o = append(*o, p[:min(len(p), maxPluginOutputBytes-len(*o))]...)
	return len(p), nil
}
