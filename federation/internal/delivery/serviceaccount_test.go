package delivery

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

var serviceAccount = object("ServiceAccount/default", "automountServiceAccountToken: false")

func TestDefaultServiceAccountIsAdoptedAndReleased(t *testing.T) {
	for way, desired := range deletions {
		t.Run(way, func(t *testing.T) {
			f := newFixture(t)
			f.sync()
			f.awaitPresent(serviceAccount)
			pristine := f.get(serviceAccount)
			f.sync(serviceAccount)
			f.awaitField(serviceAccount, "false", "automountServiceAccountToken")

			f.deliver(desired(f))
			f.wantWrites("apply serviceaccounts/default")
			released := f.get(serviceAccount)
			pristine.SetResourceVersion(released.GetResourceVersion())
			if diff := cmp.Diff(pristine, released); diff != "" {
				t.Errorf("the serviceAccount (-pristine +released):\n%s", diff)
			}
			wantStrings(t, "events", f.host.recorded())
		})
	}
}

func TestDefaultServiceAccountThatWasChangedIsAConflict(t *testing.T) {
	for name, patch := range map[string]string{
		"pull secrets":  `{"imagePullSecrets":[{"name":"theirs"}]}`,
		"token mounts":  `{"automountServiceAccountToken":true}`,
		"a label":       `{"metadata":{"labels":{"a":"b"}}}`,
		"an annotation": `{"metadata":{"annotations":{"a":"b"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sync()
			f.awaitPresent(serviceAccount)
			f.patch(serviceAccount, patch)
			f.deliver(f.bundle(serviceAccount), "ServiceAccount/default Conflict")
			f.wantWrites()
		})
	}
}
