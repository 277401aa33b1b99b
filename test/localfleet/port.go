package localfleet

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

const loopback = "127.0.0.1"

// These ports lie below the default ephemeral ranges of Linux, macOS and
// gVisor, so no outgoing connection takes one.
const firstPort, lastPort = 11000, 15999

// reservations keeps the reserving sockets from being garbage collected.
var reservations sync.Map

// FreePort returns a TCP port that is free on 127.0.0.1. No other call, in any
// process, returns the same port until this process ends, so a server can be
// killed and started on it again.
func FreePort() (int, error) {
	var err error
	for range 200 {
		port := firstPort + rand.IntN(lastPort-firstPort+1)
		err = reserve(port)
		if err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("found no free port from %d to %d: %w", firstPort, lastPort, err)
}

// reserve holds the UDP port of the same number as a lock: it is exclusive
// across processes, is released on exit, and leaves the TCP port free.
func reserve(port int) error {
	lock, err := net.ListenPacket("udp4", address(port))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp4", address(port))
	if err != nil {
		_ = lock.Close()
		return err
	}
	reservations.Store(port, lock)
	return listener.Close()
}

func address(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}
