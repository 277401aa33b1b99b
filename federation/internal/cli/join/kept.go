package join

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/join/hostfile"
)

// annotationKept holds kept, on a Pull member's Cluster.
const annotationKept = v1alpha1.KeyPrefix + "join-flags"

// kept are the flags that a repeat must not forget: it would cut the agent off, and in a member that can't
// be reached nothing else records them. Fields may be added, but never changed.
type kept struct {
	Image      string `json:"image,omitempty"`
	Endpoint   string `json:"hostEndpoint,omitempty"`
	Authority  []byte `json:"hostCA,omitempty"`
	ServerName string `json:"hostTLSServerName,omitempty"`
	ProxyURL   string `json:"hostProxyURL,omitempty"`
	Position   int    `json:"hostPosition,omitempty"`
	Count      int    `json:"hostCount,omitempty"`
	// Vacant are the positions up to Count that the member had no host in, as after an unjoin.
	Vacant []int `json:"vacantPositions,omitempty"`
}

// over returns what a Cluster, which may be nil, has kept, with the given flags in its place.
func (p pullFlags) over(cluster *v1alpha1.Cluster) (k kept, err error) {
	if cluster != nil && cluster.Annotations[annotationKept] != "" {
		if err = json.Unmarshal([]byte(cluster.Annotations[annotationKept]), &k); err == nil {
			err = k.check()
		}
		if err != nil {
			return k, fmt.Errorf("the annotation %s of the Cluster %s is faulty; remove it, and give the flags again: %w", annotationKept, cluster.Name, err)
		}
	}
	override(&k.Image, p.image, p.changed(flagImage))
	override(&k.Endpoint, p.endpoint, p.changed(flagEndpoint))
	override(&k.ServerName, p.serverName, p.changed(flagServerName))
	override(&k.ProxyURL, p.proxyURL, p.changed(flagProxyURL))
	override(&k.Position, p.position, p.changed(flagPosition))
	override(&k.Count, p.count, p.changed(flagCount))
	override(&k.Vacant, nil, p.changed(flagCount))
	override(&k.Authority, nil, p.changed(flagAuthority))
	if p.changed(flagCount) && k.Count < k.Position {
		return k, fmt.Errorf("--host-count is %d, but this host joined with --host-position %d: give both", k.Count, k.Position)
	}
	if p.authorityFile != "" {
		if k.Authority, err = hostfile.ReadAuthority(p.authorityFile); err != nil {
			return k, fmt.Errorf("--host-ca-file: %w", err)
		}
	}
	return k, nil
}

func override[T any](field *T, value T, given bool) {
	if given {
		*field = value
	}
}

// seats returns this host's position, and those of all of the agent's hosts.
func (k kept) seats() (own int, all []int) {
	own = max(k.Position, 1)
	for position := 1; position <= max(k.Count, own); position++ {
		if position == own || !slices.Contains(k.Vacant, position) {
			all = append(all, position)
		}
	}
	return own, all
}

// withSeats notes what was seen in the member, for a later repeat that can't see it.
func (k kept) withSeats(own int, all []int) kept {
	k.Position, k.Count, k.Vacant = 0, 0, nil
	if last := slices.Max(all); last > 1 {
		k.Position, k.Count = own, last
	}
	for position := 1; position < k.Count; position++ {
		if !slices.Contains(all, position) {
			k.Vacant = append(k.Vacant, position)
		}
	}
	return k
}

// check is for values that may have been edited since their flags were checked.
func (k kept) check() error {
	if min(k.Position, k.Count) < 0 || max(k.Position, k.Count) > maxHosts {
		return fmt.Errorf("an agent has from 1 to %d hosts", maxHosts)
	}
	return pullFlags{
		image: k.Image, endpoint: k.Endpoint, serverName: k.ServerName, proxyURL: k.ProxyURL,
		changed: func(string) bool { return false },
	}.check()
}

// String is empty if there is nothing to keep.
func (k kept) String() string {
	encoded, _ := json.Marshal(k) // strings and numbers
	if string(encoded) == "{}" {
		return ""
	}
	return string(encoded)
}
