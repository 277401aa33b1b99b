package e2e

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func (e *env) storedSource(name string) *v1alpha1.FederatedNamespace {
	e.Helper()
	source, err := sources.Get(e.ctx, name, metav1.GetOptions{})
	e.check(err)
	return source
}

func TestFederateCommand(t *testing.T) {
	e := newEnv(t)
	e.atollctl("federate", unique("early")).want(0, "no member to go to yet", "no controller-manager holds the lead")
	m := e.start()
	e.join(eu, us)
	name, profile := unique("team"), e.newProfile(profileSpec{Labels: stringMap{"tier": "m"}})
	command := []string{"federate", name, "--profile", profile, "--label", "team=a", "--member", "eu", "--deselect-policy", "DeleteContents"}

	e.run("what it prints can be applied, and is not", func(e *env) {
		printed := e.atollctl(append(command, "-o", "yaml")...).want(0).stdout
		e.succeeds(e.kubectl(host, printed, "create", "--dry-run=server", "-f", "-"))
	})

	e.run("it waits, and a repetition changes nothing", func(e *env) {
		e.atollctl(command...).want(0, "created", "in sync in 1 of 1")
		e.wantEqual("the label of the profile", "m", e.namespace(eu, name).Labels["tier"])
		e.wantNoNamespace(us, name)
		e.atollctl(command...).want(0, "unchanged")
		e.atollctl("federate", name).want(0, "unchanged")
		e.atollctl("federate", name, "--member", "us", "--adopt").want(1, "not in the members named us", "plan --replace -f", "kubectl replace -f")
		e.atollctl("federate", name, "--label", "more=b", "--profile", profile+","+e.newProfile(profileSpec{})).want(1, "no label more", "its profiles are")
		e.wantEqual("the generation", int64(1), e.storedSource(name).Generation)
	})

	e.run("its advice takes a field out", func(e *env) {
		exported, err := e.kubectl(host, "", "get", "fedns", name, "-o", "yaml")
		e.check(err)
		edited := strings.Replace(exported, "team: a", "more: b", 1)
		e.atollctlWith(edited, "plan", "--replace", "-f", "-").want(1, "team: a", "more: b")
		e.succeeds(e.kubectl(host, edited, "replace", "-f", "-"))
		e.atollctl("federate", name, "--label", "more=b").want(0, "unchanged")
		e.awaitLabels(eu, name, stringMap{"tier": "m", "more": "b"})
	})

	e.run("a typo is not stored", func(e *env) {
		typo := unique("typo")
		e.atollctl("federate", typo, "--profile", profile+"x").want(1, "did you mean "+profile)
		e.atollctl("federate", typo, "--member-selector", "env=prdo").want(1, "selects no member", "no label env")
		e.atollctl("federate", typo, "--member", "later", "--wait=false").want(0, "created", "has not joined: later")
	})

	e.run("one failure stops no other name, and --adopt mends a conflict", func(e *env) {
		taken, free := unique("taken"), unique("free")
		e.createNamespace(us, metav1.ObjectMeta{Name: taken})
		e.atollctl("federate", "default", taken, free).want(1, "can't be federated", "Conflict", "--adopt", free+" is in sync in 2 of 2").wantNot("<nil>", `"object"`)
		e.atollctl("federate", taken, "--adopt").want(0, "now has conflictPolicy: Adopt", "in sync in 2 of 2")
	})

	e.run("a Namespace of the host lends it nothing", func(e *env) {
		local := e.createNamespace(host, metav1.ObjectMeta{Name: unique("local"), Labels: stringMap{"private": "yes"}}).Name
		e.deleteFromHostAtTheEnd(local)
		e.atollctl("federate", local).want(0, "are not copied (private)")
		e.awaitLabels(eu, local, nil)
	})

	m.stop()
	e.atollctl("federate", unique("late"), "--timeout=1s").want(1, "created", "not in sync after 1s", "no controller-manager holds the lead")
}

