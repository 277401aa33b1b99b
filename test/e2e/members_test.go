package e2e

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// join registers members under their own names and waits for them.
func (e *env) join(members ...*testbed.Cluster) {
	e.Helper()
	for _, c := range members {
		e.enlist(c.Name, c)
	}
	for _, c := range members {
		e.awaitMember(c.Name, "Healthy")
	}
}

// joinThrough registers the member behind g and waits for it.
func (e *env) joinThrough(g *gateway) {
	e.Helper()
	e.enlist(g.cluster.Name, g.cluster, g.route)
	e.awaitMember(g.cluster.Name, "Healthy")
}

// joinByAtollctl is join with a role that the command has fitted to the member and to the kinds of the running
// controller-manager. A repeat fits it anew. A Push account stays for the next test that joins c in this way.
func (e *env) joinByAtollctl(c *testbed.Cluster, flags ...string) {
	e.Helper()
	flags = append([]string{"--member-context", c.Name}, flags...)
	if e.pull == nil {
		e.atollctl(append([]string{"join", c.Name}, flags...)...).want(0)
		return
	}
	if e.pull.joined[c.Name] == nil {
		e.createCluster(c.Name, c)
		e.pull.replace(c.Name, &pullMember{cluster: c})
	}
	e.pull.install(c.Name, c, flags...)
	e.pull.run()
	e.awaitMember(c.Name, "Healthy")
}

// enlist registers c under a name, unpinned, and doesn't wait for it. Whatever applies there, the controller-manager or
// an agent, gets a kubeconfig with the edits.
func (e *env) enlist(name string, c *testbed.Cluster, edits ...func(*server, *user)) {
	e.Helper()
	e.createCluster(name, c, edits...)
	if e.pull != nil {
		e.pull.replace(name, &pullMember{cluster: c, edits: edits})
		e.pull.run()
	}
}

// createCluster is enlist, but neither starts nor stops an agent.
func (e *env) createCluster(name string, c *testbed.Cluster, edits ...func(*server, *user)) {
	e.Helper()
	switch {
	case e.pull != nil:
		e.succeeds(clusters.Create(e.ctx, &v1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ClusterSpec{Mode: v1alpha1.ClusterModePull},
		}, metav1.CreateOptions{}))
	case len(edits) == 0:
		e.register(name, c.Endpoint, tokenOf(c))
	default:
		e.register(name, "", secretData{"kubeconfig": e.kubeconfig(c, edits...)})
	}
}

// reseat has a member's name lead to another cluster: by its credential, or by an agent that runs there instead. The
// member must have been enlisted with an edit, and so without an apiEndpoint.
func (e *env) reseat(name string, c *testbed.Cluster) {
	e.Helper()
	if e.pull == nil {
		e.setSecret(name, secretData{"kubeconfig": e.kubeconfig(c)})
		return
	}
	e.pull.replace(name, &pullMember{cluster: c})
	e.pull.run()
}

// unjoin deletes a Cluster. Its agent runs on, and is refused.
func (e *env) unjoin(name string) {
	e.Helper()
	e.pull.dismiss(name)
	e.check(clusters.Delete(e.ctx, name, metav1.DeleteOptions{}))
}

// shortenLease is for a test that waits for some heartbeats of a member, if that is a Pull member.
func (e *env) shortenLease(name string) {
	e.Helper()
	if e.pull != nil {
		e.patchMember(name, fmt.Sprintf(`{"spec":{"leaseDurationSeconds":%.0f}}`, shortLease.Seconds()))
	}
}

// applier returns the process that writes to a member: m, or the member's agent.
func (e *env) applier(m *manager, name string) *process {
	if e.pull == nil {
		return m
	}
	return e.pull.joined[name].agent.process
}

// pullMembers are those of one run of namespaceTests. Their agents run whenever its controller-manager does, with those
// of its flags that agents have too. A nil one has no members.
type pullMembers struct {
	// owner is the whole test, which may outlast the subtest that joins a member.
	owner  *env
	joined map[string]*pullMember
	// manager is nil while none runs.
	manager *manager
	flags   []string
}

type pullMember struct {
	cluster *testbed.Cluster
	edits   []func(*server, *user)
	// dismissed is set once its Cluster is deleted.
	dismissed bool
	// These are set when they are first needed.
	installed      bool
	hostKubeconfig string
	agent          *agent
}

// agentFlags begin the flags that an agent shares with the controller-manager.
var agentFlags = []string{"--cluster-monitor-", "--cluster-health-timeout", "--cluster-failure-", "--member-", "--profiling", "-v="}

func (p *pullMembers) runBeside(m *manager, flags []string) {
	if p == nil {
		return
	}
	m.pull, p.manager = p, m
	p.flags = slices.DeleteFunc(slices.Clone(flags), func(flag string) bool {
		return !slices.ContainsFunc(agentFlags, func(start string) bool { return strings.HasPrefix(flag, start) })
	})
	p.run()
}

func (p *pullMembers) endBeside(m *manager, end func(*process)) {
	if p == nil || p.manager != m {
		return
	}
	p.manager = nil
	for _, member := range p.joined {
		if member.running() {
			end(member.agent.process)
		}
	}
}

func (m *pullMember) running() bool {
	return m != nil && m.agent != nil && m.agent.running()
}

// run starts the agents that are lacking. They hold no Lease, so that another can follow at once.
func (p *pullMembers) run() {
	if p == nil || p.manager == nil {
		return
	}
	e := p.owner
	var launched []*agent
	for name, m := range p.joined {
		if m.dismissed || m.running() {
			continue
		}
		if !m.installed {
			p.install(name, m.cluster)
		}
		if m.hostKubeconfig == "" {
			m.hostKubeconfig = e.hostKubeconfig(host, name)
		}
		flags := append([]string{"--leader-elect=false", e.asAgent(m.cluster, name, m.edits...)}, p.flags...)
		m.agent = e.launchAgent(m.cluster, name, []string{m.hostKubeconfig}, flags...)
		launched = append(launched, m.agent)
	}
	for _, a := range launched {
		a.awaitServing()
	}
}

// install gives c the account and the role that `atollctl join` prints with some flags.
func (p *pullMembers) install(name string, c *testbed.Cluster, flags ...string) {
	e := p.owner
	printed := e.atollctl(append([]string{"join", name, "--mode", "pull", "--print-rbac"}, flags...)...).want(0).stdout
	e.installAccount(c, registration{name: name, account: e.decodeObjects(printed)})
	p.joined[name].installed = true
}

func (p *pullMembers) replace(name string, m *pullMember) {
	if old := p.joined[name]; old.running() {
		old.agent.stop()
	}
	p.joined[name] = m
}

func (p *pullMembers) dismiss(name string) {
	if p == nil {
		return
	}
	m := p.joined[name]
	if m.dismissed = true; m.agent != nil {
		m.agent.expectRefusals()
	}
}

// losingAgentsIn runs a rebuild of c, which ends its agents and their accounts, and installs them anew.
func (p *pullMembers) losingAgentsIn(c *testbed.Cluster, rebuild func()) {
	if p != nil {
		for name, m := range p.joined {
			if m.cluster == c {
				p.replace(name, &pullMember{cluster: c, edits: m.edits, dismissed: m.dismissed})
			}
		}
	}
	rebuild()
	p.run()
}

// programs returns m and the latest agent of each member.
func (m *manager) programs() []*process {
	all := []*process{m}
	if m.pull != nil {
		for _, member := range m.pull.joined {
			if member.agent != nil {
				all = append(all, member.agent.process)
			}
		}
	}
	return all
}
