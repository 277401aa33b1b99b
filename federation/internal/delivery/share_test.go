package delivery

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

const oldData, newData = "b2xk", "bmV3"

func regcred(data string) manifest.Object {
	o := copyOf(data)
	o.Content["type"], o.Labels = "Opaque", map[string]string{"tier": "m"}
	return o
}

// holders returns the UIDs that the copy lists.
func (r *rig) holders() (uids []string) {
	r.t.Helper()
	marked, err := ListMarked(r.t.Context(), r.wire, r.Federation, manifest.Secret)
	check(r.t, err)
	for _, m := range marked {
		for _, h := range observe(m.Metadata).holders() {
			uids = append(uids, string(h.UID))
		}
	}
	return uids
}

func TestSharedCopyGoesWithItsLastHolder(t *testing.T) {
	r := newWorkloadRig(t)
	secret := regcred(oldData)
	r.asNamespace().sync(secret)
	r.as("a").sync(secret)
	r.as("b").sync(secret)
	expect.Equal(t, "the mark", "FederatedWorkload/team/a=a-1,FederatedWorkload/team/b=b-1", r.annotation(secret, v1alpha1.AnnotationSharedWith))
	r.patch(secret, `{"data": {"theirs": "eA=="}}`)
	uid := r.get(secret).GetUID()
	r.lookAgain()
	r.wantWrites()

	r.asNamespace().deliver(r.removal(bundle.ScopeContents))
	wantStrings(t, "holders", r.holders(), "a-1", "b-1")
	r.as("a").deliver(r.bundle(configMap("it")))
	r.lookAgain()
	r.wantWrites("apply secrets/regcred", "apply configmaps/it", "apply secrets/regcred")
	live, alone := r.get(secret), r.as("b").bundle(secret).Objects[0]
	expect.Equal(t, "annotations of the last holder", alone.Annotations, live.GetAnnotations())
	expect.Equal(t, "labels", alone.Labels, live.GetLabels())
	expect.Equal(t, "the copy", fmt.Sprint(uid, " map[key:b2xk theirs:eA==]"), fmt.Sprint(live.GetUID(), " ", live.Object["data"]))
	wantStrings(t, "events", r.host.heard())

	r.deliver(r.removal(bundle.ScopeWorkload))
	r.awaitGone(secret)
}

func TestRetainedHolderKeepsTheCopy(t *testing.T) {
	r := newWorkloadRig(t)
	r.as("retained").sync(regcred(oldData))
	r.restart()
	r.as("b").sync(regcred(newData))
	expect.Equal(t, "data", newData, r.field(regcred(""), "data", "key"))

	r.SourceUID = "b-2"
	r.deliver(r.removal(bundle.ScopeWorkload))
	wantStrings(t, "holders after a stranger's removal", r.holders(), "retained-1", "b-1")
	r.sync(regcred(newData))
	wantStrings(t, "holders", r.holders(), "retained-1", "b-2")

	r.host.onConfirm(func() error { return errors.New("no") })
	r.deliver(r.removal(bundle.ScopeWorkload), "Secret/regcred Progressing")
	r.wantWrites()
	r.host.onConfirm(nil)
	r.await()
	wantStrings(t, "holders", r.holders(), "retained-1")
	expect.Equal(t, "data", newData, r.field(regcred(""), "data", "key"))
}

func TestHolderThatLagsUndoesNoRotation(t *testing.T) {
	r := newWorkloadRig(t)
	r.as("a").sync(regcred(oldData))
	r.as("b").sync(regcred(oldData))
	r.as("a").deliver(r.bundle(regcred(newData)))
	r.as("b").deliver(r.bundle(regcred(oldData), configMap("it")))
	r.lookAgain()
	r.wantWrites("apply secrets/regcred", "apply configmaps/it")
	r.awaitHealth("0/0 rolled out")

	r.patch(regcred(""), `{"data": {"key": "eA=="}}`)
	r.awaitField(regcred(""), newData, "data", "key")
}

