package delivery

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

const oldData, newData = "b2xk", "bmV3"

func regcred(data string) manifest.Object {
	o := copyOf(data)
	o.Content["type"] = "Opaque"
	o.Labels = map[string]string{"tier": "m"}
	return o
}

// holders returns the UIDs that the copy lists.
func (f *fixture) holders() (uids []string) {
	f.t.Helper()
	managed, err := apply.ListManaged(f.t.Context(), f.session, f.Federation, manifest.Secret)
	check(f.t, err)
	for _, m := range managed {
		annotations := m.Metadata.Annotations
		uids = append(uids, annotations[v1alpha1.AnnotationSourceUID])
		for holder := range strings.SplitSeq(annotations[v1alpha1.AnnotationSharedWith], ",") {
			if _, uid, ok := strings.Cut(holder, "="); ok {
				uids = append(uids, uid)
			}
		}
	}
	return uids
}

func TestSharedCopyIsDeletedWithItsLastHolder(t *testing.T) {
	f := newWorkloadFixture(t)
	secret := regcred(oldData)
	f.asNamespace().sync(secret)
	f.as("a").sync(secret)
	f.as("b").sync(secret)
	expect.Equal(t, "the annotation", "FederatedWorkload/team/a=a-1,FederatedWorkload/team/b=b-1",
		f.annotation(secret, v1alpha1.AnnotationSharedWith))
	f.patch(secret, `{"data": {"theirs": "eA=="}}`)
	uid := f.get(secret).GetUID()
	f.resync()
	f.wantWrites()

	f.asNamespace().deliver(f.removal(bundle.ScopeContents))
	wantStrings(t, "holders", f.holders(), "a-1", "b-1")
	f.as("a").deliver(f.bundle(configMap("it")))
	f.resync()
	f.wantWrites("apply secrets/regcred", "apply configmaps/it", "apply secrets/regcred")
	live, alone := f.get(secret), f.as("b").bundle(secret).Objects[0]
	expect.Equal(t, "annotations of the last holder", alone.Annotations, live.GetAnnotations())
	expect.Equal(t, "labels", alone.Labels, live.GetLabels())
	expect.Equal(t, "the copy", fmt.Sprint(uid, " map[key:b2xk theirs:eA==]"),
		fmt.Sprint(live.GetUID(), " ", live.Object["data"]))
	wantStrings(t, "events", f.host.recorded())

	f.deliver(f.removal(bundle.ScopeWorkload))
	f.awaitGone(secret)
}

func TestRetainedHolderKeepsTheCopy(t *testing.T) {
	f := newWorkloadFixture(t)
	f.as("retained").sync(regcred(oldData))
	f.restart()
	f.as("b").sync(regcred(newData))
	expect.Equal(t, "data", newData, f.field(regcred(""), "data", "key"))

	f.SourceUID = "b-2"
	f.deliver(f.removal(bundle.ScopeWorkload))
	wantStrings(t, "holders after a removal for another UID", f.holders(), "retained-1", "b-1")
	f.sync(regcred(newData))
	wantStrings(t, "holders", f.holders(), "retained-1", "b-2")

	f.host.onConfirm(func() error { return errors.New("no") })
	f.deliver(f.removal(bundle.ScopeWorkload), "Secret/regcred Progressing")
	f.wantWrites()
	f.host.onConfirm(nil)
	f.await()
	wantStrings(t, "holders", f.holders(), "retained-1")
	expect.Equal(t, "data", newData, f.field(regcred(""), "data", "key"))
}

func TestHolderThatLagsUndoesNoRotation(t *testing.T) {
	f := newWorkloadFixture(t)
	f.as("a").sync(regcred(oldData))
	f.as("b").sync(regcred(oldData))
	f.as("a").deliver(f.bundle(regcred(newData)))
	f.as("b").deliver(f.bundle(regcred(oldData), configMap("it")))
	f.resync()
	f.wantWrites("apply secrets/regcred", "apply configmaps/it")
	f.awaitHealth("0/0 rolled out")

	f.patch(regcred(""), `{"data": {"key": "eA=="}}`)
	f.awaitField(regcred(""), newData, "data", "key")
}

