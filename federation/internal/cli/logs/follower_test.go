package logs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/test/expect"
)

// following returns the options of --follow, and what is printed with them.
func following() (*options, *strings.Builder) {
	var out strings.Builder
	return &options{follow: true, maxStreams: 1, workload: ref.Ref{Namespace: "shop"}, out: &printer{out: &out}}, &out
}

// serveLog returns a connection to a server that responds to each request with the result of log.
func serveLog(t *testing.T, log func(query url.Values) string) *fanout.Connection {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, log(r.URL.Query()))
	}))
	t.Cleanup(server.Close)
	return &fanout.Connection{Kube: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
}

func TestTailLeavesOutOnlyOldLines(t *testing.T) {
	for name, test := range map[string]struct {
		tail int64
		// before and after are the log at the first and at the second read.
		before, after []string
		want          string
	}{
		"an empty log": {tail: 1, after: []string{"1 a", "2 b"}, want: "a\nb\n"},
		"lines that share a timestamp": {
			tail: 1, before: []string{"1 a", "1 b", "1 c"}, after: []string{"2 d"}, want: "c\nd\n",
		},
		"no old line": {tail: 0, before: []string{"1 a", "1 b", "1 c"}, after: []string{"2 d"}, want: "d\n"},
	} {
		o, out := following()
		s := &stream{options: o, pod: "web", initialLines: test.tail}
		for _, lines := range [][]string{test.before, append(test.before, test.after...)} {
			connection := serveLog(t, func(query url.Values) string {
				if query.Has("tailLines") {
					return stamped(lines[max(len(lines)-1, 0):]...) // each case asks for one line
				}
				return stamped(lines...)
			})
			expect.Equal(t, "error", nil, s.read(t.Context(), connection, false))
		}
		expect.Equal(t, name, test.want, out.String())
	}
}

// readDueLogs reads each log that has unread lines, without its delay.
func readDueLogs(t *testing.T, f *follower, connection *fanout.Connection) {
	for _, log := range f.logs {
		log.retryAt = time.Time{}
	}
	var group errgroup.Group
	f.startReads(t.Context(), &group, connection)
	expect.Equal(t, "error", nil, group.Wait())
}

func podInRun(uid types.UID, run int32) pod {
	return pod{uid: uid, containers: []container{{pod: "web", name: "app", run: run, started: true, running: true}}}
}

func serveTwoRuns(t *testing.T) *fanout.Connection {
	return serveLog(t, func(query url.Values) string {
		if query.Has("previous") {
			return stamped("1 panic")
		}
		return stamped("2 started")
	})
}

func TestPreviousRunIsReadAfterAFailure(t *testing.T) {
	o, out := following()
	f := o.newFollower(-1)
	f.replacePods([]pod{podInRun("a", 0)}, nil)
	f.updatePod(podInRun("a", 1), nil)
	readDueLogs(t, f, serveLog(t, func(url.Values) string { return "unable to retrieve container logs" }))
	readDueLogs(t, f, serveTwoRuns(t))
	expect.Equal(t, "output", "[/web/app] panic\n[/web/app] started\n", out.String())
}

func TestNewPodThatHasAlreadyRestarted(t *testing.T) {
	o, out := following()
	f := o.newFollower(-1)
	f.replacePods([]pod{podInRun("old", 1)}, nil)
	readDueLogs(t, f, serveTwoRuns(t))
	expect.Equal(t, "a pod from before the start", "[/web/app] started\n", out.String())

	out.Reset()
	f.replacePods([]pod{podInRun("new", 1)}, nil)
	readDueLogs(t, f, serveTwoRuns(t))
	expect.Equal(t, "a pod from an outage", "[/web/app] panic\n[/web/app] started\n", out.String())
}
