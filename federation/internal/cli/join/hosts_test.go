package join

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// In each case, the host "me" of the federation "prod" is to have a seat with the agent of "eu".
func TestPlace(t *testing.T) {
	eu := agent{"eu"}
	at := func(position int, host string) seat { return seat{eu, position, host, "prod"} }
	var full seats
	for position := 1; position <= 8; position++ {
		full = append(full, at(position, "other"))
	}
	for name, c := range map[string]struct {
		seats
		asked, want int
		refusal     string
	}{
		"the first host":                     {want: 1},
		"a second host":                      {seats: seats{at(1, "a")}, want: 2},
		"a repeat of the first":              {seats: seats{at(1, "me"), at(2, "b")}, want: 1},
		"a repeat of the standby":            {seats: seats{at(1, "a"), at(2, "me")}, want: 2},
		"a newcomer overtakes nobody":        {seats: seats{at(2, "b")}, want: 3},
		"unless it asks to":                  {seats: seats{at(2, "b")}, asked: 1, want: 1},
		"a move":                             {seats: seats{at(2, "me")}, asked: 1, want: 1},
		"a position that is taken":           {seats: seats{at(1, "a")}, asked: 1, refusal: "delete secret atoll-agent-eu-host-1"},
		"a ninth host":                       {seats: full, refusal: "8 hosts"},
		"no position after the last":         {seats: full[7:], refusal: "give a free one"},
		"another federation's standby":       {seats: seats{{eu, 1, "a", "test"}}, refusal: "--federation-name test"},
		"another federation's first host":    {seats: seats{{eu, 2, "a", "test"}}, asked: 1, refusal: "--federation-name test"},
		"a standby that was renamed":         {seats: seats{{eu, 1, "a", "old"}, {eu, 2, "me", "old"}}, refusal: "--federation-name old"},
		"a first host that was renamed":      {seats: seats{{eu, 1, "me", "old"}, {eu, 2, "b", "old"}}, want: 1},
		"another name in another federation": {seats: seats{{agent{"edge"}, 1, "a", "test"}}, want: 1},
		"another name in this federation":    {seats: seats{{agent{"edge"}, 1, "a", "prod"}}, refusal: "the member edge"},
		"a name that this host has given up": {seats: seats{{agent{"edge"}, 1, "me", "prod"}}, want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.place(at(c.asked, "me"), "atollctl")
			if wantError(t, err, c.refusal); got != c.want {
				t.Errorf("got the position %d, want %d", got, c.want)
			}
		})
	}
}

func TestOnlyJoinsSecretsAreSeats(t *testing.T) {
	want := seat{agent{"eu"}, 2, "b", "prod"}
	if got, is := seatOf(want.secret(nil)); !is || got != want {
		t.Errorf("got %v, %t", got, is)
	}
	copied, unmarked := want.secret(nil), want.secret(nil)
	copied.Name += "-backup"
	delete(unmarked.Labels, "atoll.dev/joined-as")
	for _, secret := range []*corev1.Secret{copied, unmarked} {
		if got, is := seatOf(secret); is {
			t.Errorf("%s is the seat %v", secret.Name, got)
		}
	}
}

func TestSetHostsKeepsEdits(t *testing.T) {
	eu := agent{"eu"}
	pod := eu.deployment("image", []int{1, 2}).Spec.Template.Spec
	pod.Containers = append([]corev1.Container{{Name: "sidecar"}}, pod.Containers...)
	pod.Containers[1].Args = append(pod.Containers[1].Args, "-v=2", "--host-kubeconfig=/theirs")
	pod.Volumes = append([]corev1.Volume{{Name: "theirs"}}, pod.Volumes...)

	eu.setHosts(&pod, []int{2, 3})
	got := append(slices.Clone(pod.Containers[1].Args), pod.Volumes[0].Name)
	for _, source := range pod.Volumes[1].Projected.Sources {
		got = append(got, source.Secret.Name+" as "+source.Secret.Items[0].Path)
	}
	want := []string{
		"--cluster-name=eu", "--http-address=:10254", "--host-kubeconfig=/etc/atoll/hosts/host-2", "--host-kubeconfig=/etc/atoll/hosts/host-3",
		"-v=2", "--host-kubeconfig=/theirs", "theirs", "atoll-agent-eu-host-2 as host-2", "atoll-agent-eu-host-3 as host-3",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWithRulesTakesNothingAway(t *testing.T) {
	a, b, c := rule("", []string{"a"}, "get"), rule("", []string{"b"}, "get"), rule("", []string{"c"}, "get")
	if diff := cmp.Diff([]rbacv1.PolicyRule{a, b, c}, withRules([]rbacv1.PolicyRule{a, b}, []rbacv1.PolicyRule{c, a})); diff != "" {
		t.Error(diff)
	}
}
