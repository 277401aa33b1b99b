package plan

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/test/expect"
)

// estate has the members eu and us, and the sources a and b, which select env=prod.
func estate() *inspect.State {
	s := &inspect.State{
		Namespace: config.DefaultNamespace, ID: "host", Now: time.Unix(1e9, 0),
		Clusters: map[string]*v1alpha1.Cluster{}, Namespaces: map[string]*v1alpha1.FederatedNamespace{},
	}
	s.Controller.Config = config.Default()
	prod := map[string]string{"env": "prod"}
	for _, name := range []string{"eu", "us"} {
		s.Clusters[name] = &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: prod}, Status: v1alpha1.ClusterStatus{ClusterID: name}}
	}
	for _, name := range []string{"a", "b"} {
		s.Namespaces[name] = &v1alpha1.FederatedNamespace{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: 1},
			Spec:       v1alpha1.FederatedNamespaceSpec{Placement: &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: prod}}},
		}
	}
	return s
}

type edit func(*inspect.State)

func source(name string, change func(*v1alpha1.FederatedNamespace)) edit {
	return func(s *inspect.State) {
		s.Namespaces[name] = s.Namespaces[name].DeepCopy()
		s.Namespaces[name].Generation++
		change(s.Namespaces[name])
	}
}

func member(name string, change func(*v1alpha1.Cluster)) edit {
	return func(s *inspect.State) {
		s.Clusters[name] = s.Clusters[name].DeepCopy()
		change(s.Clusters[name])
	}
}

func labelled(name, env string) edit {
	return member(name, func(c *v1alpha1.Cluster) { c.Labels = map[string]string{"env": env} })
}

func deleting(name string) edit {
	return source(name, func(s *v1alpha1.FederatedNamespace) { s.Spec.DeselectPolicy = v1alpha1.DeletionPolicyDelete })
}

func paused(name string, is bool) edit {
	return source(name, func(s *v1alpha1.FederatedNamespace) { s.Spec.Paused = is })
}

