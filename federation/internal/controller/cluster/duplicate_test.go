package cluster

import (
	"testing"
	"time"
)

func TestASecondNameGetsNothingWhenTheMemberIsRebuilt(t *testing.T) {
	withFleet(t, func(f *fleet) {
		member := newStub("a")
		f.join("m", member)
		f.expect(2*time.Second, "0s m Healthy")
		f.join("again", member)
		f.expect(4*time.Second, "2s again DuplicateCluster")
		// The second name is probed first, at 7s.
		member.route(kubeSystem, identify("b"))
		advance(f.clock, time.Minute)
		f.expectSessions("again", 0, false)
		f.expectSessions("m", 2, true)
	})
}

func TestARestartKeepsTheHolderAmongClustersOfOneSecond(t *testing.T) {
	for _, suspended := range []string{"again", "m"} {
		t.Run(suspended+" is suspended", func(t *testing.T) {
			withFleet(t, func(f *fleet) {
				member := newStub("a")
				f.join("m", member)
				f.join("again", member)
				f.accept(suspended, false)
				f.expect(time.Minute, "0s m Healthy", "0s again DuplicateCluster", "0s "+suspended+" NotAccepted")
				f.restart()
				f.expect(time.Minute)
			})
		})
	}
}

func TestASecondNameStaysOutWhenTheFirstSeesTheRebuildFirst(t *testing.T) {
	withFleet(t, func(f *fleet) {
		member := newStub("a")
		f.join("m", member)
		f.expect(2*time.Second, "0s m Healthy")
		f.join("again", member)
		f.expect(time.Second, "2s again DuplicateCluster")
		member.route(kubeSystem, identify("b"))
		f.expect(time.Minute, "5s m Healthy", "5s again DuplicateCluster")
		f.expectSessions("again", 0, false)
	})
}