func TestAnyHolderRepairsASharedCopy(t *testing.T) {
	for name, drift := range map[string]string{
		"data":        `{"data": {"key": "eA=="}}`,
		"the label":   `{"metadata": {"labels": {"atoll.dev/federation": null}}}`,
		"the holders": `{"metadata": {"annotations": {"atoll.dev/shared-with": null}}}`,
		"the origin":  `{"metadata": {"annotations": {"atoll.dev/copied-from": null}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newWorkloadRig(t)
			secret := regcred(oldData)
			r.as("a").sync(secret)
			r.lane.Drop(r.Source)
			r.as("b").sync(secret)
			state := func() []string {
				live := r.get(secret)
				return []string{fmt.Sprint(live.GetLabels(), live.GetAnnotations(), live.Object["data"])}
			}
			before := state()
			r.patch(secret, drift)
			eventually(t, func() error { return differ(state(), before) })
		})
	}
}

func TestManyHoldersAtOnce(t *testing.T) {
	r := newWorkloadRig(t, func(r *rig) { r.options.Workers = 4 })
	names := strings.Fields("a b c d e f")
	for _, name := range names {
		r.lane.Put(bundle.Order{Bundle: r.as(name).bundle(regcred(oldData))})
	}
	for _, name := range names {
		r.as(name).await()
	}
	expect.Equal(t, "holders", len(names), len(r.holders()))
	for _, name := range names {
		r.lane.Put(bundle.Order{Bundle: r.as(name).removal(bundle.ScopeWorkload)})
	}
	r.awaitGone(regcred(""))
}

func TestOnlyCopiesOfOneOriginAreShared(t *testing.T) {
	r := newWorkloadRig(t)
	plain, copied, other := configMap("it"), configMap("it"), configMap("it")
	copied.Origin, other.Origin = "platform/it", "elsewhere/it"
	r.as("a").sync(copied)
	r.as("c").deliver(r.bundle(plain), "ConfigMap/it Conflict")
	r.deliver(r.bundle(other), "ConfigMap/it Conflict")
	r.lane.Drop(r.Source)
	r.as("b").sync(copied)

	r.as("a").deliver(r.bundle(other), "ConfigMap/it Conflict")
	expect.Equal(t, "the origin", "platform/it", r.annotation(copied, v1alpha1.AnnotationCopiedFrom))
	r.as("b").deliver(r.bundle(other))
	r.as("a").await()
	expect.Equal(t, "the origin", "elsewhere/it", r.annotation(copied, v1alpha1.AnnotationCopiedFrom))
}

func TestSharedCopyInRehearsalsAndListings(t *testing.T) {
	r := newWorkloadRig(t)
	r.as("a").sync(regcred(oldData))
	r.as("b").sync(regcred(oldData))
	marked, err := ListMarked(t.Context(), r.wire, r.Federation, manifest.Secret)
	check(t, err)
	expect.Equal(t, "holders", []model.SourceRef{model.WorkloadRef(r.Namespace, "a"), r.Source}, marked[0].Holders())
	expect.Equal(t, "whether a holder tends it", true, Tends(r.bundle(), marked[0]))
	expect.Equal(t, "whether another does", false, r.as("c").Tends(bundle(), marked[0]))

	rehearsal := NewRehearsal(t.Context(), r.wire, r.options)
	for _, b := range []*bundle.Bundle{r.bundle(regcred(oldData)), r.as("a").removal(bundle.ScopeWorkload)} {
		steps, problems := rehearsal.Try(t.Context(), b)
		expect.Equal(t, "problems", nil, problems)
		wantStrings(t, "steps", wordSteps(steps), "update Secret/regcred")
	}
	wantStrings(t, "holders", r.holders(), "a-1", "b-1")

	r.wire.fail(http.StatusForbidden, "apply secrets/regcred")
	if message := r.deliver(r.removal(bundle.ScopeWorkload), "Secret/regcred ApplyFailed").Problems[0].Message; strings.Contains(message, "injected") {
		t.Errorf("the message quotes the member: %s", message)
	}
}
