package orphans

import (
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
)

// The reasons why an object is an orphan.
const (
	sourceGone = "SourceGone"
	notPlaced  = "NotPlaced"
	notListed  = "NotListed"
	unjoined   = "Unjoined"
)

// judge returns why a marked object in a registered member is an orphan, or nothing if it is none. doubtful is
// set if that depends on a source whose placement is more likely a slip than a wish, or can't be known.
func judge(object delivery.Marked, member *v1alpha1.Cluster, sources map[string]*v1alpha1.FederatedNamespace, outlooks map[string]namespace.Outlook) (reason string, doubtful bool) {
	name, isNamespaces := strings.CutPrefix(string(object.Source()), "FederatedNamespace/")
	outlook, exists := outlooks[name]
	intent, placed := outlook.Intents[member.Name]
	switch {
	case !isNamespaces:
		// A copied label, or the mark of a kind of source that a later release has.
		return "", false
	case !exists:
		return sourceGone, false
	case outlook.Frozen, !placed && (outlook.Reason == v1alpha1.ReasonNoClusters || isRegionUnknown(sources[name], member)):
		return "", true
	case !placed:
		return notPlaced, false
	case intent.Removal != nil, intent.Bundle.Tends(object):
		// A removal can still be called off, and then the source needs its marks.
		return "", false
	}
	return notListed, false
}

func isRegionUnknown(source *v1alpha1.FederatedNamespace, member *v1alpha1.Cluster) bool {
	return source.Spec.Placement != nil && source.Spec.Placement.Regions != nil && member.Status.Region == ""
}
