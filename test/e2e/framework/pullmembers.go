package framework

import (
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// pullMembers manages the agents of a test that has called UsePullMembers. The agents run whenever the test's
// controller-manager does, with the flags that the two binaries share. A nil *pullMembers has no members.
type pullMembers struct {
	// owner is the whole test, which may outlast the subtest that joins a member.
	owner  *Env
	joined map[string]*pullMember
	// manager is nil while none runs.
	manager *Process
	flags   []string
}

type pullMember struct {
	cluster *testbed.Cluster
	edits   []KubeconfigEdit
	// unjoined is set once its Cluster is deleted.
	unjoined bool
	// These are set when they are first needed.
	installed      bool
	hostKubeconfig string
	agent          *Agent
}

// sharedFlagPrefixes match the flags that an agent shares with the controller-manager.
var sharedFlagPrefixes = []string{
	"--cluster-monitor-", "--cluster-health-timeout", "--cluster-failure-", "--member-", "--profiling", "-v=",
}

// UsePullMembers makes Join and AddMember register Pull members for the rest of the test. Their agents then start and
// stop with the controller-manager, so a test that restarts the controller-manager restarts the process that writes
// to the members in either mode.
func (e *Env) UsePullMembers() {
	e.pull = &pullMembers{owner: e, joined: map[string]*pullMember{}}
}

// IsPull reports whether the test has called UsePullMembers.
func (e *Env) IsPull() bool { return e.pull != nil }

// Applier returns the process that writes to a member: the controller-manager m, or the member's agent.
func (e *Env) Applier(m *Process, name string) *Process {
	if !e.IsPull() {
		return m
	}
	return e.pull.joined[name].agent.Process
}

// WithAgents returns the controller-manager and the latest agent of each member.
func (p *Process) WithAgents() []*Process {
	all := []*Process{p}
	if p.pull != nil {
		for _, member := range p.pull.joined {
			if member.agent != nil {
				all = append(all, member.agent.Process)
			}
		}
	}
	return all
}

// startWith starts the agents along with the controller-manager m.
func (p *pullMembers) startWith(m *Process, flags []string) {
	if p == nil {
		return
	}
	m.pull = p
	p.manager = m
	p.flags = slices.DeleteFunc(slices.Clone(flags), func(flag string) bool {
		return !slices.ContainsFunc(sharedFlagPrefixes, func(start string) bool { return strings.HasPrefix(flag, start) })
	})
	p.startAgents()
}

// stopWith calls end for each running agent, if m is the controller-manager that they were started with.
func (p *pullMembers) stopWith(m *Process, end func(*Process)) {
	if p == nil || p.manager != m {
		return
	}
	p.manager = nil
	for _, member := range p.joined {
		if member.running() {
			end(member.agent.Process)
		}
	}
}

func (m *pullMember) running() bool {
	return m != nil && m.agent != nil && m.agent.running()
}

// startAgents starts each agent that isn't running. Agents hold no Lease, so one can replace another at once.
func (p *pullMembers) startAgents() {
	if p == nil || p.manager == nil {
		return
	}
	e := p.owner
	var launched []*Agent
	for name, m := range p.joined {
		if m.unjoined || m.running() {
			continue
		}
		if !m.installed {
			p.install(name, m.cluster)
		}
		if m.hostKubeconfig == "" {
			m.hostKubeconfig = e.AgentHostKubeconfig(e.host, name)
		}
		flags := append([]string{"--leader-elect=false", e.AsAgent(m.cluster, name, m.edits...)}, p.flags...)
		m.agent = e.LaunchAgent(m.cluster, name, []string{m.hostKubeconfig}, flags...)
		launched = append(launched, m.agent)
	}
	for _, a := range launched {
		a.awaitServing()
	}
}

// install creates in c the ServiceAccount and the role that `atollctl join` prints with some flags.
func (p *pullMembers) install(name string, c *testbed.Cluster, flags ...string) {
	e := p.owner
	printed := e.Atollctl(append([]string{"join", name, "--mode", "pull", "--print-rbac"}, flags...)...).Want(0).Stdout
	e.InstallAgentRBAC(c, Registration{Name: name, rbac: e.DecodeObjects(printed)})
	p.joined[name].installed = true
}

// replace stops the agent of a name, and makes the name refer to m.
func (p *pullMembers) replace(name string, m *pullMember) {
	if old := p.joined[name]; old.running() {
		old.agent.Stop()
	}
	p.joined[name] = m
}

func (p *pullMembers) markUnjoined(name string) {
	if p == nil {
		return
	}
	m := p.joined[name]
	m.unjoined = true
	if m.agent != nil {
		m.agent.ExpectForbidden()
	}
}

// reinstallAround stops the agents in c, calls rebuild, and then installs and starts them again.
func (p *pullMembers) reinstallAround(c *testbed.Cluster, rebuild func()) {
	if p != nil {
		for name, m := range p.joined {
			if m.cluster == c {
				p.replace(name, &pullMember{cluster: c, edits: m.edits, unjoined: m.unjoined})
			}
		}
	}
	rebuild()
	p.startAgents()
}
