package delivery

import (
	"errors"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/member"
)

// pauses has each way to pause a rig. It returns whether orders must say so, and how to resume.
var pauses = map[string]func(*rig) (inOrder bool, resume func(*bundle.Bundle)){
	"the order": func(r *rig) (bool, func(*bundle.Bundle)) {
		return true, func(b *bundle.Bundle) { r.lane.Put(bundle.Order{Bundle: b}) }
	},
	"the member": func(r *rig) (bool, func(*bundle.Bundle)) {
		r.dispatcher.MemberChanged(member.Handle{Name: "eu", Paused: true})
		r.lane.connect(r.wire)
		return false, func(*bundle.Bundle) { r.lane.setPaused(false) }
	},
	"the fleet": func(r *rig) (bool, func(*bundle.Bundle)) {
		r.options.Paused = true
		r.restart()
		return false, func(b *bundle.Bundle) {
			r.options.Paused = false
			r.restart()
			r.lane.Put(bundle.Order{Bundle: b})
		}
	},
}

func TestPauseHoldsBackWritesAndPruning(t *testing.T) {
	for name, pause := range pauses {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sync(configMap("changed"), configMap("dropped"), configMap("same"))
			inOrder, resume := pause(r)
			b := r.bundle(configMap("added"), object("ConfigMap/changed", ""), configMap("same"))
			r.order(bundle.Order{Bundle: b, Paused: inOrder}, "ConfigMap/added Paused", "ConfigMap/changed Paused", "ConfigMap/dropped Paused")
			r.wantWrites()

			resume(b)
			r.await()
			r.wantDeletes("delete configmaps/dropped")
			r.wantPresent(configMap("added"))
			r.awaitField(configMap("changed"), "<nil>", "data")
		})
	}
}

func TestPauseHoldsBackRemovals(t *testing.T) {
	for name, pause := range pauses {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sync(quota)
			r.host.onConfirm(func() error { return errors.New("the host refuses what is paused") })
			inOrder, resume := pause(r)
			r.order(bundle.Order{Bundle: r.removal(bundle.ScopeNamespaceAndPVCs), Paused: inOrder}, "Namespace/team Paused")
			r.order(bundle.Order{Bundle: r.removal(bundle.ScopeContents), Paused: inOrder}, "ResourceQuota/it Paused")
			r.wantWrites()

			r.host.onConfirm(nil)
			resume(r.removal(bundle.ScopeContents))
			r.await()
			r.wantWrites("delete resourcequotas/it")
		})
	}
}

func TestPausedBundleIsInSyncUntilItDrifts(t *testing.T) {
	r := newRig(t)
	r.sync(quota)
	r.order(bundle.Order{Bundle: r.bundle(quota), Paused: true})
	r.delete(quota)
	r.await("ResourceQuota/it Paused")
	r.wantWrites()
}

func TestPauseHidesNoConflict(t *testing.T) {
	r := newRig(t)
	r.create(r.namespace())
	r.order(bundle.Order{Bundle: r.bundle(), Paused: true}, "Namespace/team Conflict")
	r.wantWrites()
}

func TestPauseThatEndsHalfwayKeepsTheOrder(t *testing.T) {
	r := newRig(t)
	r.sync(configMap("old"))
	r.lane.setPaused(true)
	r.wire.on("get rolebindings/it", func() int {
		r.lane.setPaused(false)
		return 0
	})
	r.lane.Put(bundle.Order{Bundle: r.bundle(denyAll, binding("view"))})
	r.await()
	r.wantWrites("apply networkpolicies/it", "apply rolebindings/it", "delete configmaps/old")
}
