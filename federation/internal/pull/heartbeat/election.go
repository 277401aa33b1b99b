package heartbeat

import "slices"

const (
	// switchThreshold is how many consecutive heartbeats must fail before the agent leaves a host, or succeed before it
	// returns to one.
	switchThreshold = 3

	// noHost is the index that means "no host".
	noHost = -1
)

// candidate is what the election knows about one host.
type candidate struct {
	// successes counts the consecutive heartbeats that the host accepted, and failures those that it didn't.
	successes int
	failures  int
	// denials counts the consecutive failures in which the host responded, but denied the agent. A starting API server
	// also does that for a moment.
	denials int
	// ineligible is true while the host's agent config doesn't accept this cluster, or names another federation.
	ineligible bool
	// incumbent is true if the announce on this host names this host as the leader.
	incumbent bool
}

// afterHeartbeat returns the candidate after one more heartbeat.
func (c candidate) afterHeartbeat(accepted, denied bool) candidate {
	if denied {
		c.denials++
	} else {
		c.denials = 0
	}
	if accepted {
		c.successes++
		c.failures = 0
	} else {
		c.failures++
		c.successes = 0
	}
	return c
}

func (c candidate) isUsable() bool { return c.successes > 0 && !c.ineligible }
func (c candidate) isStable() bool { return c.isUsable() && c.successes >= switchThreshold }
func (c candidate) isLost() bool   { return c.failures >= switchThreshold }
func (c candidate) wasTried() bool { return c.successes+c.failures > 0 }

// elect returns the index of the host to follow, given the current one. Either may be noHost. The hosts are in order of
// preference.
func elect(current int, hosts []candidate) int {
	if current == noHost || hosts[current].ineligible {
		return electWithoutLeader(hosts)
	}
	if preferred := slices.IndexFunc(hosts[:current], candidate.isStable); preferred >= 0 {
		return preferred
	}
	if !hosts[current].isLost() {
		return current
	}
	if next := slices.IndexFunc(hosts, candidate.isUsable); next >= 0 {
		return next
	}
	if hosts[current].denials >= switchThreshold {
		return noHost
	}
	return current // an unreachable host's last Works are better than none
}

// electWithoutLeader elects a host when the agent follows none, as after a restart.
//
// It doesn't take the host that responds first, but waits until all preferred hosts are lost. The exception is the
// incumbent, which the previous agent followed: it is elected as soon as every preferred host has been tried. So a
// restart doesn't let a flapping host skip switchThreshold.
//
// A standby host that was unreachable may still be marked as the incumbent from an earlier time. So if the first usable
// host is an incumbent too, it wins.
func electWithoutLeader(hosts []candidate) int {
	choice := slices.IndexFunc(hosts, candidate.isUsable)
	if choice < 0 {
		return noHost
	}
	if !hosts[choice].incumbent && !hosts[choice].isStable() {
		for i := len(hosts) - 1; i > choice; i-- {
			if host := hosts[i]; host.incumbent && !host.ineligible && host.failures == 0 {
				choice = i
				break
			}
		}
	}
	for _, preferred := range hosts[:choice] {
		mayBeSkipped := preferred.isLost() || (hosts[choice].incumbent && preferred.wasTried())
		if !mayBeSkipped {
			return noHost
		}
	}
	if !hosts[choice].isUsable() {
		return noHost
	}
	return choice
}
