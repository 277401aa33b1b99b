package simulator

import (
	"errors"
	"fmt"
	"maps"
	"net/rpc"
	"slices"
	"time"
)

// Client steers a simulator in another process. It is safe for concurrent use.
type Client struct {
	rpc *rpc.Client
}

// Dial connects to the simulator that serves on a port of 127.0.0.1.
func Dial(port int) (*Client, error) {
	client, err := rpc.Dial("tcp", controlAddress(port))
	if err != nil {
		return nil, err
	}
	return &Client{client}, nil
}

// Close ends the simulator.
func (c *Client) Close() error {
	return c.rpc.Close()
}

func ask[T any](c *Client, method string, o order) (answer T, err error) {
	if err := c.rpc.Call(service+"."+method, o, &answer); err != nil {
		return answer, fmt.Errorf("the simulator's %s: %w", method, err)
	}
	return answer, nil
}

func (c *Client) tell(method string, o order) error {
	_, err := ask[struct{}](c, method, o)
	return err
}

// Add starts new members.
func (c *Client) Add(members ...string) ([]Access, error) {
	return ask[[]Access](c, "Add", order{Members: members})
}

// Hang makes members take connections, and hear and say nothing on them, as a stopped process does.
func (c *Client) Hang(members ...string) error {
	return c.tell("Hang", order{Members: members})
}

// Resume undoes Hang.
func (c *Client) Resume(members ...string) error {
	return c.tell("Resume", order{Members: members})
}

// Kill closes the members' ports and sockets for good. Their counters can still be read.
func (c *Client) Kill(members ...string) error {
	return c.tell("Kill", order{Members: members})
}

// SetLatency adds to every round trip to the members, but for that which opens a TCP connection.
func (c *Client) SetLatency(latency time.Duration, members ...string) error {
	return c.tell("SetLatency", order{Members: members, Latency: latency})
}

// ResetProbeGaps forgets the gaps between probes that have ended.
func (c *Client) ResetProbeGaps(members ...string) error {
	return c.tell("ResetProbeGaps", order{Members: members})
}

// Counters returns those of each member, in order.
func (c *Client) Counters(members ...string) ([]Counters, error) {
	return ask[[]Counters](c, "Counters", order{Members: members})
}

// Histories returns those of Deployments, by member and then by namespace/name.
func (c *Client) Histories(members ...string) (map[string]map[string]History, error) {
	return ask[map[string]map[string]History](c, "Histories", order{Members: members})
}

// CountNamespaces returns how many in all the members match a label selector. It looks at each, so it is no
// call to poll with.
func (c *Client) CountNamespaces(selector string, members ...string) (int, error) {
	return ask[int](c, "CountNamespaces", order{Members: members, Selector: selector})
}

// Check fails if any member has ever had a call that the simulator doesn't know. No figure counts then.
func (c *Client) Check() error {
	calls, err := ask[map[string]int](c, "UnknownCalls", order{})
	for _, call := range slices.Sorted(maps.Keys(calls)) {
		err = errors.Join(err, fmt.Errorf("the simulator must be taught a call that it had %d times: %s", calls[call], call))
	}
	return err
}
