package framework

const (
	// NoDeletionDelay makes removals due at once. A restart with it releases what LongDeletionDelay kept pending.
	NoDeletionDelay = "--deletion-delay=0"
	// LongDeletionDelay is a deletion delay that never ends during a test.
	LongDeletionDelay = "--deletion-delay=1h"
	// LargeDeletionBudget is a deletion budget that no test exceeds.
	LargeDeletionBudget = "--max-pending-deletions=1000"
	// NoLeaderElection lets a process replace a killed one at once, without waiting for its Lease to expire.
	NoLeaderElection = "--leader-elect=false"
	managerTitle     = "the controller-manager"
)

// StartManager starts a controller-manager under the chart's ServiceAccount, and returns once it leads and has listed
// the host's objects. Later flags override earlier ones.
func (e *Env) StartManager(flags ...string) *Process {
	e.Helper()
	m := e.launchManager(flags)
	m.AwaitLog("Running the federation")
	e.pull.startWith(m, flags)
	return m
}

// StartManagerNoElection is StartManager with NoLeaderElection.
func (e *Env) StartManagerNoElection(flags ...string) *Process {
	e.Helper()
	return e.StartManager(append(flags, "--leader-elect=false")...)
}

// LaunchManager is StartManager, but doesn't wait.
func (e *Env) LaunchManager(flags ...string) *Process {
	e.Helper()
	m := e.launchManager(flags)
	e.pull.startWith(m, flags)
	return m
}

func (e *Env) launchManager(flags []string) *Process {
	e.Helper()
	defaults := append([]string{e.AsServiceAccount(SystemNamespace, ControllerName)}, fastProbes...)
	return e.LaunchProcess(managerTitle, e.Binary("controller-manager"), defaults, flags)
}
