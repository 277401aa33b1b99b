package proxy

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	switch m := p.chooseFault(r); m.Type {
	case Throttle:
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
	case Fail:
		refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
	case Refuse:
		refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
	case CutWatches:
		panic(http.ErrAbortHandler)
	case LoseResponse:
		p.upstream.ServeHTTP(httptest.NewRecorder(), r)
		p.timeOut(w, r, m.Hold)
	case LoseRequest:
		p.timeOut(w, r, m.Hold)
	case Lie:
		query := r.URL.Query()
		query.Set("dryRun", metav1.DryRunAll)
		r.URL.RawQuery = query.Encode()
		p.upstream.ServeHTTP(w, r)
	default:
		p.pass(w, r)
	}
}

// chooseFault decides which fault a request gets, if any, and counts it.
func (p *Proxy) chooseFault(r *http.Request) Injection {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.injection
	applies := m.Type == Throttle || m.Type == Fail
	switch m.Type {
	case CutWatches:
		applies = isWatch(r)
	case Refuse:
		applies = r.Method == http.MethodPatch && strings.Contains(r.URL.Path, m.Path)
	case LoseRequest, LoseResponse, Lie:
		// Dry runs and access reviews store nothing.
		applies = r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !strings.HasSuffix(r.URL.Path, "reviews")
	default:
	}
	if !applies || p.random.IntN(100) >= m.Percent {
		return Injection{}
	}
	p.hits[m.Type]++
	if m.Type == LoseRequest || m.Type == Lie {
		p.unsent = append(p.unsent, Request{time.Now(), r.Method, r.URL.Path})
	}
	return m
}

func isWatch(r *http.Request) bool {
	return r.URL.Query().Get("watch") == "true"
}

func (p *Proxy) pass(w http.ResponseWriter, r *http.Request) {
	ctx, cut := context.WithCancel(r.Context())
	defer cut()
	if isWatch(r) {
		p.mu.Lock()
		p.watches[r] = cut
		p.mu.Unlock()
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.watches, r)
		}()
	}
	p.upstream.ServeHTTP(w, r.WithContext(ctx))
}

func (p *Proxy) timeOut(w http.ResponseWriter, r *http.Request, hold time.Duration) {
	select {
	case <-r.Context().Done():
	case <-p.released:
	case <-time.After(hold):
	}
	refuse(w, http.StatusGatewayTimeout, metav1.StatusReasonTimeout)
}

func refuse(w http.ResponseWriter, code int, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(metav1.Status{ // fails only if the client has gone
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason,
		Message: "the chaos proxy responds with " + http.StatusText(code),
	})
}
