package dockerfleet

import (
	"context"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// probeClient uses no proxy, and a new connection for each probe.
var probeClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// prober follows one HTTP probe of a running container.
type prober struct {
	probe *corev1.Probe
	url   string
	next  time.Time

	passing bool
	// contrary counts the latest consecutive results that disagree with passing.
	contrary int32
}

// newProber returns a prober that always passes if probe is nil.
func newProber(spec *corev1.Container, probe *corev1.Probe, ip string, passing bool) prober {
	if probe == nil {
		return prober{passing: true}
	}
	port := probe.HTTPGet.Port.IntVal
	for _, named := range spec.Ports {
		if named.Name != "" && named.Name == probe.HTTPGet.Port.StrVal {
			port = named.ContainerPort
		}
	}
	return prober{
		probe:   probe,
		url:     fmt.Sprintf("http://%s:%d%s", ip, port, probe.HTTPGet.Path),
		next:    time.Now().Add(seconds(probe.InitialDelaySeconds)),
		passing: passing,
	}
}

// run probes the container if that is due.
func (p *prober) run(ctx context.Context) {
	if p.probe == nil || time.Now().Before(p.next) {
		return
	}
	p.next = time.Now().Add(seconds(p.probe.PeriodSeconds))
	if p.succeeds(ctx) == p.passing {
		p.contrary = 0
		return
	}
	threshold := p.probe.SuccessThreshold
	if p.passing {
		threshold = p.probe.FailureThreshold
	}
	p.contrary++
	if p.contrary >= threshold {
		p.passing, p.contrary = !p.passing, 0
	}
}

func (p *prober) succeeds(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, seconds(p.probe.TimeoutSeconds))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return false
	}
	response, err := probeClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusBadRequest
}

func seconds(n int32) time.Duration {
	return time.Duration(n) * time.Second
}
