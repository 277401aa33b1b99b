package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/golang/glog"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/text"
)

// Self is the agent's own cluster. Its methods must neither block nor call back.
type Self interface {
	// ID is empty until the cluster has answered.
	ID() string
	// Describe returns an announce of the cluster, in which what is not known yet is as in the last one.
	Describe(last v1alpha1.MemberClusterAnnounceSpec) v1alpha1.MemberClusterAnnounceSpec
	SetHealthPath(string)
}

// Config is what Hosts works with.
type Config struct {
	// Member is the cluster's name on every host.
	Member string
	// Kubeconfigs are the hosts' files, in order of preference.
	Kubeconfigs []string
	// Identity tells this process from every other.
	Identity           string
	Version, UserAgent string
	QPS                float32
	Burst              int

	Self    Self
	Clock   clock.Clock
	Metrics prometheus.Registerer
	// LeaderChanged must not block.
	LeaderChanged func()
}

// Leader is the host that the agent follows. Nobody changes it.
type Leader struct {
	*Connection
	// Terms are the last that accepted this cluster.
	Terms v1alpha1.MemberClusterAnnounceStatus
}

// Hosts beats to every host, and elects one.
type Hosts struct {
	Config
	links []*link

	// mu is never held across a request.
	mu    sync.Mutex
	hosts []host
	// leading is whether this replica holds the agents' Lease, and speaking whether it beats.
	leading, speaking bool
	elected           int
	// decided is unset from the start until there is a leader or every host is lost. Meanwhile the announces
	// stay as the last agent left them.
	decided bool
	leader  *Leader
}

// host is what is known of one host.
type host struct {
	ballot
	conn  *Connection
	terms v1alpha1.MemberClusterAnnounceStatus
	// named is the leader that the announce there names.
	named string
	// trouble is why the last beat failed.
	trouble string
	metrics hostMetrics
}

// NewHosts fails if a kubeconfig can't be used. It dials nothing.
func NewHosts(config Config) (*Hosts, error) {
	h := &Hosts{Config: config, elected: noHost}
	metrics := newMetrics(config.Metrics)
	for i, path := range config.Kubeconfigs {
		l := &link{hosts: h, position: i, path: path, wake: make(chan struct{}, 1)}
		var err error
		if l.conn, err = l.load(); err != nil {
			return nil, fmt.Errorf("the host's kubeconfig %s: %w", path, err)
		}
		h.links, h.hosts = append(h.links, l), append(h.hosts, host{conn: l.conn, metrics: metrics.forHost(i)})
	}
	return h, nil
}

// Run returns once ctx has ended and no host is dialled any more. Nothing is written before Lead.
func (h *Hosts) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, l := range h.links {
		running.Go(func() { l.run(ctx) })
	}
	running.Wait()
}

// Lead says whether this replica holds the agents' Lease. One that loses it goes on beating until another
// does: the likely cause is that its own API server is down, which the hosts should hear.
func (h *Hosts) Lead(leading bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leading, h.speaking = leading, h.speaking || leading
	h.wake()
}

// SelfChanged has the announces brought up to date. It doesn't block.
func (h *Hosts) SelfChanged() {
	h.wake()
}

// Leader returns nil while no host is elected.
func (h *Hosts) Leader() *Leader {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.leader
}

func (h *Hosts) wake() {
	for _, l := range h.links {
		signal(l.wake)
	}
}

func (h *Hosts) speaks() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.speaking && h.Self.ID() != ""
}

func (h *Hosts) sawOtherBeat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.leading || !h.speaking {
		return
	}
	glog.Info("Another replica has taken the heartbeat over")
	h.speaking, h.decided, h.elected = false, false, noHost
	for i := range h.hosts {
		h.hosts[i].ballot = ballot{}
	}
	h.settle()
}

// see takes in a host's announce, and reports whether it accepts the agent. While there is none, the last
// one stands.
func (h *Hosts) see(position int, conn *Connection) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if a := conn.announce(); a != nil && a.Status.HostClusterID != "" {
		host := &h.hosts[position]
		host.conn, host.terms, host.named = conn, a.Status, a.Spec.LeaderClusterID
	}
	h.settle()
	return h.refusal(position) == nil
}

// count takes in a beat, which had an answer unless it has a failure.
func (h *Hosts) count(position int, failure error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.speaking {
		return
	}
	host := &h.hosts[position]
	host.metrics.countBeat(failure == nil)
	if failure == nil {
		failure = h.refusal(position)
	}
	host.ballot = host.after(failure == nil, errors.Is(failure, errRefused) || apierrors.IsUnauthorized(failure) || apierrors.IsForbidden(failure))
	switch trouble := describe(failure); {
	case failure == nil && host.good == 1:
		glog.Infof("The host %s accepts this cluster as %s", host.conn.address, h.Member)
	case failure != nil && (host.bad == 1 || trouble != host.trouble && host.denied > 0):
		glog.Warningf("The host %s: %s", host.conn.address, trouble)
		host.trouble = trouble
	}
	h.settle()
}