func TestAnyHolderRepairsASharedCopy(t *testing.T) {
	for name, drift := range map[string]string{
		"data":        `{"data": {"key": "eA=="}}`,
		"the label":   `{"metadata": {"labels": {"atoll.dev/federation": null}}}`,
		"the holders": `{"metadata": {"annotations": {"atoll.dev/shared-with": null}}}`,
		"the origin":  `{"metadata": {"annotations": {"atoll.dev/copied-from": null}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newWorkloadFixture(t)
			secret := regcred(oldData)
			f.as("a").sync(secret)
			f.lane.Drop(f.Source)
			f.as("b").sync(secret)
			state := func() []string {
				live := f.get(secret)
				return []string{fmt.Sprint(live.GetLabels(), live.GetAnnotations(), live.Object["data"])}
			}
			before := state()
			f.patch(secret, drift)
			eventually(t, func() error { return differ(state(), before) })
		})
	}
}

func TestManyHoldersAtOnce(t *testing.T) {
	f := newWorkloadFixture(t, func(f *fixture) { f.cfg.MemberWorkers = 4 })
	names := strings.Fields("a b c d e f")
	for _, name := range names {
		f.lane.Put(bundle.Order{Bundle: f.as(name).bundle(regcred(oldData))})
	}
	for _, name := range names {
		f.as(name).await()
	}
	expect.Equal(t, "holders", len(names), len(f.holders()))
	for _, name := range names {
		f.lane.Put(bundle.Order{Bundle: f.as(name).removal(bundle.ScopeWorkload)})
	}
	f.awaitGone(regcred(""))
}

func TestOnlyCopiesOfOneOriginAreShared(t *testing.T) {
	f := newWorkloadFixture(t)
	plain, copied, other := configMap("it"), configMap("it"), configMap("it")
	copied.Origin = "platform/it"
	other.Origin = "elsewhere/it"
	f.as("a").sync(copied)
	f.as("c").deliver(f.bundle(plain), "ConfigMap/it Conflict")
	f.deliver(f.bundle(other), "ConfigMap/it Conflict")
	f.lane.Drop(f.Source)
	f.as("b").sync(copied)

	f.as("a").deliver(f.bundle(other), "ConfigMap/it Conflict")
	expect.Equal(t, "the origin", "platform/it", f.annotation(copied, v1alpha1.AnnotationCopiedFrom))
	f.as("b").deliver(f.bundle(other))
	f.as("a").await()
	expect.Equal(t, "the origin", "elsewhere/it", f.annotation(copied, v1alpha1.AnnotationCopiedFrom))
}

func TestSharedCopyInDryRunsAndListings(t *testing.T) {
	f := newWorkloadFixture(t)
	f.as("a").sync(regcred(oldData))
	f.as("b").sync(regcred(oldData))
	managed, err := apply.ListManaged(t.Context(), f.session, f.Federation, manifest.Secret)
	check(t, err)
	expect.Equal(t, "holders", []model.SourceRef{model.WorkloadRef(f.Namespace, "a"), f.Source}, managed[0].Holders())
	expect.Equal(t, "whether a holder's bundle covers it", true, managed[0].IsCoveredBy(f.bundle()))
	expect.Equal(t, "whether another bundle does", false, managed[0].IsCoveredBy(f.as("c").bundle()))

	dryRun := apply.NewDryRun(t.Context(), f.session, f.policy)
	for _, b := range []*bundle.Bundle{f.bundle(regcred(oldData)), f.as("a").removal(bundle.ScopeWorkload)} {
		steps, problems := dryRun.Apply(t.Context(), b)
		expect.Equal(t, "problems", nil, problems)
		wantStrings(t, "steps", formatSteps(steps), "update Secret/regcred")
	}
	wantStrings(t, "holders", f.holders(), "a-1", "b-1")

	f.session.Fail(http.StatusForbidden, "apply secrets/regcred")
	result := f.deliver(f.removal(bundle.ScopeWorkload), "Secret/regcred ApplyFailed")
	if message := result.Problems[0].Message; strings.Contains(message, "injected") {
		t.Errorf("the message quotes the member: %s", message)
	}
}
