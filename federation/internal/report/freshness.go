package report

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// ReadStatus says what is known of the controller-manager, and which parts of the host could not be read.
type ReadStatus struct {
	Lease Lease
	// LeaseError is why the Lease could not be read. The host's Config then holds the defaults.
	LeaseError error
	// KindsError is why the kinds on the Lease could not be parsed. Plans can't be simulated without them.
	KindsError error
	// FleetError is why the user may not list the Clusters and the FederatedNamespaces. Both are then left out.
	FleetError error
	// WorkloadsWatchError is why the user may not watch the workloads. They are then left out.
	WorkloadsWatchError error
	// HostError is why the host has stopped responding. The objects are then those from before it stopped.
	HostError error
}

// Lease is what the controller-manager's Lease says about it.
type Lease struct {
	// ConfigPublished is true if the host's Config comes from the Lease. Otherwise it holds the defaults.
	ConfigPublished bool
	// Leader is the holder. It is empty if there is none, or if the Lease has expired.
	Leader string
	// Absent is true if no controller-manager is running. It is false if leader election is off, since nobody can tell.
	Absent bool
	// LastSeen is when the Lease was last renewed, or zero.
	LastSeen time.Time
}

// Freshness says how far a report can be trusted.
type Freshness struct {
	// Stale is true if no controller-manager is the leader, or if the host has stopped responding.
	Stale      bool           `json:"stale"`
	Warnings   []string       `json:"warnings"`
	Controller ControllerView `json:"controller"`
}

// ControllerView is what is known of the controller-manager.
type ControllerView struct {
	// State is Leading or Absent. It is Unknown if the Lease can't be read, or if leader election is off.
	State   string `json:"state"`
	Leader  string `json:"leader,omitempty"`
	Version string `json:"version,omitempty"`
	// Paused is the value of its flag --paused.
	Paused bool `json:"paused"`
	// LastSeen is set only while it is Absent, so that a renewal of the Lease doesn't change the report.
	LastSeen metav1.Time `json:"lastSeen,omitzero"`
}

func newFreshness(host *plan.Host, read ReadStatus) Freshness {
	cfg, lease := host.Config, read.Lease
	f := Freshness{
		Warnings:   []string{},
		Controller: ControllerView{State: "Unknown", Leader: lease.Leader, Version: cfg.Version, Paused: cfg.Paused},
	}
	switch {
	case read.HostError != nil:
		f.Stale = true
		f.Warn("this is stale: it is what the host reported at %s, and since then %v", Timestamp(host.Now), read.HostError)
	case read.FleetError != nil && read.LeaseError != nil:
		f.Warn("you may not read the members or the Lease, so this shows only the status of workloads, " +
			"which is stale if no controller-manager is running")
	case read.LeaseError != nil:
		f.Warn("whether a controller-manager leads is unknown, so status may be stale: %v", read.LeaseError)
	case lease.Absent:
		f.Stale = true
		f.Controller.State = "Absent"
		f.Controller.LastSeen = metav1.NewTime(lease.LastSeen)
		since := "the last was seen at " + Timestamp(lease.LastSeen)
		if lease.LastSeen.IsZero() {
			since = fmt.Sprintf("none has taken the Lease %s/%s, so check --atoll-namespace too",
				cfg.Namespace, config.ManagerName)
		}
		f.Warn("no controller-manager is the leader, so status is stale and nothing reaches the members; "+
			"%s; see kubectl -n %s get pods", since, cfg.Namespace)
	case lease.Leader != "":
		f.Controller.State = "Leading"
	}

	if read.FleetError != nil && read.LeaseError == nil {
		f.Warn("the members are left out: %v", read.FleetError)
	}
	if read.WorkloadsWatchError != nil {
		f.Warn("the workloads are left out: %v", read.WorkloadsWatchError)
	}
	if cfg.Paused {
		f.Warn("the fleet is paused: the controller-manager has the flag --paused, " +
			"so nothing is written or deleted in any member")
	}
	return f
}

// Warn adds a warning. It doesn't affect any report that f was copied from.
func (f *Freshness) Warn(format string, args ...any) {
	f.Warnings = append(slices.Clip(f.Warnings), fmt.Sprintf(format, args...))
}
