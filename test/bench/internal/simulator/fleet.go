// Package simulator stands in for more members than one machine has room for real API servers. Each member has
// its own port on 127.0.0.1, its own cluster ID and its own objects, and speaks HTTP/2 over TLS.
//
// It guarantees that:
//   - an answer has the encoding, the headers and the fields that kube-apiserver gives it, so a client pays for
//     it what it would pay for a real one;
//   - preconditions fail as they do there;
//   - a call that it doesn't know is refused and counted.
//
// It is no API server. It applies only Namespaces and Deployments, each for one field manager, and lists other
// built-in kinds as empty. It admits and validates nothing, stores nothing on disk, and takes no time to answer.
// A Deployment is ready at once, and what is deleted is gone at once.
package simulator

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"maps"
	"strings"
	"sync"

	certutil "k8s.io/client-go/util/cert"
)

const (
	loopback = "127.0.0.1"
	// tokenLength is about the length of a ServiceAccount's token.
	tokenLength = 900
)

// Access is what a client needs to reach a member.
type Access struct {
	Name, Endpoint, Token string
	CA                    []byte
}

// fleet is all the members of a process, and what they share.
type fleet struct {
	ca     []byte
	cert   tls.Certificate
	shapes *shapes

	mu      sync.Mutex
	members map[string]*member
	unknown map[string]int
}

func newFleet() (*fleet, error) {
	chain, key, err := certutil.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return nil, err
	}
	cert, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, err
	}
	return &fleet{ca: chain, cert: cert, shapes: newShapes(), members: map[string]*member{}, unknown: map[string]int{}}, nil
}

func (f *fleet) add(name string, site *Site) (Access, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members[name] != nil {
		return Access{}, fmt.Errorf("the simulated member %s exists already", name)
	}
	random := rand.Text()
	token := strings.Repeat(random, tokenLength/len(random))
	m, err := startMember(f, token, site)
	if err != nil {
		return Access{}, fmt.Errorf("starting the simulated member %s: %w", name, err)
	}
	f.members[name] = m
	return Access{Name: name, Endpoint: "https://" + m.address, Token: token, CA: f.ca}, nil
}

// each visits the named members, or none of them if one doesn't exist.
func (f *fleet) each(names []string, visit func(name string, m *member)) error {
	f.mu.Lock()
	members := maps.Clone(f.members)
	f.mu.Unlock()
	for _, name := range names {
		if members[name] == nil {
			return fmt.Errorf("there is no simulated member %s", name)
		}
	}
	for _, name := range names {
		visit(name, members[name])
	}
	return nil
}

// recordUnknown counts an unsupported request. It keeps the text of only the first few distinct ones.
func (f *fleet) recordUnknown(call string) {
	const kept = 10
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unknown[call] == 0 && len(f.unknown) >= kept {
		call = "others"
	}
	f.unknown[call]++
}
