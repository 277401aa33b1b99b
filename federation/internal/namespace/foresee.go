package namespace

import (
	"cmp"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// Snapshot is a state of the host, real or supposed.
type Snapshot struct {
	Options
	Federation string
	// HostID is the host's cluster ID, and OwnNamespace is the controller's.
	HostID, OwnNamespace string
	Now                  time.Time

	// Members are Paused if the whole fleet is.
	Members  []cluster.Member
	Sources  map[string]*v1alpha1.FederatedNamespace
	Profiles map[string]*v1alpha1.NamespaceProfile
	Origins  origins.Lookup
	// WithWorkloads has the namespaces of the host that hold a FederatedWorkload.
	WithWorkloads sets.Set[string]
}

// Outlook is what the controller makes of one source.
type Outlook struct {
	// Intents are by member. The source wants nothing of any other.
	Intents map[string]Intent
	// Reason and Message say why the source can't be had as it is written, in whole or in part, or goes
	// nowhere. Reason is Invalid, MissingReference, NoClusters or empty.
	Reason, Message string
	// Frozen is set if the members keep the last good wish, or with none whatever they hold.
	Frozen bool
	// Remarks are about what is allowed, but is more likely a slip.
	Remarks []string

	uid    types.UID
	record record
}

// Intent is what a source wants of one member.
type Intent struct {
	// Bundle is what the member's lane gets: at once, or once the Removal is released.
	Bundle  *delivery.Bundle
	Removal *v1alpha1.Removal
	// Paused is set if the source, the member or the fleet is.
	Paused bool
	// Cluster is the ID of the member, if that is known.
	Cluster string
}

// Foresee returns, by name, what the controller would make of each source. With earlier, it is a controller
// that has worked on that state first; earlier is of no further use as an argument then. It is pure.
func Foresee(s Snapshot, earlier map[string]Outlook) map[string]Outlook {
	checked := map[string]profile{}
	for name, object := range s.Profiles {
		checked[name] = profileOf(object, s.Kinds)
	}
	f := forecaster{Snapshot: s, view: view{
		options: s.Options, federation: s.Federation, hostID: s.HostID, ownNamespace: s.OwnNamespace, originsOf: s.Origins, holdsWorkloads: s.WithWorkloads.Has,
		profilesOf: func(source *v1alpha1.FederatedNamespace) (profiles []profile) {
			for _, name := range source.Spec.Profiles {
				profiles = append(profiles, checked[name])
			}
			return profiles
		},
	}}
	for _, m := range s.Members {
		f.targets = append(f.targets, delivery.Target{Member: m})
	}
	f.waiting = sync.OnceValue(f.findWaiting)

	outlooks := make(map[string]Outlook, len(s.Sources))
	for name, source := range s.Sources {
		last, known := earlier[name]
		if !known || last.uid != source.UID {
			last = Outlook{record: record{ledger: source.Status.Ledger}}
		}
		outlooks[name] = f.outlook(source, last)
	}
	return outlooks
}

type forecaster struct {
	Snapshot
	view
	targets []delivery.Target
	// waiting names the sources that count towards a crowd.
	waiting func() sets.Set[string]
}

// outlook is Controller.sync without lanes and without writes.
func (f *forecaster) outlook(source *v1alpha1.FederatedNamespace, last Outlook) Outlook {
	r := last.record
	var o overview
	o.Fault = f.render(&r, source, f.targets)
	decision := f.decideRemovals(r.ledger, source, o.Fault != nil, last.Intents)
	r.ledger, o.Ledger = decision.Ledger, decision.Ledger

	out := Outlook{Intents: map[string]Intent{}, Frozen: o.Fault != nil, uid: source.UID}
	for i, bundle := range f.choose(&o, r.good, f.targets) {
		t := f.targets[i]
		intent := Intent{Bundle: bundle, Paused: t.Paused || source.Spec.Paused, Cluster: t.ID}
		if pending := decision.Of(t.Name); bundle == nil && pending != nil {
			intent.Bundle, intent.Removal = f.newRemoval(source, pending, t), pending
		}
		if intent.Bundle != nil {
			out.Intents[t.Name] = intent
		}
	}
	switch why := cmp.Or(o.Fault, o.UnusableCopies); {
	case why != nil:
		out.Reason, out.Message = why.Reason, why.Message
	case len(o.Placed) == 0 && source.DeletionTimestamp == nil:
		out.Reason, out.Message = v1alpha1.ReasonNoClusters, o.whyNone()
	}
	out.Remarks, out.record = o.Remarks, r
	return out
}

func (f *forecaster) decideRemovals(last v1alpha1.Ledger, source *v1alpha1.FederatedNamespace, faulty bool, lanes map[string]Intent) removal.Decision {
	s := situation(source, nil, false)
	if s.Faulty = faulty; s.MayRemove() {
		s.Members = lifecycle.Members(f.targets)
		for i, m := range s.Members {
			if lane := lanes[m.Name]; lane.Cluster == m.ClusterID {
				s.Members[i].Lane = lifecycle.LaneState(lane.Bundle, delivery.Result{})
			}
		}
	}
	crowded := func() bool {
		others := f.waiting().Len()
		if f.waiting().Has(source.Name) {
			others--
		}
		return others >= f.MaxPendingDeletions
	}
	return removal.Decide(last, s, removal.Brake{Delay: f.DeletionDelay, Crowded: crowded}, f.Now)
}

func (f *forecaster) findWaiting() sets.Set[string] {
	waiting, fleet := sets.New[string](), lifecycle.Members(f.targets)
	for name, source := range f.Sources {
		if removal.Waits(situation(source, fleet, false)) {
			waiting.Insert(name)
		}
	}
	return waiting
}
