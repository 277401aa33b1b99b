package main

import (
	"slices"

	"github.com/atoll-federation/atoll/test/bench/internal/onreal"
)

// scenarios run in this order.
var scenarios = slices.Concat(onreal.Scenarios)
