package proxy

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	switch m := p.draw(r); m.Trouble {
	case Throttle:
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
	case Fail:
		refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
	case CutWatches:
		panic(http.ErrAbortHandler)
	case LoseAnswer:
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

// draw returns the mischief that a request meets, if any, and notes it.
func (p *Proxy) draw(r *http.Request) Mischief {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.mischief
	applies := m.Trouble == Throttle || m.Trouble == Fail
	switch m.Trouble {
	case CutWatches:
		applies = isWatch(r)
	case LoseRequest, LoseAnswer, Lie:
		applies = r.Method != http.MethodGet && !r.URL.Query().Has("dryRun")
	default:
	}
	if !applies || p.dice.IntN(100) >= m.Percent {
		return Mischief{}
	}
	if p.hits[m.Trouble]++; m.Trouble == LoseRequest || m.Trouble == Lie {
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
	case <-p.calm:
	case <-time.After(hold):
	}
	refuse(w, http.StatusGatewayTimeout, metav1.StatusReasonTimeout)
}

func refuse(w http.ResponseWriter, code int, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(metav1.Status{ // fails only if the client has gone
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: "the chaos proxy answers " + http.StatusText(code),
	})
}
