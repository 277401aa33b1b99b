package main

import (
	"slices"

	"github.com/atoll-federation/atoll/test/bench/internal/rig"
)

// scenarios run in this order.
var scenarios = slices.Concat[[]rig.Scenario]()
