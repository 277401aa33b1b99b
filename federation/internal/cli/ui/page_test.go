package ui

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// crawl opens every page that the overview leads to, and returns the pages by their paths.
func crawl(t *testing.T, s *server) map[string]document {
	t.Helper()
	pages := map[string]document{}
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		if _, seen := pages[queue[0]]; seen {
			continue
		}
		page := open(t, s, queue[0])
		pages[queue[0]] = page
		for _, href := range page.attributes("href") {
			path, isPage := strings.CutPrefix(href, testBase)
			if !isPage && !strings.HasPrefix(href, "#") {
				t.Errorf("%s leads to %s", queue[0], href)
			}
			if isPage && !strings.HasPrefix(path, "assets/") && !strings.Contains(queue[0], "?") {
				queue = append(queue, path)
			}
		}
	}
	return pages
}

func TestEveryLinkLeadsToAPageThatSaysWhatExplainSays(t *testing.T) {
	for name, s := range map[string]*snapshot.Snapshot{
		"small":     snapshottest.SmallFleet(),
		"pull":      snapshottest.PullFleet(),
		"workloads": snapshottest.WorkloadFleet(),
		"waiting":   snapshottest.WaitingFleet(),
		"differing": snapshottest.DifferingFleet(t),
		"soaking":   snapshottest.SoakingFleet(),
		"team":      snapshottest.AsTeam(snapshottest.WorkloadFleet()),
	} {
		t.Run(name, func(t *testing.T) {
			pages := crawl(t, serverOf(s))
			for path, page := range pages {
				expect.Equal(t, "the status of "+path, http.StatusOK, page.status)
				ids := page.attributes("id") // the script tells nodes apart by them
				expect.Equal(t, "distinct ids in "+path, len(ids), sets.New(ids...).Len())
			}
			var subjects []ref.Ref
			for _, source := range s.Fleet().Sources() {
				subjects = append(subjects, ref.FromSource(source.Ref))
			}
			for name := range s.Clusters {
				subjects = append(subjects, ref.Member.Named(name))
			}
			for name := range s.Profiles {
				subjects = append(subjects, ref.Profile.Named(name))
			}
			for _, subject := range subjects {
				page, found := pages[subject.String()]
				if !found {
					t.Fatalf("no link leads to %s", subject)
				}
				e, err := s.Reporter().Explain(subject)
				expect.Equal(t, "error", nil, err)
				expectDescription(t, page, describe.Explanation(e))
			}
		})
	}
}

func expectDescription(t *testing.T, page document, o describe.Object) {
	t.Helper()
	expectFields := func(id string, fields describe.Fields) {
		for _, f := range fields {
			page.expectText(t, id, f.Label, f.Text, f.Action.Args)
		}
	}
	page.expectText(t, "title", o.Status.Text, o.Summary)
	expectFields("details", o.Fields)
	for _, group := range o.Groups {
		for _, part := range group.Parts {
			expectFields("group/"+group.Status.Text, part.Fields)
		}
	}
}

