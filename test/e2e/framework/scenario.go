package framework

import "sync"

// Scenario is a subtest that runs concurrently with others. Each call of next blocks until the test has taken its
// next step.
type Scenario func(e *Env, next func())

// RunScenarios runs all scenarios concurrently and waits for them. They mostly wait, so -parallel doesn't limit them.
// A step is an action that affects every scenario, such as a restart. It is taken once every scenario has called next
// or has ended.
func (e *Env) RunScenarios(scenarios map[string]Scenario, steps ...func()) {
	var running sync.WaitGroup
	arrivals := make([]sync.WaitGroup, len(steps))
	taken := make([]chan struct{}, len(steps))
	over := make(chan struct{})
	for i := range steps {
		arrivals[i].Add(len(scenarios))
		taken[i] = make(chan struct{})
	}
	for name, test := range scenarios {
		running.Go(func() {
			passed := 0
			e.Run(name, func(e *Env) {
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

// RunConcurrently runs subtests concurrently and waits for them. They mostly wait, so -parallel doesn't limit them.
func (e *Env) RunConcurrently(tests map[string]func(*Env)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { e.Run(name, test) })
	}
	running.Wait()
}
