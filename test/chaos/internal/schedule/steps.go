package schedule

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/test/chaos/internal/proxy"
)

// The fleet that every schedule is for.
const (
	Host = "host"
	// Rotated is a Push member whose token is a ServiceAccount's, so it can be revoked and ends with a rebuild.
	Rotated = "eu"
	// Lasting is a Push member whose token outlasts a rebuild, so only its identity tells the new cluster from the old.
	Lasting = "us"
	// Pulled is the Pull member.
	Pulled = "edge"

	Manager = "controller-manager"
	Agent   = "member-agent"
	// AgentToHost names the agent's proxy before the host. Each other proxy has the name of its cluster.
	AgentToHost = "host of the agent"

	// Prefix begins the name of each namespace that a schedule uses.
	Prefix = "chaos-"
	// Origins is the host's namespace for the origins of copies.
	Origins = Prefix + "origins"
	// Home is the namespace of the workloads. Its source is edited, but stays in every member.
	Home = Prefix + "home"
	// TierLabel is on each Cluster, with its value in Tiers.
	TierLabel = "tier"
)

var (
	Members = []string{Rotated, Lasting, Pulled}
	Tiers   = map[string]string{Rotated: "gold", Lasting: "silver", Pulled: "gold"}

	// routes are the targets of the proxies.
	routes = []string{Host, AgentToHost, Rotated, Lasting, Pulled}
)

// Step is an action, and the pause before it.
type Step struct {
	Pause  time.Duration
	Action fmt.Stringer
}

// Put creates an object on the host, or replaces what it wishes.
type Put struct {
	Ref
	Object runtime.Object
	// What says how it differs from the last.
	What string
}

// Delete deletes an object on the host.
type Delete struct{ Ref }

// Ref names an object.
type Ref struct{ Kind, Namespace, Name string }

// Drift harms one of Atoll's objects of a kind in a member: the one at Pick, counted round those that are there.
type Drift struct {
	Member, Kind string
	Pick         int
	Harm         Harm
}

// Harm is a way to drift.
type Harm string

const (
	Change  Harm = "change"
	Unlabel Harm = "unlabel"
	Remove  Harm = "delete"
)

// Bystander puts an unmarked ConfigMap or Namespace into a member. A ConfigMap takes the place of one that is there.
type Bystander struct {
	Member string
	Ref
	// For is how long it stays, or 0 for good.
	For time.Duration
}

// Fault lasts For, beside the steps that follow. Faults of one target take turns.
type Fault struct {
	Kind FaultKind
	// Target is a cluster, a program or a proxy.
	Target   string
	For      time.Duration
	Mischief proxy.Mischief
}

// FaultKind is what happens to a target.
type FaultKind string

const (
	Hang    FaultKind = "hang"
	Kill    FaultKind = "kill"
	Rebuild FaultKind = "rebuild"
	// Crash kills a program.
	Crash FaultKind = "crash"
	// Disturb has a proxy make mischief.
	Disturb FaultKind = "disturb"
	// Rotate revokes the token that goes through a proxy, and hands over a new one at its end.
	Rotate FaultKind = "rotate"
)

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

func (p Put) String() string    { return fmt.Sprintf("put %s: %s", p.Ref, p.What) }
func (d Delete) String() string { return "delete " + d.Ref.String() }
func (d Drift) String() string  { return fmt.Sprintf("drift: %s a %s in %s", d.Harm, d.Kind, d.Member) }

func (b Bystander) String() string {
	if b.For == 0 {
		return fmt.Sprintf("bystander %s in %s", b.Ref, b.Member)
	}
	return fmt.Sprintf("bystander %s in %s for %s", b.Ref, b.Member, b.For)
}

func (f Fault) String() string {
	if f.Kind == Disturb {
		return fmt.Sprintf("FAULT %s at %d%% towards %s for %s", f.Mischief.Trouble, f.Mischief.Percent, f.Target, f.For)
	}
	return fmt.Sprintf("FAULT %s %s for %s", f.Kind, f.Target, f.For)
}
