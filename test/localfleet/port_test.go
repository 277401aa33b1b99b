package localfleet

import (
	"net"
	"runtime"
	"testing"
)

func TestFreePortIsFreeAndStaysReserved(t *testing.T) {
	port, err := FreePort()
	must(t, err)
	listener, err := net.Listen("tcp", address(port))
	must(t, err)
	must(t, listener.Close())
	runtime.GC()
	wantError(t, reserve(port), "address already in use")
}
