// Package hostfile builds and saves the kubeconfig through which an agent connects to one host.
//
// A file is replaced atomically, because a running agent reads it at every heartbeat. It is readable only by its user.
// A file that contains anything other than the kubeconfig for the same agent and host is never replaced.
package hostfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/internal/objectset"
	"github.com/atoll-federation/atoll/util/kubeconfigfile"
)

const fileMode = 0o600

// Owner identifies the agent and the host that a kubeconfig is for. The kubeconfig's entries are named after both.
type Owner struct {
	Agent, HostID string
}

func (o Owner) name() string {
	return o.Agent + "@" + o.HostID
}

// Kubeconfig returns a kubeconfig with a single context. Equal arguments give equal bytes.
func (o Owner) Kubeconfig(server *clientcmdapi.Cluster, token string) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{o.name(): server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{o.name(): {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{o.name(): {Cluster: o.name(), AuthInfo: o.name()}},
		CurrentContext: o.name(),
	})
}

// owns reports whether content is the owner's kubeconfig, with nothing else merged into it.
func (o Owner) owns(content []byte) bool {
	config, err := kubeconfigfile.Parse(content)
	return err == nil && config.Contexts[o.name()] != nil &&
		len(config.Contexts) == 1 && len(config.Clusters) == 1 && len(config.AuthInfos) == 1
}

// Check fails if Save would, as far as that can be known without changing the file.
func (o Owner) Check(path string) error {
	file, err := o.inspect(path)
	if err != nil {
		return err
	}
	temp, err := file.createTemp()
	if err != nil {
		return err
	}
	return errors.Join(temp.Close(), os.Remove(temp.Name()))
}

// Save writes content to a file that is missing, empty or the owner's. It writes nothing if the file is up to date.
func (o Owner) Save(path string, content []byte) (objectset.Change, error) {
	file, err := o.inspect(path)
	switch {
	case err != nil:
		return "", err
	case file.info == nil:
		return objectset.Created, file.replace(content)
	case bytes.Equal(file.content, content) && file.info.Mode().Perm() == fileMode:
		return objectset.Unchanged, nil
	}
	return objectset.Updated, file.replace(content)
}

// target is a file that may be replaced. Its info is nil if there is none yet.
type target struct {
	path    string
	info    fs.FileInfo
	content []byte
}

// inspect reads the file at a path, and fails if it must not be replaced.
func (o Owner) inspect(path string) (t target, err error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return target{path: path}, nil
	}
	t.info, err = os.Stat(path)
	if err != nil {
		return t, err
	}
	if !t.info.Mode().IsRegular() {
		return t, fmt.Errorf("%s is not a regular file", path)
	}
	// Follow a symbolic link. A rename would replace the link itself, and leave the old credential in its target.
	t.path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return t, err
	}
	t.content, err = os.ReadFile(t.path)
	if err != nil {
		return t, err
	}
	if len(t.content) > 0 && !o.owns(t.content) {
		return t, fmt.Errorf("%s contains something other than what join wrote for this member and this host: "+
			"each host needs a file of its own, so name another, or delete this one", path)
	}
	return t, nil
}

// createTemp creates a private temporary file in the target's directory.
func (t target) createTemp() (*os.File, error) {
	temp, err := os.CreateTemp(filepath.Dir(t.path), ".atoll-*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("no file can be created in %s: %w", filepath.Dir(t.path), failure.Err)
	}
	return temp, err
}

func (t target) replace(content []byte) error {
	temp, err := t.createTemp()
	if err != nil {
		return err
	}
	_, err = temp.Write(content)
	err = errors.Join(err, keepUser(temp, t.info), temp.Sync(), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), t.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}