func TestCompare(t *testing.T) {
	relabel := source("a", func(s *v1alpha1.FederatedNamespace) { s.Spec.Labels = map[string]string{"x": "y"} })
	spoil := source("a", func(s *v1alpha1.FederatedNamespace) { s.Spec.Labels = map[string]string{"atoll.dev/x": "y"} })
	held := []edit{deleting("a"), labelled("us", "test"), source("a", func(s *v1alpha1.FederatedNamespace) {
		removal := &v1alpha1.Removal{Cause: v1alpha1.RemovalCauseDeselected, Policy: v1alpha1.DeletionPolicyDelete, State: v1alpha1.RemovalHeld}
		s.Status.Ledger = v1alpha1.Ledger{Hold: "hold-1", Members: []v1alpha1.LedgerEntry{{Name: "us", UID: "us", ClusterID: "us", Removal: removal}}}
	})}
	pulled := func(standby bool) edit {
		return member("us", func(c *v1alpha1.Cluster) { c.Spec.Mode, c.Status.Standby = v1alpha1.ClusterModePull, standby })
	}
	copyTooMuch := func(s *inspect.State) {
		origin := metav1.ObjectMeta{Namespace: "a", Name: "big", Labels: map[string]string{v1alpha1.LabelCopy: "true"}}
		s.Secrets = map[string]*corev1.Secret{"a/big": {ObjectMeta: origin, Data: map[string][]byte{"blob": make([]byte, 900<<10)}}}
		source("a", func(s *v1alpha1.FederatedNamespace) { s.Spec.Copies = []v1alpha1.Copy{{Kind: "Secret", Name: "big"}} })(s)
	}
	approve := func(hold string) edit {
		return source("a", func(s *v1alpha1.FederatedNamespace) {
			s.Annotations = map[string]string{v1alpha1.AnnotationApproveDeletion: hold}
		})
	}
	for name, c := range map[string]struct {
		now, next []edit
		want      []string
	}{
		"no change": {},
		"an edit":   {nil, []edit{relabel}, []string{"eu: deliver a []", "us: deliver a []"}},
		"an edit for members that wait": {
			[]edit{member("eu", func(c *v1alpha1.Cluster) { c.Spec.Paused = true }), member("us", func(c *v1alpha1.Cluster) { c.Spec.Accepted = new(false) })},
			[]edit{relabel}, []string{"eu: deliver a [pause]", "us: deliver a [acceptance]"},
		},
		"a pause":            {nil, []edit{paused("a", true)}, nil},
		"the end of a pause": {[]edit{paused("a", true)}, []edit{paused("a", false)}, []string{"eu: deliver a []", "us: deliver a []"}},
		"a label deselects":  {[]edit{deleting("a")}, []edit{labelled("us", "test")}, []string{"us: retain b", "us: remove a [delay]"}},
		"one edit ends Retain and deselects": {
			nil, []edit{deleting("a"), labelled("us", "test")}, []string{"us: retain b", "us: remove a [delay]", "a warning"},
		},
		"what was left behind stays": {[]edit{labelled("us", "test")}, []edit{deleting("a")}, []string{"a warning"}},
		"as many as may wait": {
			[]edit{deleting("a"), deleting("b"), func(s *inspect.State) { s.Controller.MaxPendingDeletions = 2 }, ledgered},
			[]edit{labelled("us", "test")}, []string{"us: remove a [delay]", "us: remove b [delay]"},
		},
		"a crowd": {
			[]edit{deleting("a"), deleting("b"), func(s *inspect.State) { s.Controller.MaxPendingDeletions = 1 }, ledgered},
			[]edit{labelled("us", "test")}, []string{"us: remove a [approval]", "us: remove b [approval]"},
		},
		"an empty match removes nothing": {
			[]edit{deleting("a")}, []edit{labelled("us", "test"), labelled("eu", "test")},
			[]string{"eu: retain a", "us: retain a", "eu: retain b", "us: retain b", "FederatedNamespace/a NoClusters", "FederatedNamespace/b NoClusters"},
		},
		"an approval":                 {held, []edit{approve("hold-1")}, []string{"us: remove a []"}},
		"an approval of another hold": {held, []edit{approve("hold-0")}, nil},
		"selecting again":             {held, []edit{labelled("us", "prod")}, []string{"us: cancel a", "us: deliver a []", "us: deliver b []"}},
		"an invalid edit":             {nil, []edit{spoil}, []string{"FederatedNamespace/a Invalid"}},
		"a source that stays invalid": {[]edit{spoil}, nil, []string{"a warning"}},
		"an edit on a standby":        {[]edit{pulled(true)}, []edit{relabel}, []string{"eu: deliver a []", "us: deliver a [election]"}},
		"a standby removes nothing":   {[]edit{deleting("a"), ledgered, pulled(true)}, []edit{labelled("us", "test")}, []string{"us: retain a", "us: retain b"}},
		"a Pull member is deselected": {[]edit{deleting("a"), ledgered, pulled(false)}, []edit{labelled("us", "test")}, []string{"us: retain b", "us: remove a [delay]"}},
		"too much for a Work":         {[]edit{pulled(false)}, []edit{copyTooMuch}, []string{"eu: deliver a []", "FederatedNamespace/a ApplyFailed"}},
		"a rebuilt member": {
			[]edit{deleting("a")}, []edit{member("us", func(c *v1alpha1.Cluster) { c.Status.ClusterID = "new" })}, []string{"us: deliver a []", "us: deliver b []"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			now := estate()
			for _, e := range c.now {
				e(now)
			}
			next, p := now.Clone(), newPlan()
			for _, e := range c.next {
				e(next)
			}
			jobs := p.compare(now, next, nil)

			var got []string
			for _, c := range p.Changes {
				got = append(got, fmt.Sprintf("%s: %s %s", c.Member, c.Action, c.Namespace))
			}
			for _, member := range slices.Sorted(maps.Keys(jobs)) {
				for _, j := range jobs[member] {
					verb := "deliver"
					if j.after.Removal != "" {
						verb = "remove"
					}
					got = append(got, fmt.Sprintf("%s: %s %s %v", member, verb, j.after.Namespace, j.waitsFor))
				}
			}
			for _, problem := range p.Problems {
				got = append(got, problem.Source+" "+problem.Reason)
			}
			got = append(got, slices.Repeat([]string{"a warning"}, len(p.Warnings))...)
			expect.Equal(t, "plan", c.want, got)
		})
	}
}

// ledgered gives the sources the ledgers that a controller would have written for them.
func ledgered(s *inspect.State) {
	for _, source := range s.Namespaces {
		source.Status.Ledger.Members = []v1alpha1.LedgerEntry{{Name: "eu", UID: "eu", ClusterID: "eu"}, {Name: "us", UID: "us", ClusterID: "us"}}
	}
}
