package render

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestOriginVersionFollowsWhatMembersGet(t *testing.T) {
	version := func(edit func(*corev1.Secret)) string {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "regcred", UID: "uid-1"}, Data: map[string][]byte{"password": []byte("one")}}
		edit(secret)
		origin := NewOrigin(secret, manifest.DefaultIgnoredPrefixes)
		// An informer may transform an object twice. Its transform relies on nil to leave an Origin as it is.
		expect.Equal(t, "the origin of an Origin", nil, NewOrigin(origin, nil))
		return origin.Version
	}
	for name, test := range map[string]struct {
		edit func(*corev1.Secret)
		same bool
	}{
		"other data":                      {func(s *corev1.Secret) { s.Data["password"] = []byte("two") }, false},
		"another label":                   {func(s *corev1.Secret) { s.Labels = map[string]string{"a": "b"} }, false},
		"the same data in another Secret": {func(s *corev1.Secret) { s.UID = "uid-2" }, false},
		"an ignored annotation": {
			func(s *corev1.Secret) { s.Annotations = map[string]string{"meta.helm.sh/release-name": "a"} }, true,
		},
		"another resource version": {func(s *corev1.Secret) { s.ResourceVersion = "2" }, true},
	} {
		if same := version(test.edit) == version(func(*corev1.Secret) {}); same != test.same {
			t.Errorf("with %s, the version is the same: %t, want %t", name, same, test.same)
		}
	}
}