func TestWhatAPageSays(t *testing.T) {
	changed := func(s *snapshot.Snapshot, change func(*snapshot.Snapshot)) *server {
		change(s)
		return serverOf(s)
	}
	forbidden := errors.New("it is forbidden")
	empty, small := serverOf(snapshottest.New()), serverOf(snapshottest.SmallFleet())
	oneMember := serverOf(snapshottest.New(fixtures.Cluster("eu", "Healthy")))
	waiting, soaking := serverOf(snapshottest.WaitingFleet()), serverOf(snapshottest.SoakingFleet())
	team := serverOf(snapshottest.AsTeam(snapshottest.WorkloadFleet()), "shop", "blog")
	onlyDNS := serverOf(snapshottest.DifferingFleet(t), "dns")
	zoned := serverOf(snapshottest.New(fixtures.Cluster("eu", "Healthy", `status: {zones: [eu-west-1a, eu-west-1-b, edge]}`)))
	unreachable := changed(snapshottest.SmallFleet(), func(s *snapshot.Snapshot) { s.HostError = errors.New("it hangs") })
	noLeader := changed(snapshottest.SmallFleet(), func(s *snapshot.Snapshot) { s.Lease.Absent = true })
	noWorkloads := changed(snapshottest.SmallFleet(), func(s *snapshot.Snapshot) { s.WorkloadsError = forbidden })
	awaiting := changed(snapshottest.SoakingFleet(), func(s *snapshot.Snapshot) {
		s.Workloads["shop/web"].Status.Rollout.Phase = "AwaitingApproval"
	})

	for _, c := range []struct {
		server         *server
		path, id, want string
	}{
		{serverOf(nil), "member/eu", "notice", "as soon as the host has responded"},
		{empty, "", "notice", "atollctl join NAME"},
		{oneMember, "", "notice", "atollctl federate NAMESPACE"},
		{oneMember, "fedwl", "notice", "atollctl wrap NAME -n"},
		{oneMember, "fedaddon", "notice", "atollctl wrap NAME --addon"},
		{oneMember, "nsprofile", "notice", "No profiles yet"},
		{serverOf(snapshottest.AsTeam(snapshottest.New()), "shop"), "", "notice", "No workloads yet"},
		{small, "?q=nothing", "notice", "Clear the search"},
		{small, "?q=a=b=c", "notice", "not a label selector"},
		{small, "fedns/taem-a", "notice", "did you mean team-a?"},
		{small, "nsprofile/baselien", "title", "doesn't exist, but is named by 1 source"},
		{team, "member/eu-1", "notice", "forbidden"},
		{team, "fedwl/other/web", "notice", "only what is in shop, blog"},
		{onlyDNS, "fedns/blog", "notice", "only what is in dns"},
		{onlyDNS, "fedaddon/dns", "notice", "only what is in dns"},
		{onlyDNS, "member/eu", "title", "Only dns"},
		{onlyDNS, "nsprofile/prod", "title", "Progressing is used by 2 sources"},
		{onlyDNS, "nsprofile", "nsprofile/prod", " 2 "},
		{serverOf(snapshottest.SmallFleet(), "taem-a"), "", "warnings", "did you mean team-a?"},
		{noWorkloads, "", "warnings", "workloads are left out"},
		{noWorkloads, "fedwl", "notice", "it is forbidden"},

		{small, "", "liveness", "Live"},
		{unreachable, "", "liveness", "Host unreachable"},
		{unreachable, "fedns/shop", "warnings", "since then it hangs"},
		{noLeader, "member/dev", "liveness", "No leader"},
		{noLeader, "", "warnings", "kubectl -n atoll-system get pods"},

		{small, "", "totals", "2 of 3 Ready"},
		{small, "", "member/us-1", "us-1 NotReady v1.34.3"},
		{zoned, "member", "member/eu", "zones a, b, edge"},
		{small, "", "problems", "Conflict team in eu-1"},
		{serverOf(snapshottest.New(fixtures.Cluster("eu", "Unreachable"))), "?state=problems", "problems", "NotReady (Unreachable) eu"},
		{small, "", "approvals", "atollctl approve shop"},
		{small, "member/dev", "approvals", "atollctl approve shop"},
		{waiting, "", "approvals", "atollctl approve nsprofile/base"},
		{waiting, "fedns/team-1", "approvals", "atollctl approve team-1"},
		{awaiting, "fedwl/shop/web", "approvals", "atollctl rollout promote fedwl/shop/web"},
		{soaking, "fedwl/shop/web", "stage/europe", "europe Soaking 1 at a time, soak 10m; 6m left eu-2 Waiting, skipped (Down)"},
		{soaking, "fedns/shop", "table", "shop/web Degraded 4/7 ready"},
		{team, "", "fedwl/shop/cart", "shop/cart Evicting - Evicting Degraded 1/2"},
		{team, "fedwl/shop/web", "groups", "Failing until the toleration ends"},
	} {
		t.Run(c.path+" "+c.want, func(t *testing.T) { open(t, c.server, c.path).expectText(t, c.id, c.want) })
	}
	expect.Equal(t, "a team is told of a missing namespace", false, strings.Contains(open(t, team, "").text("warnings"), "has no"))
	expect.Equal(t, "the sources under --namespace", []string{"fedns/dns"}, open(t, onlyDNS, "").ids("fedns/", "fedaddon/"))
	expect.Equal(t, "a member lists other namespaces", false, strings.Contains(open(t, onlyDNS, "member/eu").text("main"), "blog"))
	expect.Equal(t, "approvals in a member without any", "", open(t, small, "member/eu-1").text("approvals"))
}

