package simulated

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
	"github.com/atoll-federation/atoll/test/bench/internal/simulator"
	"github.com/atoll-federation/atoll/test/internal/browser"
	"github.com/atoll-federation/atoll/test/internal/webui"
)

const (
	uiNamespaces, uiMembers, uiWorkloads = 600, 40, 10
	// uiSamples is how many navigations and changes a run times.
	uiSamples = 4
	// uiPause separates samples. It is no multiple of atollctl's periods, so that they fall into different phases of them.
	uiPause = 1370 * time.Millisecond

	gridRows = `document.querySelectorAll("#grid tbody tr").length`
)

// uiRun is one process of atollctl ui, and a window for it.
type uiRun struct {
	*fleet
	server *webui.Server
	window *browser.Window
}

func runUI(ctx context.Context, o harness.Options, result *report.Result) error {
	b, err := browser.Start(ctx)
	if err != nil {
		return err
	}
	err = withFleet(ctx, o, result, func(f *fleet) error {
		o.Logf("filling the fleet")
		if err := f.fillForUI(ctx); err != nil {
			return err
		}
		result.Note(fmt.Sprintf("%d namespaces share a profile, and %d workloads run in every member. Headless Chromium "+
			"draws 1440 by 900 pixels without a GPU, on the same cores. Each time ends when it has drawn the result.",
			len(f.namespaces), uiWorkloads))
		for run := range o.Runs {
			o.Logf("run %d of %d", run+1, o.Runs)
			if err := f.Observe(ctx, settling); err != nil {
				return err
			}
			if err := f.measureUI(ctx, b, run == o.Runs-1); err != nil {
				return err
			}
		}
		return nil
	})
	return errors.Join(err, b.Close())
}

