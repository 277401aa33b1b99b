package fanout

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// toolPrefix matches what kind, k3d, EKS, GKE and kubeadm put before a cluster's name to name its context.
var toolPrefix = regexp.MustCompile(`^(kind-|k3d-|arn:aws[a-z-]*:eks:[^:]+:[^:]+:cluster/|gke_[^_]+_[^_]+_|[^@]+@)$`)

// matchingContexts returns the contexts that may be a member's: the one with its name, then those with its name after a
// tool's prefix, and then those with its address. Each group is sorted.
func matchingContexts(kubeconfig *clientcmdapi.Config, member Member) []string {
	var exact, prefixed, addressed []string
	for _, name := range slices.Sorted(maps.Keys(kubeconfig.Contexts)) {
		prefix, endsWithName := strings.CutSuffix(name, member.Name)
		cluster := kubeconfig.Clusters[kubeconfig.Contexts[name].Cluster]
		switch {
		case name == member.Name:
			exact = append(exact, name)
		case endsWithName && toolPrefix.MatchString(prefix):
			prefixed = append(prefixed, name)
		case cluster != nil && hasAddress(member, cluster.Server):
			addressed = append(addressed, name)
		}
	}
	return slices.Concat(exact, prefixed, addressed)
}

func hasAddress(member Member, server string) bool {
	server = normalizeAddress(server)
	return server != "" && slices.ContainsFunc(member.Addresses, func(a string) bool { return normalizeAddress(a) == server })
}

// normalizeAddress returns the same text for all spellings of an HTTPS URL, and "" for anything else. The path counts,
// because a gateway serves many clusters.
func normalizeAddress(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" || u.Host == "" {
		return ""
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), "443")) + strings.TrimRight(u.Path, "/")
}
