package ui

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

// kinds are those that have pages. A page's path is its object's name on a command line, and a list's path is its kind.
var kinds = ref.Kinds{ref.Source, ref.Workload, ref.Addon, ref.Member, ref.Profile}

// tabs are the lists, in the order of the navigation. The overview has no kind.
var tabs = []ref.Kind{"", ref.Member, ref.Source, ref.Workload, ref.Addon, ref.Profile}

var titles = map[ref.Kind]string{
	"":           "Overview",
	ref.Member:   "Members",
	ref.Source:   "Namespaces",
	ref.Workload: "Workloads",
	ref.Addon:    "Add-ons",
	ref.Profile:  "Profiles",
}

// page is the data of page.html. At most one of Notice, List and Object is set.
type page struct {
	Base, Host, Title string
	// Namespaces are those that all pages are limited to.
	Namespaces []string
	Tabs       []link
	// Liveness says whether the page can be trusted, and Warnings why not.
	Liveness describe.Status
	Warnings []string

	Notice *notice
	List   *list
	Object *object

	httpStatus int
}

// notice takes the place of what can't be shown, and says what to do.
type notice struct {
	Title, Text string
	Fields      []field
	Link        link
}

type link struct {
	// Href is empty if the user has no page to go to.
	Text, Href string
	Current    bool
}

// field is a describe.Field with its command spelled out.
type field struct {
	describe.Field
	// Command is split after each space, so that a line breaks only there, and not at a dash.
	Command []string
}

// builder builds the parts of one page.
type builder struct {
	site
	*snapshot.Reporter
	// namespaces are those that the pages are limited to, or nil. fleet has only their sources.
	namespaces []string
	fleet      report.Fleet
	// path and query are the page's own. The path follows the site's base.
	path  string
	query url.Values
}

func newPage(s site, u *update, path string, query url.Values) *page {
	p := &page{Base: s.base(), Host: s.host, Namespaces: u.namespaces, httpStatus: http.StatusOK}
	if u.reporter == nil {
		p.Title = "Loading"
		p.Liveness = describe.Status{Text: "Loading", Severity: describe.Info}
		p.Notice = &notice{
			Title: "Reading the host",
			Text:  "The fleet appears here as soon as the host has responded. If it doesn't, see the terminal that runs atollctl ui.",
		}
		return p
	}

	b := builder{site: s, Reporter: u.reporter(), namespaces: u.namespaces, path: path, query: query}
	b.fleet = b.Fleet()
	if b.namespaces != nil {
		b.fleet = b.fleet.Select(
			func(report.MemberView) bool { return true },
			func(s report.SourceView) bool { return !b.isOutOfScope(ref.FromSource(s.Ref)) })
	}
	first, _, _ := strings.Cut(path, "/")
	for _, kind := range tabs {
		if kind == "" || kind == ref.Workload || b.checkKind(kind) == nil {
			p.Tabs = append(p.Tabs, link{Text: titles[kind], Href: b.base() + string(kind), Current: string(kind) == first})
		}
	}
	p.Liveness = b.liveness()
	p.Warnings = b.fleet.Warnings
	if err := b.fill(p); err != nil {
		p.Title = "Not available"
		p.httpStatus = http.StatusNotFound
		p.Notice = &notice{Title: "This page is not available", Text: err.Error(), Link: link{Text: "Go to the overview", Href: b.base()}}
	}
	return p
}

func (b builder) liveness() describe.Status {
	switch {
	case b.HostError != nil:
		return describe.Status{Text: "Host unreachable", Severity: describe.Error}
	case b.fleet.Stale:
		return describe.Status{Text: "No leader", Severity: describe.Error}
	}
	return describe.Status{Text: "Live", Severity: describe.OK}
}

// fill sets the page's title and its content.
func (b builder) fill(p *page) error {
	if title, isList := titles[ref.Kind(b.path)]; isList {
		p.Title = title
		return b.fillList(p, ref.Kind(b.path))
	}
	subjects, err := kinds.Parse([]string{b.path})
	if err != nil {
		return err
	}
	p.Title = subjects[0].String()
	return b.fillObject(p, subjects[0])
}

// checkKind returns why no object of a kind is shown, or nil.
func (b builder) checkKind(kind ref.Kind) error {
	if kind == ref.Addon && b.namespaces != nil {
		return b.notInNamespaces()
	}
	return b.ReadError(kind)
}

// isOutOfScope reports whether --namespace leaves a source out.
func (b builder) isOutOfScope(subject ref.Ref) bool {
	isSource := subject.Kind != ref.Member && subject.Kind != ref.Profile
	return isSource && b.namespaces != nil && !slices.Contains(b.namespaces, subject.SourceRef().Namespace())
}

func (b builder) notInNamespaces() error {
	return fmt.Errorf("atollctl ui shows only what is in %s: start it again with another --namespace, or with none",
		text.List(b.namespaces))
}

// linkTo returns a link to an object's page.
func (b builder) linkTo(r ref.Ref, label string) link {
	// The user may read the workloads of some namespaces, and not those of others.
	if b.isOutOfScope(r) || r.Kind != ref.Workload && b.checkKind(r.Kind) != nil {
		return link{Text: label}
	}
	return link{Text: label, Href: b.base() + path.Join(string(r.Kind), r.Namespace) + "/" + url.PathEscape(r.Name)}
}

func (b builder) memberLink(name string) link {
	return b.linkTo(ref.Member.Named(name), name)
}

func (b builder) sourceLink(source model.SourceRef) link {
	return b.linkTo(ref.FromSource(source), source.Key())
}

// hrefWith returns the address of this page with one parameter changed. For a filter, that is its first page.
func (b builder) hrefWith(key, value string) string {
	query := url.Values{}
	maps.Copy(query, b.query)
	if key != pageParameter && key != memberPageParameter {
		query.Del(pageParameter)
		query.Del(memberPageParameter)
	}
	query.Set(key, value)
	return b.base() + b.path + "?" + query.Encode()
}

func (b builder) fields(described describe.Fields) (fields []field) {
	for _, f := range described {
		if f.Text == "" {
			fields = append(fields, b.command(f.Action))
		} else {
			fields = append(fields, field{Field: f})
		}
	}
	return fields
}

func (b builder) command(a report.Action) field {
	return field{Field: describe.Field{Label: a.Label}, Command: strings.SplitAfter(b.commands.format(a), " ")}
}

// ratio is a count out of a total.
type ratio struct{ Count, Total int }

func mapSlice[T, U any](items []T, convert func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