func TestPauseResumeAndApproveCommands(t *testing.T) {
	e := newEnv(t)
	m := e.start(longDelay, "--max-pending-deletions=1")
	e.join(eu, us)
	var tenancies [4]tenancy
	for i := range tenancies {
		tenancies[i] = e.moveIn(eu, e.federated(e.furnished("Delete", "", "eu"), 1))
	}
	plain, stateful, raced, kept := tenancies[0], tenancies[1], tenancies[2], tenancies[3]
	e.addClaim(stateful)
	approvalOf := func(e *env, t tenancy) string {
		return e.storedSource(t.name).Annotations["atoll.dev/approve-deletion"]
	}
	pausedMembers := func(e *env) string {
		names, err := e.kubectl(host, "", "get", "members", "-o", "jsonpath={.items[?(@.spec.paused)].metadata.name}")
		e.check(err)
		return names
	}

	e.run("resume --all undoes pause --all, and no other pause", func(e *env) {
		e.atollctl("pause", "member/nowhere", "member/us", "fedns/"+kept.name).want(1, "no member/nowhere", "member/us paused")
		e.awaitVerdict(kept.name, "Paused")
		e.atollctl("pause", "--all").want(0, "member/eu paused", "member/us was paused already")
		e.wantEqual("paused members", "eu us", pausedMembers(e))
		e.atollctl("resume", "--all").want(0, "member/eu resumed", "member/us, fedns/"+kept.name)
		e.wantEqual("paused members", "us", pausedMembers(e))

		e.atollctl("pause", "--all").want(0)
		e.atollctl("pause", "member", "eu").want(0)
		e.atollctl("resume", "--all").want(0, "no member is paused by pause --all")
		e.atollctl("resume", "member/us", "ns/"+kept.name, "ns/"+plain.name).want(0, "member/us resumed", plain.name+" was not paused")
		e.wantEqual("paused members", "eu", pausedMembers(e))
	})

	for _, t := range []tenancy{plain, stateful, raced} {
		e.requestDeletion(t.name)
	}
	for _, t := range []tenancy{plain, stateful, raced} {
		e.awaitVerdict(t.name, "DeletionHeld", "atollctl approve "+t.name)
	}

	e.run("an approval waits for a pause, and none is given to what is not held", func(e *env) {
		e.atollctl("approve", "--all").want(1, plain.name, stateful.name, "--yes")
		e.atollctl("approve", plain.name, "nope").want(1, "no fedns/nope", "nothing was approved")
		e.atollctl("approve", "--all", "--dry-run").want(0, "in eu: the namespace", plain.name+" would be approved", stateful.name+" would be approved")
		e.wantEqual("the approval", "", approvalOf(e, plain))
		e.atollctl("approve", kept.name, "fedns/"+plain.name).want(1, kept.name+" has no deletion that is held", "in eu: the namespace", "while the member is paused")
		e.wantEqual("the approval of what is not held", "", approvalOf(e, kept))
		e.atollctl("approve", plain.name).want(0, "approved already")
		e.wantFate(intact, plain)
		e.atollctl("resume", "member/eu").want(0, plain.name+" in eu", "has been approved")
		e.awaitFate(razed, plain)
	})

	e.run("a claim takes a second approval", func(e *env) {
		e.atollctl("approve", stateful.name, "-o", "json").want(0, `"changed": true`, `"warnings": []`, `"standings": [`, `"source": "FederatedNamespace/`+stateful.name)
		e.awaitVerdict(stateful.name, "DeletionHeld", heldForClaim)
		e.wantFate(intact, stateful)
	})

	m.stop()
	e.run("a hold that grows after it was shown is not approved", func(e *env) {
		g := e.gateway(host)
		g.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, raced.name) {
				grown := []byte(`{"status":{"ledger":{"hold":"hold-grown"}}}`)
				if _, err := sources.Patch(e.ctx, raced.name, types.MergePatchType, grown, metav1.PatchOptions{}, "status"); err != nil {
					e.Error(err)
				}
			}
			return false
		})
		e.atollctl("approve", "--all", "--yes", "--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(g), 0o600)).
			want(1, raced.name+": what it holds has changed", "PersistentVolumeClaims included", stateful.name+" approved", "no controller-manager holds the lead")
		e.wantEqual("the approval", "", approvalOf(e, raced))
	})
	e.start(longDelay)
	e.awaitFate(razed, stateful)
	e.wantFate(intact, raced, kept)
}
