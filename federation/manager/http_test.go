package manager

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestReadyz(t *testing.T) {
	for name, test := range map[string]struct {
		phase phase
		want  int
	}{
		"checking the host":        {checkingHost, http.StatusServiceUnavailable},
		"a standby":                {standingBy, http.StatusOK},
		"a leader without a cache": {syncingCaches, http.StatusServiceUnavailable},
		"a working leader":         {working, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			m, recorder := newMonitoring(), httptest.NewRecorder()
			m.enter(test.phase)
			m.readyz(recorder, nil)
			if recorder.Code != test.want {
				t.Errorf("the answer is %d, want %d", recorder.Code, test.want)
			}
		})
	}
}
