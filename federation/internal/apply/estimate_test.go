package apply

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/bundle/bundletest"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestEstimate(t *testing.T) {
	owner := testOwner
	owner.Namespace = "team"
	bundleOf := func(objects ...manifest.Object) *bundle.Bundle {
		return newBundle(t, owner, append(objects, bundletest.Namespace("team", nil))...)
	}
	removal := func(scope bundle.Scope) *bundle.Bundle {
		return bundle.NewRemoval(bundle.Header{Owner: owner, Removal: scope})
	}
	var (
		quota          = bundletest.Object("ResourceQuota/it", "spec: {hard: {pods: 10}}")
		biggerQuota    = bundletest.Object("ResourceQuota/it", "spec: {hard: {pods: 20}}")
		policy         = bundletest.Object("NetworkPolicy/it", "spec: {podSelector: {}, ingress: []}")
		pvc            = bundletest.Object("PersistentVolumeClaim/data", "")
		serviceAccount = bundletest.Object("ServiceAccount/default", "automountServiceAccountToken: false")
		configMap      = bundletest.ConfigMap("a")
	)
	before := bundleOf(quota, pvc, configMap, serviceAccount)
	withoutOrigin := bundleOf(quota, pvc, serviceAccount)
	withoutOrigin.Unresolved = []manifest.Ref{configMap.Ref}

	for name, c := range map[string]struct {
		before, after *bundle.Bundle
		want          []string
	}{
		"a new member":     {after: bundleOf(quota), want: []string{"create Namespace/team", "create ResourceQuota/it"}},
		"no change":        {before: before, after: before},
		"a missing origin": {before: before, after: withoutOrigin},
		"an edit": {before: before, after: bundleOf(biggerQuota, policy), want: []string{
			"create NetworkPolicy/it", "update ResourceQuota/it", "release ServiceAccount/default", "delete ConfigMap/a",
		}},
		"a removal of contents": {before: before, after: removal(bundle.ScopeContents), want: []string{
			"release ServiceAccount/default", "delete ConfigMap/a", "delete ResourceQuota/it",
		}},
		"a removal of the namespace": {after: removal(bundle.ScopeNamespace), want: []string{"delete Namespace/team"}},
	} {
		var steps []string
		for _, step := range Estimate(c.before, c.after) {
			steps = append(steps, step.Action+" "+step.Object.String())
		}
		expect.Equal(t, name, c.want, steps)
	}
}
