package manifest

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/expect"
)

var origin = metav1.ObjectMeta{
	Namespace: "platform", Name: "shared", UID: "uid-1", Finalizers: []string{"example.com/keep"},
	Labels:      entries{"atoll.dev/copy": "true", "team": "a"},
	Annotations: entries{"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "meta.helm.sh/release-name": "x"},
}

func TestCopySecret(t *testing.T) {
	for name, test := range map[string]struct {
		secret corev1.Secret
		want   fields
	}{
		"an immutable one": {
			corev1.Secret{
				Type:      corev1.SecretTypeBasicAuth,
				Immutable: new(true),
				Data:      map[string][]byte{"password": []byte("hunter2"), "username": nil},
			},
			fields{"type": "kubernetes.io/basic-auth", "data": fields{"password": "aHVudGVyMg==", "username": ""}},
		},
		"an empty one": {corev1.Secret{Type: corev1.SecretTypeOpaque, Data: map[string][]byte{}}, fields{"type": "Opaque"}},
	} {
		t.Run(name, func(t *testing.T) {
			test.secret.ObjectMeta = origin
			got, err := CopySecret(&test.secret, DefaultIgnoredPrefixes)
			if err != nil {
				t.Fatal(err)
			}
			expect.Equal(
				t, "copy",
				Object{
					Ref:     Ref{GroupKind: Secret, Name: "shared"},
					Version: "v1",
					Labels:  entries{"team": "a"},
					Content: test.want,
					Origin:  "platform/shared",
				},
				got,
			)
		})
	}
}

func TestCopySecretRejectsToken(t *testing.T) {
	token := &corev1.Secret{
		ObjectMeta: origin,
		Type:       corev1.SecretTypeServiceAccountToken,
		Data:       map[string][]byte{"token": []byte("hunter2")},
	}
	expect.Error(t, "the Secret platform/shared is a ServiceAccount token, which is never copied", func() error {
		_, err := CopySecret(token, nil)
		return err
	})
}

func TestCopyConfigMap(t *testing.T) {
	for name, test := range map[string]struct {
		configMap corev1.ConfigMap
		want      fields
	}{
		"an immutable one": {
			corev1.ConfigMap{
				Immutable:  new(true),
				Data:       entries{"a": "text"},
				BinaryData: map[string][]byte{"b": {0xff, 0}},
			},
			fields{"data": fields{"a": "text"}, "binaryData": fields{"b": "/wA="}},
		},
		"an empty one": {corev1.ConfigMap{Data: entries{}}, fields{}},
	} {
		t.Run(name, func(t *testing.T) {
			test.configMap.ObjectMeta = origin
			want := Object{
				Ref:     Ref{GroupKind: ConfigMap, Name: "shared"},
				Version: "v1",
				Labels:  entries{"team": "a"},
				Content: test.want,
				Origin:  "platform/shared",
			}
			expect.Equal(t, "copy", want, CopyConfigMap(&test.configMap, DefaultIgnoredPrefixes))
		})
	}
}

func TestFilter(t *testing.T) {
	for name, test := range map[string]struct {
		ignored  IgnoredPrefixes
		in, want entries
	}{
		"nothing": {DefaultIgnoredPrefixes, nil, nil},
		"a team's own keys": {
			DefaultIgnoredPrefixes,
			entries{"team": "a", "app.kubernetes.io/name": "web", "myatoll.dev/a": ""},
			entries{"team": "a", "app.kubernetes.io/name": "web", "myatoll.dev/a": ""},
		},
		"the metadata of tools": {
			DefaultIgnoredPrefixes,
			entries{
				"team": "a", "meta.helm.sh/release-name": "x", "app.kubernetes.io/managed-by": "Helm",
				"argocd.argoproj.io/tracking-id": "x",
			},
			entries{"team": "a"},
		},
		"custom prefixes": {IgnoredPrefixes{"corp/"}, entries{"corp/a": "", "helm.sh/chart": "x"}, entries{"helm.sh/chart": "x"}},
		"what never leaves the host": {
			nil,
			entries{
				"atoll.dev/copy": "true", "Atoll.dev/a": "", "kubernetes.io/metadata.name": "a",
				"kubectl.kubernetes.io/last-applied-configuration": "{}",
			},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := maps.Clone(test.in)
			expect.Equal(t, "kept", test.want, test.ignored.Filter(in))
			expect.Equal(t, "the input", test.in, in)
		})
	}
}