func TestFilters(t *testing.T) {
	fleet := snapshottest.WorkloadFleet()
	fleet.Put(fixtures.Cluster("dev", "Healthy", `{metadata: {labels: {env: dev}}, status: {region: lab, zones: [rack-7]}}`))
	fleet.Namespaces["blog"].Spec.Labels = map[string]string{"team": "blog"}
	s := serverOf(fleet)
	for query, want := range map[string]string{
		"?q=CART":                       "fedwl/shop/cart",
		"?q=shop+ca":                    "fedwl/shop/cache fedwl/shop/cart",
		"?q=fedwl/shop/api":             "fedwl/shop/api",
		"?q=team=blog":                  "fedns/blog",
		"?q=tier=gold":                  "fedwl/shop/api",
		"fedwl?q=web+tier!=gold":        "fedwl/blog/web fedwl/shop/web",
		"fedns":                         "fedns/blog fedns/shop",
		"fedns?state=problems":          "fedns/blog",
		"?state=Healthy":                "fedwl/shop/api",
		"?state=Newer":                  "",
		"?region=lab":                   "member/dev fedns/blog fedwl/blog/web",
		"fedwl?member=env=dev":          "fedwl/blog/web",
		"member?member=rack":            "member/dev",
		"member?state=Ready%2CCordoned": "member/old",
		"member?state=problems":         "member/us-1 member/dev",
	} {
		expect.Equal(t, query, want, strings.Join(open(t, s, query).ids("member/", "fedns/", "fedwl/"), " "))
	}
}

func TestPagesOfALargeFleet(t *testing.T) {
	s := serverOf(largeFleet(250, 70))
	first := open(t, s, "")
	expect.Equal(t, "the first sources", []string{"fedns/team-200", "fedns/team-100"}, first.ids("fedns/")[:2])
	expect.Equal(t, "the first member", "member/m-017", first.ids("member/")[0])

	var sources, members []string
	for number := 1; number <= 3; number++ {
		sources = append(sources, open(t, s, fmt.Sprint("?page=", number)).ids("fedns/")...)
	}
	for number := 1; number <= 2; number++ {
		members = append(members, open(t, s, fmt.Sprint("?memberPage=", number)).ids("member/")...)
	}
	expect.Equal(t, "rows, and distinct rows", []int{250, 250}, []int{len(sources), sets.New(sources...).Len()})
	expect.Equal(t, "members, and distinct members", []int{70, 70}, []int{len(members), sets.New(members...).Len()})

	open(t, s, "?page=99").expectText(t, "pagers", "Sources 201 to 250 of 250")
	open(t, s, "?page=-x").expectText(t, "pagers", "Sources 1 to 100 of 250")
	expect.Equal(t, "the next page keeps the search", true,
		slices.Contains(open(t, s, "fedns?q=team").attributes("href"), testBase+"fedns?page=2&q=team"))
}

