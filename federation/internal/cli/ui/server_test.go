package ui

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func TestOnlyReadsWithTheTokenAndALoopbackHostAreServed(t *testing.T) {
	s := serverOf(snapshottest.SmallFleet())
	for _, c := range []struct {
		method, host, path string
		want               int
	}{
		{"GET", "127.0.0.1:8080", "/token/", 200},
		{"GET", "localhost:9090", "/token", 200},
		{"HEAD", "[::1]:8080", "/token/member/eu-1/", 200},
		{"GET", "localhost", "/token/assets/page.js", 200},
		{"GET", "rebound.example:8080", "/token/", 403},
		{"GET", "localhost.example:8080", "/token/", 403},
		{"GET", "", "/token/", 403},
		{"GET", "localhost", "/", 403},
		{"GET", "localhost", "/toke/", 403},
		{"GET", "localhost", "/tokens/", 403},
		{"GET", "localhost", "/other/../token/", 403},
		{"GET", "localhost", "/assets/page.js", 403},
		{"POST", "localhost", "/token/", 405},
		{"GET", "localhost", "/token/assets/../templates/page.html", 400},
		{"GET", "localhost", "/token/secret/eu-1", 404},
	} {
		request := newRequest(c.method, c.path)
		request.Host = c.host
		response := respond(s, request)
		name := c.method + " " + c.host + c.path
		expect.Equal(t, name, c.want, response.Code)
		expect.Equal(t, name+" has the policy", true,
			strings.HasPrefix(response.Header().Get("Content-Security-Policy"), "default-src 'none'"))
		if c.want == http.StatusForbidden && strings.Contains(response.Body.String(), "token") {
			t.Errorf("%s gives the token away: %s", name, response.Body)
		}
	}
}

func TestARequestWithAVersionWaitsUntilItsPageChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := snapshottest.SmallFleet()
		s := serverOf(fleet)
		request := newRequest(http.MethodGet, testBase+"fedns/team-a")
		request.Header.Set(versionHeader, respond(s, request).Header().Get(versionHeader))

		began := time.Now()
		expect.Equal(t, "the status if nothing changes", http.StatusNoContent, respond(s, request).Code)
		expect.Equal(t, "the wait", maxWait, time.Since(began))

		responses := make(chan *httptest.ResponseRecorder, 1)
		go func() { responses <- respond(s, request) }()
		synctest.Wait()
		fleet.Put(fixtures.Namespace("other", "Synced", 3, 3))
		s.feed.publish(fleet, nil)
		synctest.Wait()
		expect.Equal(t, "responses after a change of another page", 0, len(responses))

		fleet.Put(fixtures.Namespace("team-a", "Invalid", 0, 0))
		s.feed.publish(fleet, nil)
		expect.Equal(t, "shows the change", true, strings.Contains((<-responses).Body.String(), "Invalid"))
	})
}

func TestASlowPageIsAnsweredAlthoughSnapshotsKeepComing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := snapshottest.SmallFleet()
		s := serverOf(fleet)
		request := newRequest(http.MethodGet, testBase)
		request.Header.Set(versionHeader, respond(s, request).Header().Get(versionHeader))

		slow := s.feed.current()
		close(slow.replaced)
		slow.reporter = func() *snapshot.Reporter {
			time.Sleep(maxWait + time.Second) // on the fake clock
			return fleet.Reporter()
		}
		for range 20 { // a select chooses at random
			began := time.Now()
			expect.Equal(t, "the status", http.StatusNoContent, respond(s, request).Code)
			expect.Equal(t, "the wait", maxWait+time.Second, time.Since(began))
		}
	})
}

func TestCommandsNameTheHost(t *testing.T) {
	directory := t.TempDir()
	t.Chdir(directory)
	t.Setenv("KUBECONFIG", "ignored")
	expect.Equal(t, "writing", nil, os.WriteFile("config", []byte(`current-context: it's $(prod)`), 0o600))
	env, root := &cli.Env{Program: "kubectl atoll"}, &cobra.Command{}
	env.AddFlags(root)
	expect.Equal(t, "parsing", nil, root.ParseFlags([]string{"--kubeconfig=config", "--atoll-namespace=atoll"}))

	c := newCommandLine(env, root.Flags())
	host := " --kubeconfig=" + filepath.Join(directory, "config") + ` --context='it'\''s $(prod)'`
	expect.Equal(t, "atollctl", "kubectl atoll status"+host+" --atoll-namespace=atoll", c.format(report.Action{Args: "status"}))
	expect.Equal(t, "kubectl", "kubectl get fedns"+host, c.format(report.Action{Args: "get fedns", Kubectl: true}))
	expect.Equal(t, "in a member", "kubectl logs", c.format(report.Action{Args: "logs", Kubectl: true, InMember: true}))
}

func TestCommandsNameTheKubeconfigsOfTheEnvironment(t *testing.T) {
	directory := t.TempDir()
	t.Chdir(directory)
	t.Setenv("KUBECONFIG", "prod:/my configs/members")
	expect.Equal(t, "writing", nil, os.WriteFile("prod", []byte(`current-context: default`), 0o600))
	env, root := &cli.Env{Program: cli.Program}, &cobra.Command{}
	env.AddFlags(root)
	expect.Equal(t, "parsing", nil, root.ParseFlags(nil))

	c := newCommandLine(env, root.Flags())
	expect.Equal(t, "atollctl", "KUBECONFIG='"+directory+"/prod:/my configs/members' atollctl status --context=default",
		c.format(report.Action{Args: "status"}))
	expect.Equal(t, "in a member", "kubectl logs", c.format(report.Action{Args: "logs", Kubectl: true, InMember: true}))
}
