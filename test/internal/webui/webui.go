// Package webui runs the built atollctl ui, and reads its pages without a browser.
package webui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/atoll-federation/atoll/test/localfleet"
)

const startTimeout = 3 * time.Minute

var addressLine = regexp.MustCompile(`(?m)^(http://127\.0\.0\.1:\d+/\S+/)\n`)

// Server is a running atollctl ui.
type Server struct {
	*localfleet.Process
	// URL is the overview's address, as it was printed. It ends with a slash.
	URL string
}

// Start runs atollctl ui with a new home directory in dir, in which kubeconfig is the default one. It returns once the
// command has printed its address.
func Start(ctx context.Context, dir, atollctl, kubeconfig string, flags ...string) (*Server, error) {
	home, err := os.MkdirTemp(dir, "ui")
	if err != nil {
		return nil, err
	}
	kube := filepath.Join(home, ".kube")
	if err := errors.Join(os.Mkdir(kube, 0o700), os.Symlink(kubeconfig, filepath.Join(kube, "config"))); err != nil {
		return nil, err
	}
	args := append([]string{"HOME=" + home, "KUBECONFIG=", atollctl, "ui"}, flags...)
	process, err := localfleet.StartProcess(filepath.Join(home, "log"), "env", args...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-process.Done():
			return nil, fmt.Errorf("atollctl ui ended before it printed an address:\n%s", process.Log())
		case <-ctx.Done():
			process.Kill()
			return nil, fmt.Errorf("atollctl ui printed no address: %w\n%s", context.Cause(ctx), process.Log())
		case <-tick:
		}
		if match := addressLine.FindStringSubmatch(process.Log()); match != nil {
			return &Server{Process: process, URL: match[1]}, nil
		}
	}
}

// Get returns the HTML of a page, and an error unless the status is 200. The path follows the URL.
func (s *Server) Get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", request.URL, response.Status)
	}
	return string(body), err
}
