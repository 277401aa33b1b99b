// Package webui runs the built atollctl ui, and reads its pages without a browser.
package webui

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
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

// Start runs atollctl ui with a value of KUBECONFIG and a new log in dir, and returns once it has printed its address.
func Start(ctx context.Context, dir, atollctl, kubeconfig string, flags ...string) (*Server, error) {
	log, err := os.CreateTemp(dir, "ui-*.log")
	if err != nil {
		return nil, err
	}
	_ = log.Close() // nothing was written
	process, err := localfleet.StartProcess(log.Name(), "env", append([]string{"KUBECONFIG=" + kubeconfig, atollctl, "ui"}, flags...)...)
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
