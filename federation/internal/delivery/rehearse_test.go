package delivery

import (
	"net/http"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

func (r *rig) steps(steps []Step) (described []string) {
	for _, s := range steps {
		described = append(described, s.Action+" "+s.Object.String())
	}
	return r.short(described)
}

// TestRehearsalForetellsALane holds each rehearsal against what the applier then does in earnest.
func TestRehearsalForetellsALane(t *testing.T) {
	bigger := object("ResourceQuota/it", "spec: {hard: {pods: 20}}")
	for name, c := range map[string]struct {
		arrange         func(*rig) *bundle.Bundle
		steps, problems []string
	}{
		"a new namespace": {
			arrange: func(r *rig) *bundle.Bundle { return r.bundle(quota, binding("view")) },
			steps:   []string{"create Namespace/team", "create ResourceQuota/it", "create RoleBinding/it"},
		},
		"nothing to do": {
			arrange: func(r *rig) *bundle.Bundle { r.sync(quota); return r.bundle(quota) },
		},
		"an edit that drops a whole kind": {
			arrange: func(r *rig) *bundle.Bundle { r.sync(quota, denyAll, claim); return r.bundle(bigger, configMap("a")) },
			steps:   []string{"update ResourceQuota/it", "create ConfigMap/a", "delete NetworkPolicy/it"},
		},
		"another's namespace": {
			arrange:  func(r *rig) *bundle.Bundle { r.create(r.namespace()); return r.bundle(quota) },
			problems: []string{"Namespace/team Conflict"},
		},
		"adoption": {
			arrange: func(r *rig) *bundle.Bundle {
				r.create(r.namespace())
				r.create(quota)
				r.Adopt = true
				return r.bundle(bigger, denyAll)
			},
			steps: []string{"adopt Namespace/team", "create NetworkPolicy/it", "adopt ResourceQuota/it"},
		},
		"another roleRef": {
			arrange: func(r *rig) *bundle.Bundle { r.sync(binding("view")); return r.bundle(binding("edit")) },
			steps:   []string{"delete RoleBinding/it", "create RoleBinding/it"},
		},
		"a successor that the member refuses": {
			arrange: func(r *rig) *bundle.Bundle {
				r.sync(configMap("old"))
				return r.bundle(object("ConfigMap/new", "data: {'no spaces': allowed}"))
			},
			problems: []string{"ConfigMap/new ApplyFailed", "ConfigMap/old ApplyFailed"},
		},
		"a removal of contents": {
			arrange: func(r *rig) *bundle.Bundle {
				r.sync()
				r.awaitPresent(account)
				r.sync(quota, account, claim)
				return r.removal(bundle.ScopeContents)
			},
			steps: []string{"release ServiceAccount/default", "delete ResourceQuota/it"},
		},
		"a removal of the namespace": {
			arrange: func(r *rig) *bundle.Bundle { r.sync(quota); return r.removal(bundle.ScopeNamespace) },
			steps:   []string{"delete Namespace/team"},
		},
		"a removal that meets a claim": {
			arrange:  func(r *rig) *bundle.Bundle { r.sync(claim); return r.removal(bundle.ScopeNamespace) },
			problems: []string{"Namespace/team DeletionHeld"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			desired := c.arrange(r)
			r.stop()
			r.wire.take()

			rehearsal := NewRehearsal(t.Context(), r.wire, r.options)
			steps, problems := rehearsal.Try(t.Context(), desired)
			wantStrings(t, "unseen kinds", rehearsal.Unseen)
			wantStrings(t, "steps", r.steps(steps), c.steps...)
			wantStrings(t, "problems", r.problems(model.Result{Problems: problems}), c.problems...)
			wantStrings(t, "writes", r.wire.take("apply", "post", "put", "delete"))

			earnest := attempt{bundle: desired, paused: func() bool { return false }, confirm: func() error { return nil }, writer: forReal{}}
			var done []Step
			for _, made := range earnest.try(t.Context(), NewRehearsal(t.Context(), r.wire, r.options).watches).changes {
				done = append(done, Step{Object: made.object, Action: string(made.action)})
			}
			wantStrings(t, "changes in earnest", r.steps(done), c.steps...)
		})
	}
}

func TestRehearsalShowsWhatOthersKeep(t *testing.T) {
	r := newRig(t)
	r.sync(quota)
	r.patch(quota, `{"spec":{"hard":{"secrets":"3"}}}`)
	r.stop()

	steps, _ := NewRehearsal(t.Context(), r.wire, r.options).Try(t.Context(), r.bundle(object("ResourceQuota/it", "spec: {hard: {cpu: 2000m}}")))
	wantStrings(t, "steps", r.steps(steps), "update ResourceQuota/it")
	for object, want := range map[string]string{string(steps[0].Before): `"hard":{"pods":"10","secrets":"3"}`, string(steps[0].After): `"hard":{"cpu":"2","secrets":"3"}`} {
		if !strings.Contains(object, want) {
			t.Errorf("%s lacks %s", object, want)
		}
	}
}

func TestRehearsalSaysWhatItCannotList(t *testing.T) {
	r := newRig(t)
	r.stop()
	r.wire.fail(http.StatusForbidden, "list limitranges")
	unseen := NewRehearsal(t.Context(), r.wire, r.options).Unseen
	if len(unseen) != 1 || !strings.Contains(unseen[0], "kind LimitRange") {
		t.Errorf("unseen: %q", unseen)
	}
}

func TestEstimate(t *testing.T) {
	r := &rig{t: t, Header: bundle.Header{Owner: bundle.Owner{Federation: "f", Source: "FederatedNamespace/team", SourceUID: "1", Namespace: "team"}}}
	before := r.bundle(quota, claim, configMap("a"), account)
	withoutOrigin := r.bundle(quota, claim, account)
	withoutOrigin.Unresolved = []manifest.Ref{configMap("a").Ref}

	for name, c := range map[string]struct {
		before, after *bundle.Bundle
		want          []string
	}{
		"a new member":     {nil, r.bundle(quota), []string{"create Namespace/team", "create ResourceQuota/it"}},
		"no change":        {before, before, nil},
		"a missing origin": {before, withoutOrigin, nil},
		"an edit": {before, r.bundle(object("ResourceQuota/it", "spec: {hard: {pods: 20}}"), denyAll), []string{
			"create NetworkPolicy/it", "update ResourceQuota/it", "release ServiceAccount/default", "delete ConfigMap/a",
		}},
		"a removal of contents":      {before, r.removal(bundle.ScopeContents), []string{"release ServiceAccount/default", "delete ConfigMap/a", "delete ResourceQuota/it"}},
		"a removal of the namespace": {nil, r.removal(bundle.ScopeNamespace), []string{"delete Namespace/team"}},
	} {
		wantStrings(t, name, r.steps(Estimate(c.before, c.after)), c.want...)
	}
}
