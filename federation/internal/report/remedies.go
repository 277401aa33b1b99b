package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Action is a command that the reader of a report can run.
type Action struct {
	// Label says what the command is for, as in "To approve".
	Label string
	// Args are the arguments for atollctl or, if Kubectl is true, for kubectl.
	Args    string
	Kubectl bool
	// InMember is true if the command must run against a member, and not against the host.
	InMember bool
}

// Command returns the command line. program is how the user runs atollctl.
func (a Action) Command(program string) string {
	if a.Kubectl {
		program = "kubectl"
	}
	return program + " " + a.Args
}

func atollctl(label, format string, args ...any) Action {
	return Action{Label: label, Args: fmt.Sprintf(format, args...)}
}

func kubectl(label, format string, args ...any) Action {
	return Action{Label: label, Args: fmt.Sprintf(format, args...), Kubectl: true}
}

func next(command, object string) Action {
	return atollctl("Next", "%s %s", command, object)
}

func memberShortName(name string) string {
	return "member/" + name
}

// memberRemedies say what to do about each reason of a Cluster's Ready condition.
var memberRemedies = map[string]string{
	v1alpha1.ReasonNeverConnected:     "wait for its first probes",
	v1alpha1.ReasonUnreachable:        "check its address, the network from the controller-manager to it, and its API server",
	v1alpha1.ReasonUnhealthy:          "check its control plane",
	v1alpha1.ReasonUnauthorized:       "join it again, which renews its credential and permissions",
	v1alpha1.ReasonInvalidCredentials: "correct its Secret, or join it again",
	v1alpha1.ReasonNotAccepted:        "set spec.accepted to true",
	v1alpha1.ReasonDuplicateCluster:   "delete this Cluster, since another one registers the same member",
	v1alpha1.ReasonIdentityMismatch:   "correct its address, or spec.clusterID if it was rebuilt",
	v1alpha1.ReasonRenewalFailed:      "fix what the message names before its token expires, or join it again",
}

// discoveredRemedies are for a member whose credential belongs to another tool. Each takes the name of its Secret.
var discoveredRemedies = map[string]string{
	v1alpha1.ReasonUnauthorized:       "have the tool that owns the Secret %s renew the credential in it",
	v1alpha1.ReasonInvalidCredentials: "correct the Secret %s, in the tool that owns it",
	v1alpha1.ReasonDuplicateCluster: "label the Secret %s " + v1alpha1.LabelDiscover + "=false and delete this Cluster, " +
		"since another one registers the same member",
}

// expiryReasons are those that an expired credential causes.
var expiryReasons = []string{v1alpha1.ReasonUnauthorized, v1alpha1.ReasonDisconnected, v1alpha1.ReasonLeaseUpdateStopped}

const checkAgent = "check that its agent runs, can reach the host and has a valid credential"

// pullRemedies are for the reasons that only a Pull member has, or that mean something else for one.
var pullRemedies = map[string]string{
	v1alpha1.ReasonNeverConnected:     "is the agent running? If it is, its log says why it can't reach the host",
	v1alpha1.ReasonDisconnected:       checkAgent,
	v1alpha1.ReasonLeaseUpdateStopped: checkAgent,
	v1alpha1.ReasonUnreachable:        "check its API server, which its own agent can't reach",
	v1alpha1.ReasonUnauthorized:       "join it again, which renews the agent's permissions in the member",
	v1alpha1.ReasonInvalidCredentials: "correct the agent's credential for the member",
	v1alpha1.ReasonIdentityMismatch: "stop the agent that runs in the wrong cluster, " +
		"or correct spec.clusterID if the member was rebuilt",
	v1alpha1.ReasonProvisioningFailed: "fix on the host what the message names; " +
		"after an upgrade, install the new CRDs and permissions",
	v1alpha1.ReasonNotElectedLeader: "wait: the agent returns to this host after 3 successful heartbeats",
	v1alpha1.ReasonNoLeaderElected:  "wait for the agent to elect a host; if it doesn't, its log says why",
}

// Remedy says what to do about the member's Problem. It is empty if there is no problem, or no advice for it.
func (m *MemberView) Remedy() string {
	reason, _ := m.Problem()
	secret := m.Cluster.Annotations[v1alpha1.AnnotationDiscoveredFrom]
	switch {
	case reason != "" && m.Cluster.Annotations[v1alpha1.AnnotationSecretMissing] != "":
		return fmt.Sprintf("restore the Secret %s, or delete this Cluster if the member is gone for good", secret)
	case secret != "" && discoveredRemedies[reason] != "":
		return fmt.Sprintf(discoveredRemedies[reason], secret)
	case m.credentialExpired && slices.Contains(expiryReasons, reason):
		return fmt.Sprintf("join it again, because its credential expired at %s", Timestamp(m.CredentialExpiry.Time))
	case m.Agent == nil:
		return memberRemedies[reason]
	case m.Ready && m.Agent.RejectsHost:
		return "give all hosts of the member one --federation-name; until then, this host can't take over"
	}
	return cmp.Or(pullRemedies[reason], memberRemedies[reason])
}

// Diagnostics returns the commands that show more about the member's Problem.
func (m *MemberView) Diagnostics() []Action {
	reason, _ := m.Problem()
	onHost := []string{v1alpha1.ReasonProvisioningFailed, v1alpha1.ReasonNotAccepted, v1alpha1.ReasonDuplicateCluster}
	if m.Agent == nil || reason == "" || slices.Contains(onHost, reason) {
		return nil
	}
	action := kubectl("The agent's log, in the member", "-n %s logs deployment/%s", config.DefaultNamespace, config.AgentName(m.Name))
	action.InMember = true
	return []Action{action}
}

