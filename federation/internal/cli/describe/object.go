package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// Object is the description of a member, a profile, or a source of any kind.
type Object struct {
	Ref ref.Ref
	// Status is zero for a profile that exists.
	Status Status
	// Summary follows the status, as in "in sync in 2 of 3 members".
	Summary string
	Fields  Fields
	// Groups has a source's members, or a member's namespaces and add-ons.
	Groups []Group
}

// Explanation describes the object that is explained.
func Explanation(e report.Explanation) Object {
	var o Object
	switch {
	case e.Namespace != nil:
		o = newSource(e.Namespace, describeSynced(e.Namespace.Counts))
		o.Fields.addNamespace(e.Namespace, e.MessageMatters)
		o.Groups = newGroups(e.NamespaceDetails, e.Now, true)
	case e.Workload != nil:
		s := e.Workload
		o = newSource(s, fmt.Sprintf("with %s in %s", describeReplicas(s.Replicas), text.Plural(s.Placed, "member")))
		o.Fields.addWorkload(s, e.SpecWarnings)
		o.Groups = newGroups(e.WorkloadDetails, e.Now, true)
	case e.Addon != nil:
		o = newSource(e.Addon, describeSynced(e.Addon.Counts))
		o.Fields.addAddon(e.Addon, e.SpecWarnings)
		o.Groups = newGroups(e.AddonDetails, e.Now, true)
	case e.Member != nil:
		m := e.Member
		o = Object{Ref: ref.Member.Named(m.Name), Status: MemberStatus(m)}
		o.Summary = fmt.Sprintf("with %d of %s in sync", m.Synced, text.Plural(m.Placed, "source"))
		if !m.Ready && m.Synced > 0 {
			o.Summary += " when it was last seen"
		}
		o.Fields.addMember(m)
		// The member's own problem is among the fields, so the groups don't repeat it.
		o.Groups = newGroups(slices.Concat(e.NamespaceDetails, e.AddonDetails), e.Now, false)
	default:
		o = newProfile(e.Profile)
	}
	return o
}

// newSource starts the description of a source of any kind. progress says how far it has been delivered.
func newSource(s *report.SourceView, progress string) Object {
	if s.Deleting {
		progress = "being deleted"
	}
	return Object{Ref: ref.FromSource(s.Ref), Status: StatusOf(s.OverallState()), Summary: progress}
}

func (f *Fields) addNamespace(s *report.SourceView, showMessage bool) {
	namespace := s.Object.(*v1alpha1.FederatedNamespace)
	spec := namespace.Spec
	if showMessage {
		f.add("Status", s.Message)
	}
	f.add("Profiles", strings.Join(spec.Profiles, ", "))
	f.add("Further kinds of workloads", strings.Join(s.WorkloadKinds, ", "))
	f.add("Policies", fmt.Sprintf("on a conflict %s, on deletion %s, on deselection %s",
		spec.ConflictPolicy, spec.DeletionPolicy, spec.DeselectPolicy))
	if render.IsAutoFederated(namespace) {
		f.add("Owner", "the host's Namespace of that name, whose labels, annotations and self-service profiles it follows")
	}
	f.addWaits(s)
	f.addActions(s.Actions()...)
}

func (f *Fields) addWorkload(s *report.SourceView, warnings []string) {
	workload := s.Object.(*v1alpha1.FederatedWorkload)
	spec := workload.Spec
	f.addCondition(s.Scheduled)
	f.add("What to do", s.SchedulingRemedy(s.Scheduled.Reason))
	if s.Condition != s.Scheduled {
		f.addCondition(s.Condition)
	}
	f.add("Scheduling", describeScheduling(spec.Scheduling))
	f.add("Failover", describeFailover(spec.Failover))
	if moves := workload.Status.Moves; moves > 0 {
		f.add("Moves", fmt.Sprint(moves, " since an instance was last Healthy"))
	}
	f.addPoliciesAndWaits(s, spec.ConflictPolicy, warnings)
}

func (f *Fields) addAddon(s *report.SourceView, warnings []string) {
	f.addCondition(s.Condition)
	f.addPoliciesAndWaits(s, s.Object.(*v1alpha1.FederatedAddon).Spec.ConflictPolicy, warnings)
}

// addPoliciesAndWaits ends the fields of a workload or an add-on.
func (f *Fields) addPoliciesAndWaits(s *report.SourceView, onConflict v1alpha1.ConflictPolicy, warnings []string) {
	f.add("Policies", fmt.Sprintf("on a conflict %s, on deletion or deselection %s", onConflict, s.Source.DeletionPolicy))
	alreadyShown := s.Scheduled.Message + s.Message
	for _, warning := range warnings {
		if !strings.Contains(alreadyShown, warning) {
			*f = append(*f, Field{Label: "Note", Text: warning, Severity: Warning})
		}
	}
	f.addWaits(s)
	f.addActions(s.Actions()...)
}

// addOpenRollout says what a rollout waits for, or why it has failed.
func (f *Fields) addOpenRollout(r report.RolloutView) {
	*f = append(*f, Field{Label: r.Title(), Text: r.Message, Severity: StyleOf(r.State).Severity})
	f.addActions(r.StatusAction())
}

