package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
)

// Fleet is the clusters of a provider.
type Fleet struct {
	Host *Cluster
	// Members are eu, us and ap.
	Members []*Cluster
	// Kubeconfig is the provider's, and Kubectl the path of a kubectl.
	Kubeconfig, Kubectl string
	// Dir is a temporary directory, which Close removes.
	Dir string
	// External is true if the clusters were started by someone else, and not by Open.
	External bool
	// RunsPods is true if the host can run pods.
	RunsPods bool

	provider Provider
	stop     func() error
}

// Open returns the clusters that the environment names, or else starts a local fleet. It refuses clusters
// that are in use, and changes nothing in them.
func Open(ctx context.Context) (*Fleet, error) {
	f := &Fleet{stop: func() error { return nil }}
	err := f.chooseProvider(ctx)
	if err == nil {
		err = f.connect(ctx)
	}
	if err == nil {
		f.Dir, err = os.MkdirTemp("", "atoll-e2e-")
	}
	if err != nil {
		return nil, errors.Join(err, f.stop())
	}
	return f, nil
}

// Close ends the clusters if Open started them.
func (f *Fleet) Close() error {
	return errors.Join(f.stop(), os.RemoveAll(f.Dir))
}

func (f *Fleet) chooseProvider(ctx context.Context) (err error) {
	external := External{Path: os.Getenv(ControlVariable), KubeconfigPath: os.Getenv(KubeconfigVariable)}
	if external == (External{}) {
		local, err := StartLocal(ctx, false)
		if err != nil {
			return err
		}
		f.provider, f.Kubectl, f.stop = local, local.Binaries.Kubectl, local.Close
		return nil
	}
	if external.Path == "" || external.KubeconfigPath == "" {
		return fmt.Errorf("set both %s and %s, or neither for the local fleet", KubeconfigVariable, ControlVariable)
	}
	f.provider, f.External = external, true
	f.Kubectl, err = exec.LookPath("kubectl")
	return err
}

func (f *Fleet) connect(ctx context.Context) error {
	f.Kubeconfig = f.provider.Kubeconfig()
	var all []*Cluster
	for _, name := range append([]string{hostName}, MemberNames...) {
		c, err := connect(ctx, f.provider, name)
		if err != nil {
			return err
		}
		all = append(all, c)
	}
	f.Host, f.Members = all[0], all[1:]
	result, err := f.provider.Control(ctx, RunsPods, hostName)
	if err != nil {
		return err
	}
	f.RunsPods, err = strconv.ParseBool(result)
	if err != nil {
		return fmt.Errorf("the result of %s: %w", RunsPods, err)
	}
	return checkUnused(ctx, all)
}

// AddMember starts one more cluster. It is not added to Members, so a test may break it.
func (f *Fleet) AddMember(ctx context.Context, name string) (*Cluster, error) {
	if _, err := f.provider.Control(ctx, Add, name); err != nil {
		return nil, err
	}
	return connect(ctx, f.provider, name)
}
