package process

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
)

// TestMain keeps glog from leaving files behind.
func TestMain(m *testing.M) {
	if err := SetupLogging(0); err != nil {
		panic(err)
	}
	m.Run()
}

func wantReadyz(t *testing.T, m *Monitoring, want string) {
	t.Helper()
	recorder := httptest.NewRecorder()
	m.readyz(recorder, nil)
	got := fmt.Sprint(recorder.Code, " ", strings.TrimSpace(recorder.Body.String()))
	if got != want {
		t.Errorf("/readyz returns %q, want %q", got, want)
	}
}

func TestReadyz(t *testing.T) {
	failure := errors.New("no CRD")
	for name, test := range map[string]struct {
		phase  Phase
		checks []error
		want   string
	}{
		"starting":                         {Starting, []error{nil}, "503 starting"},
		"a standby before its first check": {StandingBy, nil, "503 starting"},
		"a standby":                        {StandingBy, []error{nil}, "200 ok"},
		"a standby that fails the check":   {StandingBy, []error{nil, failure}, "503 no CRD"},
		"a leader without a cache":         {SyncingCaches, []error{nil}, "503 listing the host's objects"},
		"a leader that can't fill a cache": {SyncingCaches, []error{failure}, "503 no CRD"},
		"a working leader":                 {Working, []error{nil}, "200 ok"},
		"a leader that fails the check":    {Working, []error{nil, failure}, "503 no CRD"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMonitoring()
			m.SetPhase(test.phase)
			for _, err := range test.checks {
				m.checkResult.Store(&err)
			}
			wantReadyz(t, m, test.want)
		})
	}
}

func TestReadinessRecoversFromAHungCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMonitoring()
		m.SetPhase(Working)
		hang, finished := make(chan bool), make(chan struct{})
		go m.RunReadinessCheck(t.Context(), func(ctx context.Context) error {
			defer func() { finished <- struct{}{} }()
			if !<-hang {
				return nil
			}
			<-ctx.Done()
			return ctx.Err()
		})
		for _, step := range []struct {
			hang bool
			want string
		}{{false, "200 ok"}, {true, "503 context deadline exceeded"}, {false, "200 ok"}} {
			hang <- step.hang
			<-finished
			synctest.Wait()
			wantReadyz(t, m, step.want)
		}
	})
}