// Actions returns the commands that accept a discovered member, and that end a member's cordon and its pause.
func (m *MemberView) Actions() []Action {
	var actions []Action
	if m.Model.AwaitsAcceptance {
		actions = append(actions, kubectl("To accept it", `patch member %s --type merge -p '{"spec":{"accepted":true}}'`, m.Name))
	}
	if m.Unschedulable {
		actions = append(actions, atollctl("It takes no new workloads. To end that", "uncordon %s", m.Name))
	}
	if m.Paused {
		actions = append(actions, atollctl("To resume it", "resume %s", memberShortName(m.Name)))
	}
	return actions
}

// ExplainAction returns the command that explains the member.
func (m *MemberView) ExplainAction() Action {
	return next("explain", memberShortName(m.Name))
}

// Actions returns the command that ends the source's pause, if it is paused.
func (s *SourceView) Actions() []Action {
	if !s.Paused {
		return nil
	}
	return []Action{atollctl("To resume it", "resume %s", ShortName(s.Ref))}
}

// kubectlArgs returns the arguments that apply a verb of kubectl to the source.
func (s *SourceView) kubectlArgs(verb string) string {
	if s.Ref.IsWorkload() {
		return fmt.Sprintf("-n %s %s fedwl %s", s.Namespace, verb, s.Name)
	}
	return fmt.Sprintf("%s %s %s", verb, shortKinds[s.Kind], s.Name)
}

// ExplainAction returns the command that explains the source.
func (s *SourceView) ExplainAction() Action {
	return next("explain", ShortName(s.Ref))
}

func (s *SourceView) explainNamespaceAction() Action {
	return next("explain", ShortName(model.NamespaceRef(s.Ref.Namespace())))
}

var schedulingRemedies = map[State]string{
	NoClusters:        "correct its placement or its namespace's, or uncordon a member",
	NotEnoughClusters: "widen its placement or its namespace's, uncordon or fix a member, or lower clusterCount",
	NoReplacement: "give it a member to move to: one that is Ready, uncordoned, past its cooldown, " +
		"in its placement and without an instance",
	FailoverExhausted: "it has failed in every member that it moved to, so fix the application; " +
		"failover resumes once its spec changes or an instance is Healthy",
	AwaitingPurge: "wait for the old instance's pods to go; force the eviction only if old and new may run together",
}

// teamRemedies replace the schedulingRemedies that need more than a team's permissions.
var teamRemedies = map[State]string{
	NoClusters:        "correct its placement, or ask the fleet's administrators for a member",
	NotEnoughClusters: "widen its placement, lower clusterCount, or ask the fleet's administrators for another member",
	NoReplacement:     "widen its placement, or ask the fleet's administrators for a member that it can move to",
}

// SchedulingRemedy says what to do about a reason of a workload's Scheduled condition. It is empty if there is no
// advice.
func (s *SourceView) SchedulingRemedy(reason State) string {
	if s.fleetHidden {
		return cmp.Or(teamRemedies[reason], schedulingRemedies[reason])
	}
	return schedulingRemedies[reason]
}

// Remedy says what to do about a member that keeps what it has. It is empty for any other.
func (d Detail) Remedy() string {
	if d.Kept == "" {
		return ""
	}
	return "correct the member's Cluster, as with kubectl label cluster NAME KEY=VALUE, or the spec; the member then catches up"
}

// Actions returns the commands that resolve what the source waits for in the member.
func (d Detail) Actions() []Action {
	actions := d.SourceView.ApprovalActions(d.Waits()...)
	switch {
	case d.Removal != nil:
		actions = append(actions, d.removalActions()...)
	case d.IsAdoptable() && d.Source.IsNamespace():
		actions = append(actions, atollctl("To take it over", "federate %s --adopt", d.Source.Key()))
	case d.State == NamespaceNotSynced && !d.SourceView.fleetHidden:
		actions = append(actions, d.SourceView.explainNamespaceAction())
	case d.State == Paused && d.MemberView != nil && d.MemberView.Paused:
		actions = append(actions, atollctl("To resume the member", "resume %s", memberShortName(d.Member)))
	}
	if d.Source.IsWorkload() && d.Selected && (d.Health.Reason == Unhealthy || d.Health.Reason == Degraded) {
		actions = append(actions, atollctl("To read its logs", "logs %s --tail 20", ShortName(d.Source)))
	}
	return append(actions, d.evictionActions()...)
}

func (d Detail) removalActions() []Action {
	if d.IsTooLateToCancel() {
		return nil
	}
	s := d.SourceView
	label := "To cancel"
	if d.State == Deleting {
		label += " what is not deleted yet"
	}
	if !s.Deleting {
		label += ", select the member again, or"
	}
	policy := "deletionPolicy"
	if s.Ref.IsNamespace() && !s.Deleting {
		policy = "deselectPolicy"
	}
	return []Action{kubectl(label, `%s --type merge -p '{"spec":{%q:"Retain"}}'`, s.kubectlArgs("patch"), policy)}
}

func (d Detail) evictionActions() []Action {
	e, s := d.Eviction, d.SourceView
	switch {
	case e == nil:
		return nil
	case e.State == v1alpha1.EvictionKept && !s.fleetHidden:
		return []Action{atollctl("To see what is left", "orphans %s --member %s", s.Namespace, d.Member)}
	case e.State == v1alpha1.EvictionWaiting && e.Reason == v1alpha1.EvictionManual:
		annotation := v1alpha1.AnnotationEvictPrefix + d.Member
		return []Action{kubectl("To withdraw it", "%s %s-", s.kubectlArgs("annotate"), annotation)}
	case e.blocks:
		const label = "To start the new instance while old pods may still run"
		return []Action{atollctl(label, "evict %s --from %s --force", ShortName(s.Ref), d.Member)}
	}
	return nil
}