func describe(failure error) string {
	switch {
	case failure == nil:
		return ""
	case apierrors.IsUnauthorized(failure):
		return "it refuses the credential; the member may have been unjoined, or its token replaced: " + text.Message(failure.Error())
	case apierrors.IsForbidden(failure):
		return "the credential lacks a right; check --cluster-name, and that the Cluster is accepted: " + text.Message(failure.Error())
	}
	return text.Message(failure.Error())
}

// announceFor returns what a host is to be told, given what it was told last.
func (h *Hosts) announceFor(position int, last v1alpha1.MemberClusterAnnounceSpec) v1alpha1.MemberClusterAnnounceSpec {
	spec := h.Self.Describe(last)
	h.mu.Lock()
	defer h.mu.Unlock()
	spec.AgentVersion, spec.MultipleHosts = h.Version, len(h.hosts) > 1
	switch {
	case h.leader != nil:
		spec.LeaderClusterID = h.leader.Terms.HostClusterID
		spec.Standby = h.elected < position && spec.LeaderClusterID != h.hosts[position].terms.HostClusterID
	case !h.decided && spec.ClusterID == last.ClusterID:
		spec.LeaderClusterID, spec.Standby, spec.Objection = last.LeaderClusterID, last.Standby, last.Objection
		return spec
	}
	spec.Objection = h.objection(position)
	return spec
}

// The methods below need the lock held.

var errUnanswered = errors.New("its controller-manager has not answered the announce yet")

// refusal returns nil if the host's terms accept the agent, and the agent them.
func (h *Hosts) refusal(position int) error {
	switch terms, id := h.hosts[position].terms, h.Self.ID(); {
	case terms.Refusal != "":
		return fmt.Errorf("%w: %s", errRefused, terms.Refusal)
	case terms.ClusterID == "":
		return errUnanswered
	case terms.ClusterID != id:
		return fmt.Errorf("%w: the name %s stands for cluster %s, and this is cluster %s", errRefused, h.Member, terms.ClusterID, id)
	case h.objection(position) != "":
		return fmt.Errorf("%w: %s", errRefused, h.objection(position))
	}
	return nil
}

// firstTerms returns those of the most preferred host that has given any.
func (h *Hosts) firstTerms() (terms v1alpha1.MemberClusterAnnounceStatus) {
	if i := slices.IndexFunc(h.hosts, func(host host) bool { return host.terms.HostClusterID != "" }); i >= 0 {
		return h.hosts[i].terms
	}
	return terms
}

// objection keeps the agent from a host that would find all that the others delivered in its way.
func (h *Hosts) objection(position int) string {
	if theirs, ours := h.hosts[position].terms.Federation, h.firstTerms().Federation; theirs != "" && theirs != ours {
		return fmt.Sprintf("this host's federation is %s, and that of the agent's first host is %s; give both one --federation-name", theirs, ours)
	}
	return ""
}

// settle holds the election, and tells of its result if that has changed.
func (h *Hosts) settle() {
	h.Self.SetHealthPath(h.firstTerms().HealthPath)
	ballots := make([]ballot, len(h.hosts))
	for i, host := range h.hosts {
		ballots[i] = host.ballot
		ballots[i].barred = h.refusal(i) != nil
		ballots[i].incumbent = host.named != "" && host.named == host.terms.HostClusterID
	}
	before, wasDecided := h.elected, h.decided
	h.elected = elect(before, ballots)
	h.decided = wasDecided || h.elected != noHost || !slices.ContainsFunc(ballots, func(b ballot) bool { return !b.lost() })
	for i, host := range h.hosts {
		host.metrics.set(ballots[i].usable(), i == h.elected)
	}

	var leader *Leader
	if h.elected != noHost {
		leader = &Leader{h.hosts[h.elected].conn, h.hosts[h.elected].terms}
	}
	if leader.equal(h.leader) && h.decided == wasDecided {
		return
	}
	switch {
	case h.elected == before:
	case leader != nil:
		glog.Infof("Following the host %s", leader.address)
	default:
		glog.Warning("Following no host, so nothing is applied")
	}
	h.leader = leader
	h.LeaderChanged()
	h.wake()
}

func (l *Leader) equal(other *Leader) bool {
	if l == nil || other == nil {
		return l == other
	}
	return l.Connection == other.Connection && equality.Semantic.DeepEqual(l.Terms, other.Terms)
}
