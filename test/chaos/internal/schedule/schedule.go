// Package schedule makes the steps of a chaos run. They are a pure function of a seed and a length.
package schedule

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/atoll-federation/atoll/test/chaos/internal/proxy"
)

const (
	// beat is the time between steps.
	beat = 300 * time.Millisecond
	// faultPeriod is the time between faults, unless a schedule is too short for one of each.
	faultPeriod = 2700 * time.Millisecond
	// patience outlasts any client's, so that the time-out is the client's own.
	patience = 2 * time.Minute
)

// Schedule is what a run does.
type Schedule struct {
	// Opening makes the first wishes, which converge before any fault.
	Opening []Step
	// Steps end by putting back each profile and origin that is missing, so that every source can converge.
	Steps []Step
}

type generator struct {
	*rand.Rand
	wishes
	steps []Step
	// serial makes each value new, so that no old write can pass for a later one.
	serial int
}

// New returns a schedule whose pauses add up to about length. It has each kind of fault at least once.
func New(seed uint64, length time.Duration) Schedule {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.open()
	s := Schedule{Opening: g.steps}
	g.steps = nil

	faults := g.deal(length)
	beats := int(length / beat)
	for i, dealt := 0, 0; i < beats || dealt < len(faults); i++ {
		// The last fifth has no new fault, so that few outlast the schedule.
		if dealt < len(faults) && i*len(faults)*5 >= dealt*beats*4 {
			g.add(0, faults[dealt])
			if dealt++; faults[dealt-1].Kind == Disturb {
				g.touchEveryMember()
			}
		}
		g.step()
	}
	g.add(0, Bystander{Member: pick(g, Members...), Ref: g.wishedName()})
	g.mend()
	s.Steps = g.steps
	return s
}

func (g *generator) add(pause time.Duration, action fmt.Stringer) {
	g.steps = append(g.steps, Step{pause, action})
}

func pick[T any](g *generator, among ...T) T {
	return among[g.IntN(len(among))]
}

func (g *generator) seconds(least, most int) time.Duration {
	return time.Duration(least*10+g.IntN((most-least)*10+1)) * time.Second / 10
}

func (g *generator) step() {
	switch roll := g.IntN(100); {
	case roll < 45:
		g.add(beat, g.editNamespace(pick(g, g.namespaces...)))
	case roll < 65:
		g.add(beat, g.editWorkload(pick(g, g.workloads...)))
	case roll < 73:
		g.add(beat, g.editShared(pick(g, g.shared...)))
	case roll < 90:
		kind := pick(g, "ConfigMap", "ConfigMap", "ConfigMap", "Secret", "ResourceQuota", "Role", "Deployment", "Namespace")
		g.add(beat, Drift{pick(g, Members...), kind, g.IntN(1000), pick(g, Change, Change, Unlabel, Remove)})
	case roll < 96:
		g.add(beat, Bystander{Member: pick(g, Members...), Ref: Ref{"ConfigMap", pick(g, g.namespaces...).name, fmt.Sprint("bystander-", g.next())}})
	default:
		g.add(beat, Bystander{pick(g, Members...), g.wishedName(), g.seconds(1, 4)})
	}
}

func (g *generator) next() int {
	g.serial++
	return g.serial
}

// deal returns the faults in their order. Starting an API server takes seconds of a processor, so the faults that need
// it come once a minute.
func (g *generator) deal(length time.Duration) (faults []Fault) {
	// A short schedule has short faults.
	most := min(max(int(length/time.Second)/6, 3), 9)
	for range 1 + length/(time.Minute+time.Second) {
		faults = append(faults,
			Fault{Kind: Kill, Target: Host, For: g.seconds(0, 2)},
			Fault{Kind: Kill, Target: pick(g, Members...), For: g.seconds(0, most)},
			Fault{Kind: Rebuild, Target: pick(g, Members...), For: g.seconds(0, 2)})
	}
	// The first lost request is one to a member, where the checker follows it up.
	light := g.lightFaults(most, Members)
	for total := max(len(faults)+len(light), int(length/faultPeriod)); len(faults) < total; light = g.lightFaults(most, routes) {
		faults = append(faults, light[:min(len(light), total-len(faults))]...)
	}
	g.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// lightFaults returns one of each, in a random order. lossy are the proxies that may lose a request.
func (g *generator) lightFaults(most int, lossy []string) []Fault {
	faults := []Fault{
		{Kind: Hang, Target: pick(g, Members...), For: g.seconds(2, most+1)},
		{Kind: Crash, Target: Manager, For: g.seconds(0, most/2)},
		{Kind: Crash, Target: Agent, For: g.seconds(0, most)},
		// An API server remembers a good token for 10 s, so only a longer gap has it refused while it is in use.
		{Kind: Rotate, Target: pick(g, Rotated, AgentToHost), For: g.seconds(most-3, 2*most-3)},
	}
	for _, trouble := range []proxy.Trouble{proxy.Throttle, proxy.Fail, proxy.LoseRequest, proxy.LoseAnswer, proxy.CutWatches} {
		targets := routes
		if trouble == proxy.LoseRequest {
			targets = lossy
		}
		faults = append(faults, Fault{
			Kind: Disturb, Target: pick(g, targets...), For: g.seconds(2, most),
			Mischief: proxy.Mischief{Trouble: trouble, Percent: pick(g, 40, 70, 100), Hold: pick(g, 0, time.Second, 3*time.Second, patience)},
		})
	}
	g.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}
