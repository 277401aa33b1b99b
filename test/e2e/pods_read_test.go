//go:build pods

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func TestPodsReadAcrossMembers(t *testing.T) {
	e := framework.NewEnv(t)
	installAsPods(e, installByAtollctl)
	joinPushForPods(e, eu, us, ap)
	w := e.CreateWebWorkload("placement: {clusterNames: [eu, us]}", appManifests(1)...)
	w.AwaitState("eu=Healthy us=Healthy")
	pods := map[*testbed.Cluster]string{eu: w.Pods(eu)[0].Name, us: w.Pods(us)[0].Name}
	prefix := func(c *testbed.Cluster) string { return "[" + c.Name + "/" + pods[c] + "/app] " }
	log := func(c *testbed.Cluster, text string) {
		e.Eventually("the pod in "+c.Name+" to log", func() error { return postToPod(w, c, pods[c], "log/"+text) })
	}

	logs := e.StartAtollctl("logs", w.Ref(), "-f")
	logs.Await(prefix(eu), prefix(us))
	log(us, "before-the-pause")
	logs.Await("before-the-pause")
	e.Atollctl("logs", w.Ref(), "--member", "us", "--tail=1").Want(0, "before-the-pause").WantNot("Serving")

	e.Hang(us)
	startedDuringPause := e.StartAtollctl("logs", w.Ref(), "-f", "--tail=1")
	table := e.Atollctl("get", "pods", "-n", w.Namespace).Want(3, "member us: ", "no response within 5s")
	e.WantEqual("rows", []string{"MEMBER NAME READY STATUS", "eu " + pods[eu] + " 1/1 Running"}, firstColumns(table, 4))
	log(eu, "during-the-pause")
	logs.Await("during-the-pause", "member us: ")
	startedDuringPause.Await("during-the-pause", "member us: ")

	// The container restarts, and the workload gets a third member, while us is still paused.
	_ = postToPod(w, eu, pods[eu], "exit") // it ends before it responds
	w.Patch("{spec: {placement: {clusterNames: [eu, us, ap]}}}")
	logs.Await("Exiting on request", "[ap/web-")
	log(eu, "after-the-restart")
	logs.Await("after-the-restart")
	e.Eventually("the previous run", func() error {
		result := e.Atollctl("logs", w.Ref(), "--member", "eu", "--previous")
		isPrevious := strings.Contains(result.Stdout, "Exiting") && !strings.Contains(result.Stdout, "after-the-restart")
		return framework.ErrorUnless(isPrevious, "%+v", result)
	})

	e.NoError(us.Resume())
	log(us, "after-the-pause")
	logs.Await("member us: it responds", "after-the-pause")
	startedDuringPause.Await("after-the-pause")
	wantNoRepeatedLine(e, startedDuringPause.Interrupt().Want(0))

	lines := slices.Collect(strings.Lines(logs.Interrupt().Want(0).Stdout))
	for c, want := range map[*testbed.Cluster][]string{
		eu: {"8080", "during-the-pause", "request", "8080", "after-the-restart"},
		us: {"8080", "before-the-pause", "after-the-pause"},
	} {
		var lastWords []string
		for _, line := range lines {
			if words := strings.Fields(line); strings.HasPrefix(line, prefix(c)) {
				lastWords = append(lastWords, words[len(words)-1])
			}
		}
		e.WantEqual("the last words of the lines from "+c.Name, want, lastWords)
	}
	e.Atollctl("get", "pods", "-n", w.Namespace).Want(0, pods[eu], pods[us])

	onlyNew := e.StartAtollctl("logs", w.Ref(), "-f", "--tail=0")
	stop := repeat(e, func() { _ = postToPod(w, us, pods[us], "log/new-line") }) // Await fails if none arrives
	onlyNew.Await("new-line")
	stop()
	onlyNew.Interrupt().Want(0).WantNot("after-the-", "Serving")
}
