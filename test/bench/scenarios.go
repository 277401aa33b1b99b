package main

import (
	"slices"

	"github.com/atoll-federation/atoll/test/bench/internal/realfleet"
	"github.com/atoll-federation/atoll/test/bench/internal/simulated"
)

// scenarios run in this order.
var scenarios = slices.Concat(realfleet.Scenarios, simulated.Scenarios())
