package ui

import (
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// emptyNotice says what to do about a list that has no items. It returns nil for any other.
func (b builder) emptyNotice(f filter, items int) *notice {
	fleet := b.fleet
	add := func(title, text, label, args string) *notice {
		return &notice{Title: title, Text: text, Fields: []field{b.command(report.Action{Label: label, Args: args})}}
	}
	switch {
	case len(fleet.Members) == 0 && !fleet.MembersHidden && (f.kind == "" || f.kind == ref.Member):
		return add("No members yet", "A member is a cluster that Atoll delivers to.",
			"Add a member", "join NAME --member-context CONTEXT")
	case items > 0:
		return nil
	case f.IsSet():
		return &notice{Title: "Nothing matches", Link: link{Text: "Clear the search and the filters", Href: b.base() + b.path}}
	case f.kind == ref.Workload, f.kind == "" && fleet.MembersHidden:
		return add("No workloads yet", "A workload is an application that Atoll runs in members, and moves when one fails.",
			"Wrap your manifests, then apply the result", "wrap NAME -n NAMESPACE -f FILE")
	case f.kind == ref.Addon:
		return add("No add-ons yet", "An add-on is software for a whole cluster, such as CRDs or an ingress controller.",
			"Wrap its manifests, then apply the result", "wrap NAME --addon -f FILE")
	case f.kind == ref.Profile:
		return add("No profiles yet", "A profile is a baseline that namespaces share, such as a quota and network policies.",
			"Find the baselines that a member has", "import --help")
	}
	return add("No namespaces yet", "Atoll keeps a federated namespace, with its baseline, in the members that you choose.",
		"Add a namespace", "federate NAMESPACE")
}