// addWaits adds a source's rollouts, its prunes, the waits that concern all its members, and the claims that it has
// left behind.
func (f *Fields) addWaits(s *report.SourceView) {
	f.add("Rollout strategy", s.Source.Strategy)
	for _, r := range s.Rollouts {
		f.addOpenRollout(r)
	}
	for _, w := range s.WaitsIn("") {
		label := "Waiting"
		if w.IsHeld() {
			label = "Held"
		}
		f.add(label, w.Message)
		f.add("To cancel", w.HowToCancel())
		f.addActions(s.ApprovalActions(w)...)
	}
	members, byMember := cli.GroupBy(s.LeftClaims, func(c v1alpha1.LeftClaim) string { return c.Cluster })
	for _, member := range members {
		var names []string
		for _, claim := range byMember[member] {
			names = append(names, claim.Name)
		}
		f.add("PersistentVolumeClaims left in "+member, strings.Join(names, ", "))
	}
}

func describeSynced(c report.Counts) string {
	return fmt.Sprintf("in sync in %d of %s", c.Synced, text.Plural(c.Placed, "member"))
}

func describeReplicas(r report.Replicas) string {
	return fmt.Sprintf("%d of %s ready", r.Ready, text.Plural(r.Desired, "replica"))
}

func describeScheduling(s v1alpha1.Scheduling) string {
	members := "in every member that matches"
	if s.ClusterCount != nil {
		members = "in " + text.Plural(int(*s.ClusterCount), "member")
	}
	if s.SpreadBy != "" {
		members += ", spread by " + string(s.SpreadBy)
	}
	return members + "; replicas are " + string(cmp.Or(s.ReplicaMode, v1alpha1.ReplicaModeDuplicated))
}

// describeFailover relies on the defaults that the host's API server has filled in.
func describeFailover(f *v1alpha1.Failover) string {
	const never = "it never moves by itself"
	if f == nil {
		return never
	}
	ifSet := func(format string, seconds *int32) string {
		if seconds == nil {
			return ""
		}
		return fmt.Sprintf(format, duration.HumanDuration(time.Duration(*seconds)*time.Second))
	}
	var application, cluster string
	if a := f.Application; a != nil {
		application = text.JoinNonEmpty(", ",
			ifSet("once an instance has been Unhealthy for %s", a.TolerationSeconds),
			ifSet("not counting a start-up of %s at most", a.StartupSeconds))
	}
	if f.Cluster != nil {
		cluster = ifSet("once a member has been down for %s", f.Cluster.TolerationSeconds)
	}
	triggers := cmp.Or(text.JoinNonEmpty("; ", application, cluster), never)
	purge := text.JoinNonEmpty(", ", "purge "+string(f.PurgeMode), ifSet("within %s", f.GracePeriodSeconds))
	return text.JoinNonEmpty("; ", triggers, purge, ifSet("cooldown %s", f.CooldownSeconds))
}

func (f *Fields) addMember(m *report.MemberView) {
	for _, c := range m.Cluster.Status.Conditions {
		state := fmt.Sprintf("%s (%s) since %s", c.Status, c.Reason, report.Timestamp(c.LastTransitionTime.Time))
		field := Field{Label: c.Type, Text: text.JoinNonEmpty(": ", state, c.Message)}
		if c.Type == v1alpha1.ConditionReady && !m.Ready {
			field.Severity = Error
		}
		*f = append(*f, field)
	}
	f.add("What to do", m.Remedy())
	f.addActions(m.Diagnostics()...)
	if m.IsStandby() && !m.Agent.RejectsHost {
		f.add("Standby", "it follows a host that it prefers, and applies this host's sources only while that one is down")
	}
	if m.Agent != nil {
		f.add("Mode", string(m.Mode))
		f.add("Agent", m.Agent.Version)
	}
	f.add("Address", m.Cluster.Spec.APIEndpoint)
	f.add("Discovered in the Secret", m.Cluster.Annotations[v1alpha1.AnnotationDiscoveredFrom])
	if m.CredentialExpiry != nil {
		f.add("Credential expires", report.Timestamp(m.CredentialExpiry.Time))
	}
	f.add("Version", m.KubernetesVersion)
	f.add("Region", m.Region)
	f.add("Zones", strings.Join(m.Zones, ", "))
	f.add("Labels", labels.Set(m.Labels).String())
	f.addActions(m.Actions()...)
}

func newProfile(u *report.ProfileUsage) Object {
	users := text.Plural(len(u.UsedBy), "source")
	o := Object{Ref: ref.Profile.Named(u.Name), Summary: "is used by " + users}
	if !u.Exists {
		o.Status = StatusOf(report.MissingReference)
		o.Summary = fmt.Sprintf("doesn't exist, but is named by %s, whose members keep the last valid revision", users)
	}
	if u.Rollout != nil {
		o.Fields.addOpenRollout(*u.Rollout)
	}
	if u.Exists && (u.Rollout == nil || u.Ready.Reason.IsSpecError()) {
		o.Fields.addCondition(u.Ready)
	}
	if u.HasPlacement {
		o.Fields.add("Its placement selects", cmp.Or(strings.Join(u.Members, ", "), "no member"))
	}
	return o
}
