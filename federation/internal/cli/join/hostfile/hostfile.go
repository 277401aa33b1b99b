// Package hostfile makes and saves the kubeconfig by which an agent reaches one host.
//
// A saved file is whole at every moment, since a running agent reads it at every heartbeat.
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

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

const private = 0o600

// Owner says whose a kubeconfig is. Its entries are named after both fields.
type Owner struct {
	Agent, HostID string
}

func (o Owner) name() string {
	return o.Agent + "@" + o.HostID
}

// Kubeconfig returns one of a single context. Equal arguments give equal bytes.
func (o Owner) Kubeconfig(server *clientcmdapi.Cluster, token string) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{o.name(): server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{o.name(): {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{o.name(): {Cluster: o.name(), AuthInfo: o.name()}},
		CurrentContext: o.name(),
	})
}

// owns is false for a kubeconfig into which the owner's was merged.
func (o Owner) owns(content []byte) bool {
	config, err := clientcmd.Load(content)
	return err == nil && config.Contexts[o.name()] != nil && len(config.Contexts) == 1 && len(config.Clusters) == 1 && len(config.AuthInfos) == 1
}

// Check fails if Save would, as far as can be told without changing the file.
func (o Owner) Check(path string) error {
	file, err := o.inspect(path)
	if err != nil {
		return err
	}
	draft, err := file.draft()
	if err != nil {
		return err
	}
	return errors.Join(draft.Close(), os.Remove(draft.Name()))
}

// Save replaces only a file that is empty or the owner's, and writes only a change.
func (o Owner) Save(path string, content []byte) (cli.Change, error) {
	file, err := o.inspect(path)
	switch {
	case err != nil:
		return "", err
	case file.info == nil:
		return cli.Created, file.replace(content)
	case bytes.Equal(file.content, content) && file.info.Mode().Perm() == private:
		return cli.Unchanged, nil
	}
	return cli.Updated, file.replace(content)
}

// target is a file that may be replaced. Its info is nil if there is none yet.
type target struct {
	path    string
	info    fs.FileInfo
	content []byte
}

func (o Owner) inspect(path string) (t target, err error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return target{path: path}, nil
	}
	if t.info, err = os.Stat(path); err != nil {
		return t, err
	}
	if !t.info.Mode().IsRegular() {
		return t, fmt.Errorf("%s is not a regular file", path)
	}
	// A rename would replace the link, and leave the old credential where it points.
	if t.path, err = filepath.EvalSymlinks(path); err != nil {
		return t, err
	}
	if t.content, err = os.ReadFile(t.path); err != nil {
		return t, err
	}
	if len(t.content) > 0 && !o.owns(t.content) {
		return t, fmt.Errorf("%s holds something else than what join wrote for this member and this host: each host needs a file of its own, so name another, or delete this one", path)
	}
	return t, nil
}

// draft returns a new private file beside the target.
func (t target) draft() (*os.File, error) {
	draft, err := os.CreateTemp(filepath.Dir(t.path), ".atoll-*")
	if failure, is := errors.AsType[*fs.PathError](err); is {
		return nil, fmt.Errorf("no file can be made in %s: %w", filepath.Dir(t.path), failure.Err)
	}
	return draft, err
}

func (t target) replace(content []byte) error {
	draft, err := t.draft()
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, keepUser(draft, t.info), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), t.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}
