package removal

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Delay is the deletion delay: the time for which a deletion waits, so that users can cancel it.
type Delay struct {
	Length time.Duration
	// ProcessStart is when the deciding process started. A delay that ended earlier starts again, because it may come from
	// a backup of the host, and users may have cancelled the deletion after that backup was made.
	ProcessStart time.Time
}

// advance returns the start of a delay that runs, or nil if the delay has ended. since is its last start, or nil.
func (d Delay) advance(since *metav1.Time, now time.Time) *metav1.Time {
	switch {
	case since == nil, d.end(since).Before(d.ProcessStart):
		// This rounds up, because the status stores whole seconds and the delay must not end early.
		return new(metav1.NewTime(now.Truncate(time.Second).Add(time.Second)))
	case now.Before(d.end(since)):
		return since
	}
	return nil
}

func (d Delay) end(since *metav1.Time) time.Time {
	return since.Add(d.Length)
}

// earliestEnd returns the earlier of a time, which may be zero, and the end of a delay, whose start may be nil.
func (d Delay) earliestEnd(t time.Time, since *metav1.Time) time.Time {
	if since != nil && (t.IsZero() || d.end(since).Before(t)) {
		return d.end(since)
	}
	return t
}
