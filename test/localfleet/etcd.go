package localfleet

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
)

// startEtcd starts the etcd that all clusters share and returns its URL for their API servers.
func (f *Fleet) startEtcd(ctx context.Context) (string, error) {
	clientPort, err := FreePort()
	if err != nil {
		return "", err
	}
	peerPort, err := FreePort()
	if err != nil {
		return "", err
	}
	clientURL, peerURL := "http://"+address(clientPort), "http://"+address(peerPort)
	listenURLs, serverURL := clientURL, clientURL
	if f.newMachine != nil {
		// A machine shares the fleet's directory, but not its loopback interface.
		serverURL = "unix://" + filepath.Join(f.Dir, "etcd.sock")
		listenURLs += "," + serverURL
	}
	args := []string{
		"--name=fleet",
		"--data-dir=" + filepath.Join(f.Dir, "etcd"),
		"--listen-client-urls=" + listenURLs,
		"--advertise-client-urls=" + clientURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=fleet=" + peerURL,
		"--unsafe-no-fsync", // the data ends with the fleet
		fmt.Sprintf("--quota-backend-bytes=%d", int64(8<<30)),
		"--log-level=warn",
	}
	_, err = f.servers.start(ctx, filepath.Join(f.Dir, "etcd.log"), f.Binaries.Etcd, args, func(ctx context.Context) error {
		return checkEtcd(ctx, clientURL)
	})
	return serverURL, err
}

func checkEtcd(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/readyz", nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answered %s", response.Status)
	}
	return nil
}
