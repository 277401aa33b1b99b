package delivery

import (
	"errors"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// pauses has each way to pause a fixture. Each returns whether orders must be paused, and a function that resumes.
var pauses = map[string]func(*fixture) (inOrder bool, resume func(*bundle.Bundle)){
	"the order": func(f *fixture) (bool, func(*bundle.Bundle)) {
		return true, func(b *bundle.Bundle) { f.lane.Put(bundle.Order{Bundle: b}) }
	},
	"the member": func(f *fixture) (bool, func(*bundle.Bundle)) {
		f.dispatcher.MemberChanged(member.Handle{Member: model.Member{Name: "eu", Paused: true}})
		f.lane.setSession(f.session)
		return false, func(*bundle.Bundle) { f.lane.setPaused(false) }
	},
	"the fleet": func(f *fixture) (bool, func(*bundle.Bundle)) {
		f.cfg.Paused = true
		f.restart()
		return false, func(b *bundle.Bundle) {
			f.cfg.Paused = false
			f.restart()
			f.lane.Put(bundle.Order{Bundle: b})
		}
	},
}

func TestPauseHoldsBackWritesAndPruning(t *testing.T) {
	for name, pause := range pauses {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sync(configMap("changed"), configMap("dropped"), configMap("same"))
			inOrder, resume := pause(f)
			b := f.bundle(configMap("added"), object("ConfigMap/changed", ""), configMap("same"))
			f.order(bundle.Order{Bundle: b, Paused: inOrder}, "ConfigMap/added Paused", "ConfigMap/changed Paused",
				"ConfigMap/dropped Paused")
			f.wantWrites()

			resume(b)
			f.await()
			f.wantDeletes("delete configmaps/dropped")
			f.wantPresent(configMap("added"))
			f.awaitField(configMap("changed"), "<nil>", "data")
		})
	}
}

func TestPauseHoldsBackRemovals(t *testing.T) {
	for name, pause := range pauses {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sync(quota)
			f.host.onConfirm(func() error { return errors.New("the host refuses what is paused") })
			inOrder, resume := pause(f)
			f.order(bundle.Order{Bundle: f.removal(bundle.ScopeNamespaceAndPVCs), Paused: inOrder}, "Namespace/team Paused")
			f.order(bundle.Order{Bundle: f.removal(bundle.ScopeContents), Paused: inOrder}, "ResourceQuota/it Paused")
			f.wantWrites()

			f.host.onConfirm(nil)
			resume(f.removal(bundle.ScopeContents))
			f.await()
			f.wantWrites("delete resourcequotas/it")
		})
	}
}

func TestPausedBundleIsInSyncUntilItDrifts(t *testing.T) {
	f := newFixture(t)
	f.sync(quota)
	f.order(bundle.Order{Bundle: f.bundle(quota), Paused: true})
	f.delete(quota)
	f.await("ResourceQuota/it Paused")
	f.wantWrites()
}

func TestPauseHidesNoConflict(t *testing.T) {
	f := newFixture(t)
	f.create(f.namespace())
	f.order(bundle.Order{Bundle: f.bundle(), Paused: true}, "Namespace/team Conflict")
	f.wantWrites()
}

func TestPauseThatEndsHalfwayKeepsTheOrder(t *testing.T) {
	f := newFixture(t)
	f.sync(configMap("old"))
	f.lane.setPaused(true)
	f.session.On("get rolebindings/it", func() int {
		f.lane.setPaused(false)
		return 0
	})
	f.lane.Put(bundle.Order{Bundle: f.bundle(denyAll, binding("view"))})
	f.await()
	f.wantWrites("apply networkpolicies/it", "apply rolebindings/it", "delete configmaps/old")
}

func TestPausedProblemsNameThePendingAction(t *testing.T) {
	f := newFixture(t)
	f.sync(configMap("changed"), configMap("dropped"))
	f.create(configMap("theirs"))
	f.Adopt = true
	b := f.bundle(configMap("added"), object("ConfigMap/changed", ""), configMap("theirs"))
	result := f.order(bundle.Order{Bundle: b, Paused: true},
		"ConfigMap/added Paused", "ConfigMap/changed Paused", "ConfigMap/theirs Paused", "ConfigMap/dropped Paused")
	var actions []string
	for _, p := range result.Problems {
		actions = append(actions, p.PendingAction)
	}
	wantStrings(t, "pending actions", actions, "create", "update", "adopt", "")
}
