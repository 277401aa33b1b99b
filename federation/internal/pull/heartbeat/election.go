package heartbeat

import "slices"

// Everything in this file is pure.

const (
	// beatsToSwitch in a row must fail for the agent to leave a host, or succeed for it to return to one.
	beatsToSwitch = 3

	noHost = -1
)

// ballot is what the election knows of one host.
type ballot struct {
	// good counts the latest beats in a row that were answered and accepted, and bad those that were not.
	good, bad int
	// denied counts the latest in a row that were turned away, which is more than having no answer. A server
	// that is starting does so too, for a moment.
	denied int
	// barred is set while the host says that it refuses the agent, or is of another federation.
	barred bool
	// incumbent is whether the announce there names that host as the leader.
	incumbent bool
}

func (b ballot) after(accepted, denied bool) ballot {
	if b.denied++; !denied {
		b.denied = 0
	}
	if accepted {
		b.good, b.bad = b.good+1, 0
	} else {
		b.good, b.bad = 0, b.bad+1
	}
	return b
}

func (b ballot) usable() bool { return b.good > 0 && !b.barred }
func (b ballot) lost() bool   { return b.bad >= beatsToSwitch }

// elect returns the position of the host to follow, given the one that is followed. Either may be noHost.
func elect(current int, hosts []ballot) int {
	if current == noHost || hosts[current].barred {
		return electAnew(hosts)
	}
	if i := slices.IndexFunc(hosts[:current], func(b ballot) bool { return b.usable() && b.good >= beatsToSwitch }); i >= 0 {
		return i
	}
	if !hosts[current].lost() {
		return current
	}
	if i := slices.IndexFunc(hosts, ballot.usable); i >= 0 {
		return i
	}
	if hosts[current].denied >= beatsToSwitch {
		return noHost
	}
	return current // its last Works are better than none
}

// electAnew doesn't take whichever host answers first: it waits for those before it to be lost. It goes on
// with the host that the last agent followed once each of those has had a beat, so a restart is no short cut
// for a host that comes and goes. A standby that was away may still be named from an earlier time, so of two
// that are named, the preferred one counts.
func electAnew(hosts []ballot) int {
	first := slices.IndexFunc(hosts, ballot.usable)
	if first < 0 {
		return noHost
	}
	for i := len(hosts) - 1; i > first && !hosts[first].incumbent && hosts[first].good < beatsToSwitch; i-- {
		if h := hosts[i]; h.incumbent && !h.barred && h.bad == 0 {
			first = i
			break
		}
	}
	for _, before := range hosts[:first] {
		if !before.lost() && (before.good+before.bad == 0 || !hosts[first].incumbent) {
			return noHost
		}
	}
	if !hosts[first].usable() {
		return noHost
	}
	return first
}
