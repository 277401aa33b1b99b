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

func TestAClusterTakesNoHeldID(t *testing.T) {
	// Each case starts at 4s, with the members "old" (cluster a) and "young" (cluster b).
	for name, test := range map[string]func(f *pushFixture, a, b *fakemember.Server){
		"an older Cluster is given the kubeconfig, and then its own again": func(f *pushFixture, a, b *fakemember.Server) {
			f.repoint("old", b)
			f.expect(time.Minute, "4s old IdentityMismatch")
			f.expectSessions("young", 1, true)
			f.restart()
			f.expect(time.Minute)
			f.expectSessions("old", 1, false)
			f.repoint("old", a)
			f.expect(0, "2m4s old Healthy")
		},
		"the holder is suspended": func(f *pushFixture, _, b *fakemember.Server) {
			f.accept("young", false)
			f.restart()
			f.repoint("old", b)
			f.expect(time.Minute, "4s young NotAccepted", "4s old IdentityMismatch")
		},
		"the holder is down, and the address is unchanged": func(f *pushFixture, a, b *fakemember.Server) {
			b.Handle("/healthz", fakemember.Respond(500, ""))
			f.expect(20*time.Second, "17s young Unhealthy")
			a.Handle(fakemember.KubeSystemPath, fakemember.ClusterID("b"))
			f.restart()
			f.expect(time.Minute, "24s old IdentityMismatch")
			f.expectSessions("old", 1, false)
		},
		"a pin displaces no holder": func(f *pushFixture, _, b *fakemember.Server) {
			f.repoint("old", b)
			f.pin("old", "b")
			f.expect(time.Minute, "4s old IdentityMismatch", "4s old DuplicateCluster")
			f.restart()
			f.expect(time.Minute)
			f.expectSessions("old", 1, false)
		},
		"swapped kubeconfigs need both pins": func(f *pushFixture, a, b *fakemember.Server) {
			f.repoint("old", b)
			f.repoint("young", a)
			f.restart()
			f.expect(time.Minute, "4s old IdentityMismatch", "4s young IdentityMismatch")
			f.pin("old", "b")
			f.advance(time.Minute)
			f.expectSessions("old", 1, false)
			f.expectSessions("young", 1, false)
			f.pin("young", "a")
			f.expectSessions("old", 2, true)
			f.expectSessions("young", 2, true)
		},
		"a pin reserves an ID": func(f *pushFixture, _, _ *fakemember.Server) {
			f.join("pinned", fakemember.New("c").Handle("/healthz", fakemember.Respond(500, "")))
			f.pin("pinned", "c")
			f.join("new", fakemember.New("c"))
			f.expect(time.Minute, "4s pinned Unhealthy", "4s new DuplicateCluster")
			f.unjoin("pinned")
			f.expect(0, "1m4s new Healthy")
		},
		"an unknown cluster at a new address needs a pin": func(f *pushFixture, _, _ *fakemember.Server) {
			f.repoint("old", fakemember.New("c"))
			f.restart()
			f.expect(time.Minute, "4s old IdentityMismatch")
			f.pin("old", "c")
			f.expect(0, "1m4s old Healthy")
			f.expectSessions("old", 2, true)
		},
		"a member that is rebuilt during a restart needs none": func(f *pushFixture, a, _ *fakemember.Server) {
			a.Handle(fakemember.KubeSystemPath, fakemember.ClusterID("c"))
			f.restart()
			f.expect(time.Minute, "4s old Healthy")
			check(f.t, "the ID", "c", f.clusters["old"].Status.ClusterID)
		},
		"a duplicate leaves a rebuilt member to its suspended holder": func(f *pushFixture, a, _ *fakemember.Server) {
			f.join("again", a)
			f.accept("old", false)
			a.Handle(fakemember.KubeSystemPath, fakemember.ClusterID("c"))
			f.advance(time.Minute)
			f.restart()
			f.accept("old", true)
			f.advance(time.Minute)
			f.expectSessions("again", 0, false)
			f.expectSessions("old", 2, true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withPushFixture(t, func(f *pushFixture) {
				a, b := fakemember.New("a"), fakemember.New("b")
				f.join("old", a)
				f.expect(2*time.Second, "0s old Healthy")
				f.join("young", b)
				f.expect(2*time.Second, "2s young Healthy")
				test(f, a, b)
			})
		})
	}
}
