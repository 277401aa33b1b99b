package e2e

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func TestPauseResumeAndApproveCommands(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManager(framework.LongDeletionDelay, "--max-pending-deletions=1")
	e.Join(eu, us)
	var teams [4]framework.TeamNamespace
	for i := range teams {
		teams[i] = e.AddTeamObject(eu, e.FederateAndWait(e.SampleSpec("Delete", "", "eu"), 1))
	}
	plain, stateful, raced, kept := teams[0], teams[1], teams[2], teams[3]
	addPVC(e, stateful)
	approvalOf := func(e *framework.Env, t framework.TeamNamespace) string {
		return e.GetSource(t.Name).Annotations["atoll.dev/approve-deletion"]
	}
	pausedMembers := func(e *framework.Env) string {
		names, err := e.Kubectl(host, "", "get", "members", "-o", "jsonpath={.items[?(@.spec.paused)].metadata.name}")
		e.NoError(err)
		return names
	}

	e.Run("resume --all undoes pause --all, and no other pause", func(e *framework.Env) {
		e.Atollctl("pause", "member/nowhere", "member/us", "fedns/"+kept.Name).Want(1, "no member/nowhere", "member/us paused")
		e.AwaitSourceReason(kept.Name, "Paused")
		e.Atollctl("pause", "--all").Want(0, "member/eu paused", "member/us was paused already")
		e.WantEqual("paused members", "eu us", pausedMembers(e))
		e.Atollctl("resume", "--all").Want(0, "member/eu resumed", "member/us, fedns/"+kept.Name)
		e.WantEqual("paused members", "us", pausedMembers(e))

		e.Atollctl("pause", "--all").Want(0)
		e.Atollctl("pause", "member", "eu").Want(0)
		e.Atollctl("resume", "--all").Want(0, "no member is paused by pause --all")
		e.Atollctl("resume", "member/us", "ns/"+kept.Name, "ns/"+plain.Name).
			Want(0, "member/us resumed", plain.Name+" was not paused")
		e.WantEqual("paused members", "eu", pausedMembers(e))
	})

	for _, t := range []framework.TeamNamespace{plain, stateful, raced} {
		e.DeleteSource(t.Name)
	}
	for _, t := range []framework.TeamNamespace{plain, stateful, raced} {
		e.AwaitSourceReason(t.Name, "DeletionHeld", "atollctl approve "+t.Name)
	}

	e.Run("an approval waits for a pause, and none is given to what is not held", func(e *framework.Env) {
		e.Atollctl("approve", "--all").Want(1, plain.Name, stateful.Name, "--yes")
		e.Atollctl("approve", plain.Name, "nope").Want(1, "no fedns/nope", "nothing was approved")
		e.Atollctl("approve", "--all", "--dry-run").
			Want(0, "in eu: the namespace", plain.Name+" would be approved", stateful.Name+" would be approved")
		e.WantEqual("the approval", "", approvalOf(e, plain))
		e.Atollctl("approve", kept.Name, "fedns/"+plain.Name).
			Want(1, kept.Name+" has no deletion that is held", "in eu: the namespace", "while the member is paused")
		e.WantEqual("the approval of what is not held", "", approvalOf(e, kept))
		e.Atollctl("approve", plain.Name).Want(0, "approved already")
		e.WantState(framework.Intact, plain)
		e.Atollctl("resume", "member/eu").Want(0, plain.Name+" in eu", "has been approved")
		e.AwaitState(framework.Deleted, plain)
	})

	e.Run("a PVC takes a second approval", func(e *framework.Env) {
		e.Atollctl("approve", stateful.Name, "-o", "json").
			Want(0, `"changed": true`, `"warnings": []`, `"standings": [`, `"source": "FederatedNamespace/`+stateful.Name)
		e.AwaitSourceReason(stateful.Name, "DeletionHeld", heldForPVC)
		e.WantState(framework.Intact, stateful)
	})

	m.Stop()
	e.Run("a hold that grows after it was shown is not approved", func(e *framework.Env) {
		g := e.NewGateway(host)
		g.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, raced.Name) {
				grown := []byte(`{"status":{"ledger":{"hold":"hold-grown"}}}`)
				if _, err := e.Sources.Patch(e.Ctx, raced.Name, types.MergePatchType, grown, metav1.PatchOptions{},
					"status"); err != nil {
					e.Error(err)
				}
			}
			return false
		})
		e.Atollctl("approve", "--all", "--yes", "--kubeconfig", e.WriteFile("kubeconfig", e.KubeconfigThrough(g), 0o600)).
			Want(1, raced.Name+": its hold has changed", "stay held in fedns/"+stateful.Name, "no controller-manager is the leader").
			WantNot(stateful.Name + " approved")
		e.WantEqual("the approval", "", approvalOf(e, raced))
		e.Atollctl("approve", stateful.Name).Want(1, "PersistentVolumeClaims included", "--yes")
		e.Atollctl("approve", stateful.Name, "--yes").Want(0, "PersistentVolumeClaims included", stateful.Name+" approved")
	})
	e.StartManager(framework.LongDeletionDelay)
	e.AwaitState(framework.Deleted, stateful)
	e.WantState(framework.Intact, raced, kept)
}
