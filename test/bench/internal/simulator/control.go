package simulator

import (
	"fmt"
	"maps"
	"net"
	"net/rpc"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// Serve runs a simulator with no members, for the one Client that connects to a port of 127.0.0.1. It returns when that
// client disconnects.
func Serve(port int) error {
	f, err := newFleet()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", controlAddress(port))
	if err != nil {
		return err
	}
	conn, err := listener.Accept()
	_ = listener.Close() // nothing was written
	if err != nil {
		return err
	}
	return f.serveControl(conn)
}

func controlAddress(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}

func (f *fleet) serveControl(conn net.Conn) error {
	server := rpc.NewServer()
	if err := server.RegisterName(service, control{f}); err != nil {
		return err
	}
	server.ServeConn(conn)
	for _, m := range f.members {
		m.kill()
	}
	return nil
}

const service = "Simulator"

// control is the server side of a Client. The methods of Client describe what its methods do.
type control struct{ fleet *fleet }

// rpcArgs is the argument of every call. It is an alias, because net/rpc accepts only types that are exported or
// unnamed.
type rpcArgs = struct {
	Members  []string
	Latency  time.Duration
	Selector string
	Site     *Site
}

func (c control) Add(o rpcArgs, added *[]Access) error {
	for _, name := range o.Members {
		access, err := c.fleet.add(name, o.Site)
		if err != nil {
			return err
		}
		*added = append(*added, access)
	}
	return nil
}

func (c control) Hang(o rpcArgs, _ *struct{}) error {
	return c.fleet.each(o.Members, func(_ string, m *member) { m.network.hang() })
}

func (c control) Resume(o rpcArgs, _ *struct{}) error {
	return c.fleet.each(o.Members, func(_ string, m *member) { m.network.resume() })
}

func (c control) Kill(o rpcArgs, _ *struct{}) error {
	return c.fleet.each(o.Members, func(_ string, m *member) { m.kill() })
}

func (c control) SetLatency(o rpcArgs, _ *struct{}) error {
	return c.fleet.each(o.Members, func(_ string, m *member) { m.network.latency.Store(int64(o.Latency)) })
}

func (c control) ResetProbeGaps(o rpcArgs, _ *struct{}) error {
	return c.fleet.each(o.Members, func(_ string, m *member) { m.tally.count(func(c *Counters) { c.LongestProbeGap = 0 }) })
}

func (c control) Counters(o rpcArgs, counters *[]Counters) error {
	return c.fleet.each(o.Members, func(_ string, m *member) { *counters = append(*counters, m.tally.read()) })
}

func (c control) Histories(o rpcArgs, histories *map[string]map[string]History) error {
	return c.fleet.each(o.Members, func(name string, m *member) { (*histories)[name] = m.tally.readHistories() })
}

func (c control) CountNamespaces(o rpcArgs, count *int) error {
	selector, err := labels.Parse(o.Selector)
	if err != nil {
		return fmt.Errorf("the selector %q: %w", o.Selector, err)
	}
	return c.fleet.each(o.Members, func(_ string, m *member) {
		found, _ := m.store.list(filter{kind: namespaces, selector: selector})
		*count += len(found)
	})
}

func (c control) UnknownCalls(_ rpcArgs, calls *map[string]int) error {
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	maps.Copy(*calls, c.fleet.unknown)
	return nil
}