func (f *fleet) fillForUI(ctx context.Context) error {
	if _, err := f.join(ctx, 0, harness.Names("member", f.options.Size(uiMembers))...); err != nil {
		return err
	}
	api := f.Atoll.FederationV1alpha1()
	profile := &v1alpha1.NamespaceProfile{
		ObjectMeta: metav1.ObjectMeta{Name: "baseline"},
		Spec:       v1alpha1.NamespaceProfileSpec{Labels: map[string]string{"pod-security.kubernetes.io/enforce": "baseline"}},
	}
	if _, err := api.NamespaceProfiles().Create(ctx, profile, metav1.CreateOptions{}); err != nil {
		return err
	}
	f.namespaces = harness.Names("team", f.options.Size(uiNamespaces))
	synced := f.ExpectSynced(f.namespaces, len(f.members))
	err := harness.Each(ctx, harness.Concurrency, f.namespaces, func(ctx context.Context, name string) error {
		_, err := api.FederatedNamespaces().Create(ctx, &v1alpha1.FederatedNamespace{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       v1alpha1.FederatedNamespaceSpec{Profiles: []string{profile.Name}, Labels: map[string]string{"team": name}},
		}, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return err
	}
	if _, err := synced.Wait(ctx); err != nil {
		return err
	}

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespaces[0]}}
	if _, err := f.Host.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	for _, name := range harness.Names("app", uiWorkloads) {
		if _, err := api.FederatedWorkloads(namespace.Name).Create(ctx, newWorkload(name), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	_, err = f.await(ctx, "instances", f.members, uiWorkloads*len(f.members), func(c simulator.Counters) int { return c.Deployments })
	return err
}

func (f *fleet) startUI(ctx context.Context) (*webui.Server, error) {
	return webui.Start(ctx, f.Dir, filepath.Join(filepath.Dir(f.options.Binary), "atollctl"), f.Kubeconfig)
}

// measureUI makes one run. The last one ends with the death of a member, which can't be undone.
func (f *fleet) measureUI(ctx context.Context, b *browser.Browser, isLast bool) error {
	began := time.Now()
	server, err := f.startUI(ctx)
	if err != nil {
		return err
	}
	defer server.Kill()
	window, err := b.NewWindow(server.URL)
	if err != nil {
		return err
	}
	defer window.Close()
	u := uiRun{f, server, window}
	if err := u.openAndSearch(); err != nil {
		return err
	}
	u.record("from the start of atollctl ui until the overview is usable", report.NoTarget, began)

	steps := []func(context.Context) error{u.measureNavigation, u.measureChanges, u.measureUsage}
	if isLast {
		steps = append(steps, u.measureDeath)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return window.Record().Err()
}

func (u uiRun) figure(name, unit string, target report.Target) *report.Figure {
	return u.result.Figure(fmt.Sprintf("%d × %d: %s", len(u.namespaces), len(u.members), name), unit, target)
}

func (u uiRun) record(name string, target report.Target, began time.Time) {
	u.figure(name, "s", target).Add(time.Since(began).Seconds())
}

// open loads a page, and waits until it is drawn with an element.
func (u uiRun) open(path, selector string) error {
	if err := u.window.Open(path); err != nil {
		return err
	}
	return u.window.AwaitPaint(fmt.Sprintf("document.querySelector(%q)", selector))
}

// openAndSearch shows that the overview is usable. It types the number of the last namespace, which is not on the first
// page at full scale.
func (u uiRun) openAndSearch() error {
	if err := u.open("", "#grid tbody tr"); err != nil {
		return err
	}
	last := u.namespaces[len(u.namespaces)-1]
	if err := u.window.Press("/" + strings.TrimPrefix(last, "team-")); err != nil {
		return err
	}
	return u.window.AwaitPaint(fmt.Sprintf(`location.search.endsWith(%q) && %s <= %d && document.getElementById("fedns/%s")`,
		strings.TrimPrefix(last, "team-"), gridRows, 1+uiWorkloads, last))
}

func (u uiRun) measureNavigation(ctx context.Context) error {
	for range uiSamples {
		for _, page := range []struct {
			name   string
			target report.Target
			load   func() error
		}{
			{"the overview is drawn", report.NoTarget, func() error { return u.open("", "#grid tbody tr") }},
			{"the overview is drawn, and has answered a search", report.AlwaysAtMost(1), u.openAndSearch},
			{"a member's page is drawn", report.NoTarget, func() error { return u.open("member/"+u.members[0], "#groups") }},
			{"a workload's page is drawn", report.NoTarget, func() error { return u.open("fedwl/"+u.namespaces[0]+"/app-0000", "#groups") }},
		} {
			if err := u.Observe(ctx, uiPause); err != nil {
				return err
			}
			began := time.Now()
			if err := page.load(); err != nil {
				return err
			}
			u.record(page.name, page.target, began)
		}
	}
	return nil
}

// measureChanges pauses and resumes a namespace by turns, and leaves the overview open.
func (u uiRun) measureChanges(ctx context.Context) error {
	if err := u.open("", "#grid tbody tr"); err != nil {
		return err
	}
	name := u.namespaces[len(u.namespaces)-1]
	for i := range uiSamples {
		if err := u.Observe(ctx, uiPause); err != nil {
			return err
		}
		paused, began := i%2 == 0, time.Now()
		patch := fmt.Appendf(nil, `{"spec":{"paused":%t}}`, paused)
		_, err := u.Atoll.FederationV1alpha1().FederatedNamespaces().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil {
			return err
		}
		if err := u.window.AwaitPaint(fmt.Sprintf("%s === %t", mentions("fedns/"+name, "Paused"), paused)); err != nil {
			return err
		}
		u.record("the open overview shows an edit", report.AlwaysAtMost(1), began)
	}
	return nil
}

// mentions returns a JavaScript expression for whether an element has a word.
func mentions(id, word string) string {
	return fmt.Sprintf("(document.getElementById(%q)?.textContent ?? '').includes(%q)", id, word)
}

func (u uiRun) measureUsage(ctx context.Context) error {
	length := span(u.options, 20*time.Second, 5*time.Second)
	before, beforeErr := harness.UsageOf(u.server.PID())
	waitErr := u.Observe(ctx, length)
	after, afterErr := harness.UsageOf(u.server.PID())
	if err := errors.Join(beforeErr, waitErr, afterErr); err != nil {
		return err
	}
	u.figure("atollctl's CPU while the overview is open and idle", "cores", report.NoTarget).
		Add((after.CPU - before.CPU).Seconds() / length.Seconds())
	u.figure("atollctl's peak memory", "MiB", report.NoTarget).Add(after.PeakMiB)
	return nil
}

// measureDeath times a change that affects every row, while the controller-manager writes the status of every source.
func (u uiRun) measureDeath(ctx context.Context) error {
	victim := u.members[:1]
	down := u.Clusters.Expect("not Ready", victim, func(c *v1alpha1.Cluster) bool { return !harness.IsReady(c) })
	if err := u.sim.Kill(victim...); err != nil {
		return err
	}
	reported, err := down.Wait(ctx)
	if err != nil {
		return err
	}
	if err := u.window.AwaitPaint(mentions("member/"+victim[0], "NotReady")); err != nil {
		return err
	}
	u.record("the open overview shows that the host has marked a member down", report.AlwaysAtMost(1), reported)
	return nil
}

// newWorkload returns a workload with one Deployment, for every member that has its namespace.
func newWorkload(name string) *v1alpha1.FederatedWorkload {
	return &v1alpha1.FederatedWorkload{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.FederatedWorkloadSpec{Manifests: []runtime.RawExtension{{Raw: fmt.Appendf(nil, deployment, name)}}},
	}
}