func TestAnApprovalOfOneSourceNamesAllItsMembers(t *testing.T) {
	const held = "removal: {cause: Deselected, policy: Delete, state: Held}"
	s := serverOf(snapshottest.New(fixtures.Cluster("dev", "Healthy"), fixtures.Cluster("prod", "Healthy"),
		fixtures.Namespace("shop", "DeletionHeld", 0, 0, fixtures.PlacedIn("other"),
			`status: {ledger: {hold: hold-1, members: [{name: dev, uid: dev, `+held+`}, {name: prod, uid: prod, `+held+`}]}}`)))
	for _, path := range []string{"member/dev", "?member=dev"} {
		open(t, s, path).expectText(t, "approvals", "shop in dev prod", "approve shop")
	}
	open(t, s, "member/dev").expectText(t, "groups", "To approve, in all of dev, prod")
}

func TestTheGridOfSomeSourcesStartsWithTheirMembers(t *testing.T) {
	fleet := largeFleet(2, 70)
	fleet.Put(fixtures.Workload("team-001/web", "Scheduled", []string{"m-068 Healthy 2/2", "m-069 Unhealthy 0/2"}))
	page := open(t, serverOf(fleet), "fedwl")
	page.expectText(t, "grid", "State m-069 m-068 m-017 m-000")
}

func TestTheWorkOfAWorkloadsPageDoesNotGrowWithOtherNamespaces(t *testing.T) {
	allocations := func(namespaces int) float64 {
		fleet := largeFleet(namespaces, 10)
		fleet.Put(fixtures.Workload("team-001/web", "Scheduled", []string{"m-001 Healthy 2/2"}))
		s := serverOf(fleet)
		return testing.AllocsPerRun(1, func() { open(t, s, "fedwl/team-001/web").expectText(t, "groups", "Placed") })
	}
	if few, many := allocations(2), allocations(200); many > 1.5*few {
		t.Errorf("it makes %v allocations among 2 namespaces, and %v among 200", few, many)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = `"'><script>alert(1)</script><img src=x onerror=alert(1)>` + "\u202e\x1b"
	s := snapshottest.SoakingFleet()
	for _, c := range s.Clusters {
		c.Status.Region, c.Status.Zones, c.Status.KubernetesVersion = hostile, []string{hostile}, hostile
		c.Status.Conditions[0].Message = hostile
	}
	status := &s.Workloads["shop/web"].Status
	status.Rollout.Message, status.Rollout.Members[0].Stage = hostile, hostile
	status.Clusters[3].Message, status.Clusters[3].Health = hostile, hostile
	status.Clusters[0].Name = "javascript:/../" + hostile

	server := serverOf(s)
	pages := crawl(t, server)
	pages["search"] = open(t, server, "?"+url.Values{"q": {hostile}, "state": {hostile}, "region": {hostile}}.Encode())
	pages["path"] = open(t, server, "fedns/"+url.PathEscape(hostile))
	for path, page := range pages {
		expect.Equal(t, "what "+path+" loads", []string{testBase + "assets/page.js", testBase + "assets/icon.svg"}, page.attributes("src"))
		var scripts int
		for node := range page.Descendants() {
			if node.Type == html.ElementNode && node.Data == "script" {
				scripts++
			}
			if strings.ContainsAny(fmt.Sprint(node.Data, node.Attr), "\u202e\x1b") {
				t.Errorf("%s has a control character in %q %q", path, node.Data, node.Attr)
			}
		}
		expect.Equal(t, "the scripts of "+path, 1, scripts)
	}
	pages["fedwl/shop/web"].expectText(t, "groups", `<script>alert(1)</script><img src=x onerror=alert(1)>\u202e\x1b`)
}

func BenchmarkPage(b *testing.B) {
	fleet := largeFleet(600, 40)
	fleet.Put(fixtures.Workload("team-001/web", "Scheduled", []string{"m-001 Healthy 2/2"}))
	s := serverOf(nil)
	for _, path := range []string{"", "member/m-030", "fedns/team-001", "fedwl/team-001/web"} {
		b.Run("/"+path, func(b *testing.B) {
			for b.Loop() {
				s.feed.publish(fleet, nil)
				respond(s, newRequest(http.MethodGet, testBase+path))
			}
		})
	}
}
