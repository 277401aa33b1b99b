package ui

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
)

const testBase = "/token/"

// serverOf returns a server that shows a snapshot or, for nil, that is still loading.
func serverOf(s *snapshot.Snapshot, namespaces ...string) *server {
	server := newServer(site{token: "token", host: "host", commands: commandLine{program: cli.Program}})
	if s != nil {
		server.feed.publish(s, namespaces)
	}
	return server
}

func largeFleet(namespaces, members int) *snapshot.Snapshot {
	return snapshottest.LargeFleet(namespaces, members, snapshottest.NumberedNames("team", 0), snapshottest.NumberedNames("m", 0))
}

func newRequest(method, path string) *http.Request {
	return httptest.NewRequest(method, "http://127.0.0.1:8080"+path, nil)
}

func respond(s *server, r *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	s.ServeHTTP(response, r)
	return response
}

// document is a parsed page.
type document struct {
	*html.Node
	status int
}

// open gets the page at a path that follows the base.
func open(t *testing.T, s *server, path string) document {
	t.Helper()
	response := respond(s, newRequest(http.MethodGet, testBase+path))
	root, err := html.Parse(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return document{root, response.Code}
}

// attributes returns the values that an attribute has in the document, in order.
func (d document) attributes(name string) (values []string) {
	for node := range d.Descendants() {
		for _, a := range node.Attr {
			if a.Key == name {
				values = append(values, a.Val)
			}
		}
	}
	return values
}

// ids returns the ids that start with one of some prefixes, in order.
func (d document) ids(prefixes ...string) []string {
	return slices.DeleteFunc(d.attributes("id"), func(id string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(id, prefix) })
	})
}

// text returns the text of the element that has an id, with a space between its nodes. It is empty if there is none.
func (d document) text(id string) string {
	var words []string
	for node := range d.Descendants() {
		if !slices.Contains(node.Attr, html.Attribute{Key: "id", Val: id}) {
			continue
		}
		for inner := range node.Descendants() {
			if inner.Type == html.TextNode {
				words = append(words, strings.Fields(inner.Data)...)
			}
		}
	}
	return strings.Join(words, " ")
}

func (d document) expectText(t *testing.T, id string, mentions ...string) {
	t.Helper()
	text := d.text(id)
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("#%s lacks %q:\n%s", id, mention, text)
		}
	}
}
