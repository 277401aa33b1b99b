package program

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestReadyz(t *testing.T) {
	for name, test := range map[string]struct {
		phase Phase
		want  int
	}{
		"starting":                 {Starting, http.StatusServiceUnavailable},
		"a standby":                {StandingBy, http.StatusOK},
		"a leader without a cache": {SyncingCaches, http.StatusServiceUnavailable},
		"a working leader":         {Working, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			m, recorder := newMonitoring(), httptest.NewRecorder()
			m.Enter(test.phase)
			m.readyz(recorder, nil)
			if recorder.Code != test.want {
				t.Errorf("the answer is %d, want %d", recorder.Code, test.want)
			}
		})
	}
}
