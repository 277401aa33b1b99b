package plan

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestOnlyAProgressingStatusMayWaitLong(t *testing.T) {
	synced := func(reason string, generation int64) []metav1.Condition {
		return []metav1.Condition{{Type: v1alpha1.ConditionSynced, Reason: reason, ObservedGeneration: generation}}
	}
	for name, test := range map[string]struct {
		stored, desired []metav1.Condition
		want            time.Duration
	}{
		"a new source":                       {nil, synced("Progressing", 1), maxProgressingDelay},
		"an edited one":                      {synced("Synced", 1), synced("Progressing", 2), maxProgressingDelay},
		"one that has made progress":         {synced("Progressing", 1), synced("Progressing", 1), maxProgressingDelay},
		"a problem":                          {nil, synced("Conflict", 1), MaxStatusDelay},
		"a condition that is no longer true": {synced("Synced", 1), synced("Progressing", 1), MaxStatusDelay},
	} {
		expect.Equal(t, name, test.want, maxDelayOf(test.stored, test.desired))
	}
}

func TestWhichConditionChangesAreEvents(t *testing.T) {
	for _, test := range []struct {
		before, after string
		want          bool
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
		p := &Plan{}
		if test.before != "" {
			p.source.Conditions = []metav1.Condition{{Type: "Synced", Reason: test.before}}
		}
		events := p.conditionEvents([]metav1.Condition{{Type: "Synced", Reason: test.after}}, "Synced")
		expect.Equal(t, fmt.Sprintf("an event from %q to %q", test.before, test.after), test.want, len(events) == 1)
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
		"no ledger":                   {nil, nil, true},
		"a first member":              {nil, members{eu}, true},
		"a new member":                {members{leavingUS}, members{eu, leavingUS}, true},
		"a member before left behind": {members{eu, us}, members{eu}, false},
		"a new removal":               {members{eu}, members{eu, leavingUS}, false},
		"a cancelled removal":         {members{leavingUS}, members{us}, false},
	} {
		expect.Equal(t, name, test.want, onlyAddsMembers(v1alpha1.Ledger{Members: test.stored}, v1alpha1.Ledger{Members: test.now}))
	}
}
