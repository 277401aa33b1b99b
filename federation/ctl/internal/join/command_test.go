package join

import (
	"io"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
)

func TestWrongArguments(t *testing.T) {
	const good = "eu --member-context c "
	for args, want := range map[string]string{
		"--member-context c":                             "one member's name",
		"eu":                                             "--member-context",
		"EU --member-context c":                          "can't name a member",
		"eu.1 --member-context c":                        "can't name a member",
		strings.Repeat("a", 51):                          "at most 50",
		good + "--label env":                             "key=value",
		good + "--label env=a/b":                         `"env=a/b"`,
		good + "--label env=a --label env=b":             "each key once",
		good + "--member-endpoint http://eu":             "https://",
		good + "--member-endpoint https://u:p@eu":        "no user",
		good + "--timeout 0":                             "more than 0",
		good + "--print-rbac --use-existing-credentials": "print-rbac",
	} {
		t.Run(args, func(t *testing.T) {
			cmd := Command(&cli.Env{})
			cmd.SetArgs(strings.Fields(args))
			cmd.SetOut(io.Discard)
			cmd.SetErr(io.Discard)
			wantError(t, cmd.Execute(), want)
		})
	}
}

func TestNotReady(t *testing.T) {
	for name, c := range map[string]struct {
		ready metav1.Condition
		want  string
	}{
		"ready":             {metav1.Condition{Status: "True", ObservedGeneration: 2}, ""},
		"ready for old one": {metav1.Condition{Status: "True", ObservedGeneration: 1}, "not probed it yet"},
		"refused":           {metav1.Condition{Status: "False", ObservedGeneration: 2, Reason: "Unauthorized", Message: "expired"}, "Unauthorized: expired"},
		"unreachable":       {metav1.Condition{Status: "False", ObservedGeneration: 2, Reason: "Unreachable"}, "--member-endpoint"},
	} {
		t.Run(name, func(t *testing.T) {
			c.ready.Type = "Ready"
			cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: v1alpha1.ClusterStatus{Conditions: []metav1.Condition{c.ready}}}
			wantError(t, notReady(cluster), c.want)
		})
	}
}

func TestSubject(t *testing.T) {
	for token, want := range map[string]string{"e30.eyJzdWIiOiJtZSJ9.sig": "me", "opaque": "", "a.!.c": "", "a.bm8.c": "", "": ""} {
		if got := subject(token); got != want {
			t.Errorf("%q: got %q, want %q", token, got, want)
		}
	}
}
