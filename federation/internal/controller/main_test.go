package controller

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/process"
)

// TestMain keeps glog from leaving files behind.
func TestMain(m *testing.M) {
	if err := process.SetupLogging(0); err != nil {
		panic(err)
	}
	m.Run()
}
