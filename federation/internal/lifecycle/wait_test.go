package lifecycle

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestStatusWait(t *testing.T) {
	at := func(seconds int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(seconds) * time.Second) }
	// The status was first held back at second 0.
	for name, test := range map[string]struct {
		lastAnswer, now time.Time
		want            time.Duration
	}{
		"at first it waits the grace":          {time.Time{}, at(0), 2 * time.Second},
		"asking again doesn't extend it":       {time.Time{}, at(1), time.Second},
		"an old answer doesn't shorten it":     {at(-60), at(1), time.Second},
		"a silent lane gets only the grace":    {time.Time{}, at(2), 0},
		"a lane that moves gets more":          {at(9), at(10), 10 * time.Second},
		"a lane that stops moving doesn't":     {at(9), at(12), 0},
		"the last wait ends at the limit":      {at(29), at(29), time.Second},
		"a lane that moves for ever gets 30 s": {at(30), at(30), 0},
	} {
		t.Run(name, func(t *testing.T) {
			var w StatusWait
			w.Left(MaxStatusWait, time.Time{}, at(0))
			expect.Equal(t, "wait", test.want, max(w.Left(MaxStatusWait, test.lastAnswer, test.now), 0))
		})
	}
}

func TestALongWaitIsStillLookedAt(t *testing.T) {
	var w StatusWait
	began := time.Unix(1e9, 0)
	w.Left(maxIdleWait, began, began)
	later := began.Add(5 * time.Minute)
	expect.Equal(t, "wait", MaxStatusWait, w.Left(maxIdleWait, later, later))
}

func TestOnlyAStatusWithoutNewsWaitsLong(t *testing.T) {
	synced := func(reason string, generation int64) []metav1.Condition {
		return []metav1.Condition{{Type: v1alpha1.ConditionSynced, Reason: reason, ObservedGeneration: generation}}
	}
	for name, test := range map[string]struct {
		stored, wished []metav1.Condition
		want           time.Duration
	}{
		"a new source":                {nil, synced("Progressing", 1), maxIdleWait},
		"an edited one":               {synced("Synced", 1), synced("Progressing", 2), maxIdleWait},
		"one that has come further":   {synced("Progressing", 1), synced("Progressing", 1), maxIdleWait},
		"a problem":                   {nil, synced("Conflict", 1), MaxStatusWait},
		"a claim that is out of date": {synced("Synced", 1), synced("Progressing", 1), MaxStatusWait},
	} {
		expect.Equal(t, name, test.want, WaitLimit(test.stored, test.wished))
	}
}

func TestIsNews(t *testing.T) {
	for _, test := range []struct {
		was, is string
		want    bool
	}{
		{"", "Synced", false},
		{"", "Progressing", false},
		{"", "NoClusters", true},
		{"Progressing", "Synced", false},
		{"Progressing", "Conflict", true},
		{"Synced", "Synced", false},
		{"Synced", "Progressing", false},
		{"Synced", "Invalid", true},
		{"Conflict", "Conflict", false},
		{"Conflict", "Progressing", true},
		{"Conflict", "ApplyFailed", true},
		{"Conflict", "Synced", true},
	} {
		var was *metav1.Condition
		if test.was != "" {
			was = &metav1.Condition{Reason: test.was}
		}
		if got := isNews(was, &metav1.Condition{Reason: test.is}); got != test.want {
			t.Errorf("from %q to %q: news = %t, want %t", test.was, test.is, got, test.want)
		}
	}
}

func TestOnlyNewMembersMayWaitToBeStored(t *testing.T) {
	eu, us := v1alpha1.LedgerEntry{Name: "eu"}, v1alpha1.LedgerEntry{Name: "us"}
	leavingUS := v1alpha1.LedgerEntry{Name: "us", Removal: &v1alpha1.Removal{State: v1alpha1.RemovalPending}}
	type members = []v1alpha1.LedgerEntry
	for name, test := range map[string]struct {
		stored, now members
		want        bool
	}{
		"no ledger":                {nil, nil, true},
		"a first member":           {nil, members{eu}, true},
		"a new member":             {members{leavingUS}, members{eu, leavingUS}, true},
		"a member was left behind": {members{eu, us}, members{eu}, false},
		"a new removal":            {members{eu}, members{eu, leavingUS}, false},
		"a cancelled removal":      {members{leavingUS}, members{us}, false},
	} {
		expect.Equal(t, name, test.want, OnlyAdds(v1alpha1.Ledger{Members: test.stored}, v1alpha1.Ledger{Members: test.now}))
	}
}
