package ui

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// versionHeader identifies the content of a page. A request that has it waits until the page has another version.
	versionHeader = "Atoll-Page-Version"
	// maxWait is how long such a request waits. The script takes a much longer silence for a lost connection.
	maxWait = 5 * time.Second
)

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// loopbackNames are the allowed values of the Host header, with any port. Another name that resolves to this machine may
// be that of a hostile site, which could then read the responses.
var loopbackNames = []string{"127.0.0.1", "::1", "localhost"}

//go:embed assets
var assets embed.FS

// site is what all pages of one run have in common.
type site struct {
	// token is the first segment of every path. It is not a cookie, because a browser would send that to every other port
	// of this machine too.
	token string
	// host is how the user knows the host.
	host     string
	commands commandLine
}

// base returns the path of the overview. All other paths start with it.
func (s site) base() string {
	return "/" + s.token + "/"
}

type server struct {
	site
	feed *feed
}

func newServer(s site) *server {
	return &server{site: s, feed: newFeed()}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	token, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case !slices.Contains(loopbackNames, (&url.URL{Host: r.Host}).Hostname()):
		http.Error(w, "This page is served only as 127.0.0.1 or localhost.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1:
		http.Error(w, "Open the whole address that atollctl ui has printed. It changes with each start.", http.StatusForbidden)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "This page is read-only.", http.StatusMethodNotAllowed)
	case strings.HasPrefix(path, "assets/"):
		w.Header().Set("Cache-Control", "private, max-age=86400") // another run has another token, and so other URLs
		http.ServeFileFS(w, r, assets, path)
	default:
		s.servePage(w, r, strings.TrimSuffix(path, "/"))
	}
}

func (s *server) servePage(w http.ResponseWriter, r *http.Request, path string) {
	ctx, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	for {
		latest := s.feed.current()
		p := newPage(s.site, latest, path, r.URL.Query())
		html, err := p.render()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		version := fmt.Sprintf("%x", sha256.Sum256([]byte(html)))
		if version != r.Header.Get(versionHeader) {
			w.Header().Set(versionHeader, version)
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			w.WriteHeader(p.httpStatus)
			_, _ = io.WriteString(w, html) // the browser may have left the page
			return
		}
		select {
		case <-latest.replaced:
		case <-ctx.Done():
		}
		// After a slow rendering, both are ready. Going on could take so long that the script gives up.
		if ctx.Err() != nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
	}
}
