package main

import (
	"slices"

	"github.com/atoll-federation/atoll/test/bench/internal/onreal"
	"github.com/atoll-federation/atoll/test/bench/internal/simulated"
)

// scenarios run in this order.
var scenarios = slices.Concat(onreal.Scenarios, simulated.Scenarios())
