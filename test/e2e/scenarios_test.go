package e2e

import (
	"sync"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// scenario is a subtest that runs beside others. Each call of next returns after the test's next step.
type scenario func(e *env, next func())

// route is the members that a workload begins in and may move to.
type route struct{ from, to *testbed.Cluster }

// along returns each test for each route, under a name that tells them apart.
func along(tests map[string]func(*env, route, func()), routes ...route) map[string]scenario {
	scenarios := map[string]scenario{}
	for name, test := range tests {
		for _, r := range routes {
			scenarios[name+"/"+r.from.Name+" to "+r.to.Name] = func(e *env, next func()) { test(e, r, next) }
		}
	}
	return scenarios
}

// sideBySide runs scenarios all at once, and waits for them. They mostly wait, so -parallel doesn't limit them.
//
// Steps are what concerns them all, such as a restart. Each is taken once every scenario has called next or has ended.
func (e *env) sideBySide(scenarios map[string]scenario, steps ...func()) {
	var running sync.WaitGroup
	arrivals, taken, over := make([]sync.WaitGroup, len(steps)), make([]chan struct{}, len(steps)), make(chan struct{})
	for i := range steps {
		arrivals[i].Add(len(scenarios))
		taken[i] = make(chan struct{})
	}
	for name, test := range scenarios {
		running.Go(func() {
			passed := 0
			e.run(name, func(e *env) {
				test(e, func() {
					arrivals[passed].Done()
					passed++
					select {
					case <-taken[passed-1]:
					case <-over:
						e.Fatal("a step of the test has failed")
					}
				})
			})
			for ; passed < len(steps); passed++ {
				arrivals[passed].Done()
			}
		})
	}
	defer running.Wait()
	defer close(over)
	for i, step := range steps {
		arrivals[i].Wait()
		step()
		close(taken[i])
	}
	running.Wait()
}
