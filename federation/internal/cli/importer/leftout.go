package importer

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/util/text"
)

// reason describes things that are left out. It follows "left out".
type reason string

const (
	duplicateMember    reason = "members that are duplicates of others"
	reservedNamespace  reason = "namespaces that can't be federated"
	federatedNamespace reason = "namespaces that have a FederatedNamespace already"
	systemNamespace    reason = "system namespaces, which are imported only if you name them"
	excluded           reason = "what --exclude names"
	managed            reason = "what has Atoll's ownership labels or annotations"
	usedByAtoll        reason = "the origins of copies, and what join has created"
	terminating        reason = "what is being deleted"
	owned              reason = "what has owner references"
	generated          reason = "what each cluster creates for itself"
	generatedSecrets   reason = "the references to generated token and dockercfg Secrets, and the imagePullSecrets that have one"
	tracking           reason = "the labels and annotations of Kubernetes and other tools"
)

// leftOut records what is not imported. It is safe for concurrent use.
type leftOut struct {
	mu sync.Mutex
	// namespaces has, by reason and name, the namespaces in which something of that name was left out.
	namespaces map[reason]map[string]sets.Set[string]
}

// add records one thing. namespace is empty for what is in none.
func (l *leftOut) add(why reason, name, namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.namespaces == nil {
		l.namespaces = map[reason]map[string]sets.Set[string]{}
	}
	if l.namespaces[why] == nil {
		l.namespaces[why] = map[string]sets.Set[string]{}
	}
	if l.namespaces[why][name] == nil {
		l.namespaces[why][name] = sets.New[string]()
	}
	l.namespaces[why][name].Insert(namespace)
}

// lines returns one message for each reason.
func (l *leftOut) lines() (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, why := range slices.Sorted(maps.Keys(l.namespaces)) {
		var items []string
		for _, name := range sortedKeys(l.namespaces[why]) {
			in := sets.List(l.namespaces[why][name])
			if len(in) > 1 {
				name += fmt.Sprintf(" in %d namespaces", len(in))
			} else if in[0] != "" {
				name += " in " + in[0]
			}
			items = append(items, cli.Line(name))
		}
		lines = append(lines, fmt.Sprintf("left out %s: %s", why, text.List(items)))
	}
	return lines
}
