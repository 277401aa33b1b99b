package delivery

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

var account = object("ServiceAccount/default", "automountServiceAccountToken: false")

func TestDefaultAccountIsAdoptedAndReleased(t *testing.T) {
	for way, desired := range deletions {
		t.Run(way, func(t *testing.T) {
			r := newRig(t)
			r.sync()
			r.awaitPresent(account)
			pristine := r.get(account)
			r.sync(account)
			r.awaitField(account, "false", "automountServiceAccountToken")

			r.deliver(desired(r))
			r.wantWrites("apply serviceaccounts/default")
			released := r.get(account)
			pristine.SetResourceVersion(released.GetResourceVersion())
			if diff := cmp.Diff(pristine, released); diff != "" {
				t.Errorf("the account (-pristine +released):\n%s", diff)
			}
			wantStrings(t, "events", r.host.heard())
		})
	}
}

func TestDefaultAccountThatWasChangedIsAConflict(t *testing.T) {
	for name, patch := range map[string]string{
		"pull secrets":  `{"imagePullSecrets":[{"name":"theirs"}]}`,
		"token mounts":  `{"automountServiceAccountToken":true}`,
		"a label":       `{"metadata":{"labels":{"a":"b"}}}`,
		"an annotation": `{"metadata":{"annotations":{"a":"b"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sync()
			r.awaitPresent(account)
			r.patch(account, patch)
			r.deliver(r.bundle(account), "ServiceAccount/default Conflict")
			r.wantWrites()
		})
	}
}
