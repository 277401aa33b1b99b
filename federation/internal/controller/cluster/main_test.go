package cluster

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/logging"
)

// TestMain keeps glog from leaving files behind.
func TestMain(m *testing.M) {
	if err := logging.Setup(0); err != nil {
		panic(err)
	}
	m.Run()
}
