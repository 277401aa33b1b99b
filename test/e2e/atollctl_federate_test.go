package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func TestFederateCommand(t *testing.T) {
	e := framework.NewEnv(t)
	e.Atollctl("federate", framework.UniqueName("early")).
		Want(0, "no member to go to yet", "no controller-manager is the leader")
	m := e.StartManager()
	e.Join(eu, us)
	name := framework.UniqueName("team")
	profile := e.NewProfile(profileSpec{Labels: stringMap{"tier": "m"}})
	command := []string{
		"federate", name, "--profile", profile, "--label", "team=a", "--member", "eu", "--deselect-policy", "DeleteContents",
	}

	e.Run("what it prints can be applied, and is not", func(e *framework.Env) {
		printed := e.Atollctl(append(command, "-o", "yaml")...).Want(0).Stdout
		e.Succeeds(e.Kubectl(host, printed, "create", "--dry-run=server", "-f", "-"))
	})

	e.Run("it waits, and a repetition changes nothing", func(e *framework.Env) {
		e.Atollctl(command...).Want(0, "created", "in sync in 1 of 1")
		e.WantEqual("the label of the profile", "m", e.GetNamespace(eu, name).Labels["tier"])
		e.WantNoNamespace(us, name)
		e.Atollctl(command...).Want(0, "unchanged")
		e.Atollctl("federate", name).Want(0, "unchanged")
		e.Atollctl("federate", name, "--member", "us", "--adopt").
			Want(1, "not in the members named us", "plan --replace -f", "kubectl replace -f")
		e.Atollctl("federate", name, "--label", "more=b", "--profile", profile+","+e.NewProfile(profileSpec{})).
			Want(1, "no label more", "its profiles are")
		e.WantEqual("the generation", int64(1), e.GetSource(name).Generation)
	})

	e.Run("its advice takes a field out", func(e *framework.Env) {
		exported, err := e.Kubectl(host, "", "get", "fedns", name, "-o", "yaml")
		e.NoError(err)
		edited := strings.Replace(exported, "team: a", "more: b", 1)
		e.AtollctlWithStdin(edited, "plan", "--replace", "-f", "-").Want(1, "team: a", "more: b")
		e.Succeeds(e.Kubectl(host, edited, "replace", "-f", "-"))
		e.Atollctl("federate", name, "--label", "more=b").Want(0, "unchanged")
		e.AwaitLabels(eu, name, stringMap{"tier": "m", "more": "b"})
	})

	e.Run("a typo is not stored", func(e *framework.Env) {
		typo := framework.UniqueName("typo")
		e.Atollctl("federate", typo, "--profile", profile+"x").Want(1, "did you mean "+profile)
		e.Atollctl("federate", typo, "--member-selector", "env=prdo").Want(1, "selects no member", "no label env")
		e.Atollctl("federate", typo, "--member", "later", "--wait=false").Want(0, "created", "have not joined: later")
	})

	e.Run("one failure stops no other name, and --adopt fixes a conflict", func(e *framework.Env) {
		taken, free := framework.UniqueName("taken"), framework.UniqueName("free")
		e.CreateNamespace(us, metav1.ObjectMeta{Name: taken})
		e.Atollctl("federate", "default", taken, free).
			Want(1, "can't be federated", "Conflict", "--adopt", free+" is in sync in 2 of 2").WantNot("<nil>", `"object"`)
		e.Atollctl("federate", taken, "--adopt").Want(0, "now has conflictPolicy: Adopt", "in sync in 2 of 2")
	})

	e.Run("a Namespace of the host lends it nothing", func(e *framework.Env) {
		local := e.CreateNamespace(host,
			metav1.ObjectMeta{Name: framework.UniqueName("local"), Labels: stringMap{"private": "yes"}}).Name
		e.CleanUpHostNamespace(local)
		e.Atollctl("federate", local).Want(0, "are not copied (private)")
		e.AwaitLabels(eu, local, nil)
	})

	m.Stop()
	e.Atollctl("federate", framework.UniqueName("late"), "--timeout=1s").
		Want(1, "created", "not in sync after 1s", "no controller-manager is the leader")
}
