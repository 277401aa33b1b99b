package cluster

import (
	"testing"
	"time"

	"github.com/atoll-federation/atoll/test/fakemember"
)

func TestADuplicateGetsNothingWhenTheMemberIsRebuilt(t *testing.T) {
	withPushFixture(t, func(f *pushFixture) {
		server := fakemember.New("a")
		f.join("m", server)
		f.expect(2*time.Second, "0s m Healthy")
		f.join("again", server)
		f.expect(4*time.Second, "2s again DuplicateCluster")
		// The duplicate is probed first, at 7s.
		server.Handle(fakemember.KubeSystemPath, fakemember.ClusterID("b"))
		f.advance(time.Minute)
		f.expectSessions("again", 0, false)
		f.expectSessions("m", 2, true)
	})
}

func TestARestartKeepsThePrimaryAmongClustersCreatedInOneSecond(t *testing.T) {
	for _, suspended := range []string{"again", "m"} {
		t.Run(suspended+" is suspended", func(t *testing.T) {
			withPushFixture(t, func(f *pushFixture) {
				server := fakemember.New("a")
				f.join("m", server)
				f.join("again", server)
				f.accept(suspended, false)
				f.expect(time.Minute, "0s m Healthy", "0s again DuplicateCluster", "0s "+suspended+" NotAccepted")
				f.restart()
				f.expect(time.Minute)
			})
		})
	}
}

func TestADuplicateStaysOutWhenThePrimarySeesTheRebuildFirst(t *testing.T) {
	withPushFixture(t, func(f *pushFixture) {
		server := fakemember.New("a")
		f.join("m", server)
		f.expect(2*time.Second, "0s m Healthy")
		f.join("again", server)
		f.expect(time.Second, "2s again DuplicateCluster")
		server.Handle(fakemember.KubeSystemPath, fakemember.ClusterID("b"))
		f.expect(time.Minute, "5s m Healthy", "5s again DuplicateCluster")
		f.expectSessions("again", 0, false)
	})
}
