package simulator

import (
	"errors"
	"fmt"
	"maps"
	"net/rpc"
	"slices"
	"time"
)

// Client controls a simulator in another process. It is safe for concurrent use.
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

func query[T any](c *Client, method string, o rpcArgs) (response T, err error) {
	if err := c.rpc.Call(service+"."+method, o, &response); err != nil {
		return response, fmt.Errorf("the simulator's %s: %w", method, err)
	}
	return response, nil
}

func (c *Client) send(method string, o rpcArgs) error {
	_, err := query[struct{}](c, method, o)
	return err
}

// Add starts new members.
func (c *Client) Add(members ...string) ([]Access, error) {
	return c.AddAt(nil, members...)
}

// AddAt is Add for members of another site than the default, for which nil stands.
func (c *Client) AddAt(site *Site, members ...string) ([]Access, error) {
	return query[[]Access](c, "Add", rpcArgs{Members: members, Site: site})
}

// Hang makes members accept connections but neither read nor write on them, as a stopped process does.
func (c *Client) Hang(members ...string) error {
	return c.send("Hang", rpcArgs{Members: members})
}

// Resume undoes Hang.
func (c *Client) Resume(members ...string) error {
	return c.send("Resume", rpcArgs{Members: members})
}

// Kill closes the members' ports and sockets for good. Their counters can still be read.
func (c *Client) Kill(members ...string) error {
	return c.send("Kill", rpcArgs{Members: members})
}

// SetLatency adds latency to every round trip to the members, except the one that opens a TCP connection.
func (c *Client) SetLatency(latency time.Duration, members ...string) error {
	return c.send("SetLatency", rpcArgs{Members: members, Latency: latency})
}

// ResetProbeGaps forgets the gaps between probes that have ended.
func (c *Client) ResetProbeGaps(members ...string) error {
	return c.send("ResetProbeGaps", rpcArgs{Members: members})
}

// Counters returns the counters of each member, in order.
func (c *Client) Counters(members ...string) ([]Counters, error) {
	return query[[]Counters](c, "Counters", rpcArgs{Members: members})
}

// Histories returns the histories of Deployments, by member and then by namespace/name.
func (c *Client) Histories(members ...string) (map[string]map[string]History, error) {
	return query[map[string]map[string]History](c, "Histories", rpcArgs{Members: members})
}

// CountNamespaces returns how many namespaces in the members match a label selector. It scans them all, so don't poll
// with it.
func (c *Client) CountNamespaces(selector string, members ...string) (int, error) {
	return query[int](c, "CountNamespaces", rpcArgs{Members: members, Selector: selector})
}

// Check returns an error if any member has ever had a request that the simulator doesn't support. No figure is valid
// then.
func (c *Client) Check() error {
	calls, err := query[map[string]int](c, "UnknownCalls", rpcArgs{})
	for _, call := range slices.Sorted(maps.Keys(calls)) {
		err = errors.Join(err, fmt.Errorf("the simulator must be taught a call that it had %d times: %s", calls[call], call))
	}
	return err
}
