package delivery

import (
	"net/http"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

func (f *fixture) steps(steps []apply.Step) []string {
	return f.normalize(formatSteps(steps))
}

// applyOnce makes one real attempt, and returns its changes.
func (f *fixture) applyOnce(b *bundle.Bundle) (changes []apply.Step) {
	ignore := func(model.SourceRef) {}
	applier := apply.New(f.t.Context(), apply.Options{
		Session:  f.session,
		Policy:   f.policy,
		Handlers: apply.Handlers{Changed: ignore, HealthChanged: ignore, Resync: func() {}},
		Clock:    clocktesting.NewFakeClock(time.Now()), // so that discovery never times out
		Go:       func(run func()) { go run() },
	})
	report := applier.Apply(f.t.Context(), apply.Request{
		Bundle:        b,
		IsPaused:      func() bool { return false },
		ConfirmDelete: func() error { return nil },
	})
	for _, change := range report.Changes {
		changes = append(changes, apply.Step{Object: change.Object, Action: string(change.Action)})
	}
	return changes
}

// Each dry run is compared with what a real attempt then does.
func TestDryRunPredictsTheRealChanges(t *testing.T) {
	bigger := object("ResourceQuota/it", "spec: {hard: {pods: 20}}")
	for name, c := range map[string]struct {
		arrange         func(*fixture) *bundle.Bundle
		steps, problems []string
	}{
		"a new namespace": {
			arrange: func(f *fixture) *bundle.Bundle { return f.bundle(quota, binding("view")) },
			steps:   []string{"create Namespace/team", "create ResourceQuota/it", "create RoleBinding/it"},
		},
		"nothing to do": {
			arrange: func(f *fixture) *bundle.Bundle {
				f.sync(quota)
				return f.bundle(quota)
			},
		},
		"an edit that drops a whole kind": {
			arrange: func(f *fixture) *bundle.Bundle {
				f.sync(quota, denyAll, pvc)
				return f.bundle(bigger, configMap("a"))
			},
			steps: []string{"update ResourceQuota/it", "create ConfigMap/a", "delete NetworkPolicy/it"},
		},
		"another's namespace": {
			arrange: func(f *fixture) *bundle.Bundle {
				f.create(f.namespace())
				return f.bundle(quota)
			},
			problems: []string{"Namespace/team Conflict"},
		},
		"adoption": {
			arrange: func(f *fixture) *bundle.Bundle {
				f.create(f.namespace())
				f.create(quota)
				f.Adopt = true
				return f.bundle(bigger, denyAll)
			},
			steps: []string{"adopt Namespace/team", "create NetworkPolicy/it", "adopt ResourceQuota/it"},
		},
		"another roleRef": {
			arrange: func(f *fixture) *bundle.Bundle {
				f.sync(binding("view"))
				return f.bundle(binding("edit"))
			},
			steps: []string{"delete RoleBinding/it", "create RoleBinding/it"},
		},
		"a successor that the member refuses": {
			arrange: func(f *fixture) *bundle.Bundle {
				f.sync(configMap("old"))
				return f.bundle(object("ConfigMap/new", "data: {'no spaces': allowed}"))
			},
			problems: []string{"ConfigMap/new ApplyFailed"},
		},
		"a removal of contents": {
			arrange: func(f *fixture) *bundle.Bundle {
				f.sync()
				f.awaitPresent(serviceAccount)
				f.sync(quota, serviceAccount, pvc)
				return f.removal(bundle.ScopeContents)
			},
			steps: []string{"release ServiceAccount/default", "delete ResourceQuota/it"},
		},
		"a removal of the namespace": {
			arrange: func(f *fixture) *bundle.Bundle {
				f.sync(quota)
				return f.removal(bundle.ScopeNamespace)
			},
			steps: []string{"delete Namespace/team"},
		},
		"a removal that finds a PersistentVolumeClaim": {
			arrange: func(f *fixture) *bundle.Bundle {
				f.sync(pvc)
				return f.removal(bundle.ScopeNamespace)
			},
			problems: []string{"Namespace/team DeletionHeld"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			desired := c.arrange(f)
			f.stop()
			f.session.TakeRequests()

			dryRun := apply.NewDryRun(t.Context(), f.session, f.policy)
			steps, problems := dryRun.Apply(t.Context(), desired)
			wantStrings(t, "list errors", dryRun.ListErrors)
			wantStrings(t, "steps", f.steps(steps), c.steps...)
			wantStrings(t, "problems", f.problems(model.Result{Problems: problems}), c.problems...)
			wantStrings(t, "writes", f.session.TakeRequests("apply", "post", "put", "delete"))

			wantStrings(t, "real changes", f.steps(f.applyOnce(desired)), c.steps...)
		})
	}
}

func TestDryRunShowsWhatOthersKeep(t *testing.T) {
	f := newFixture(t)
	f.sync(quota)
	f.patch(quota, `{"spec":{"hard":{"secrets":"3"}}}`)
	f.stop()

	desired := f.bundle(object("ResourceQuota/it", "spec: {hard: {cpu: 2000m}}"))
	steps, _ := apply.NewDryRun(t.Context(), f.session, f.policy).Apply(t.Context(), desired)
	wantStrings(t, "steps", f.steps(steps), "update ResourceQuota/it")
	for object, want := range map[string]string{
		string(steps[0].Before): `"hard":{"pods":"10","secrets":"3"}`,
		string(steps[0].After):  `"hard":{"cpu":"2","secrets":"3"}`,
	} {
		if !strings.Contains(object, want) {
			t.Errorf("%s lacks %s", object, want)
		}
	}
}

func TestDryRunSaysWhatItCannotList(t *testing.T) {
	f := newFixture(t)
	f.stop()
	f.session.Fail(http.StatusForbidden, "list limitranges")
	listErrors := apply.NewDryRun(t.Context(), f.session, f.policy).ListErrors
	if len(listErrors) != 1 || !strings.Contains(listErrors[0], "kind LimitRange") {
		t.Errorf("list errors: %q", listErrors)
	}
}
