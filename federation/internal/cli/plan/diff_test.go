package plan

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct {
		ref                 manifest.Ref
		before, after, want string
	}{
		"identity, status and marks don't show": {
			manifest.Ref{GroupKind: manifest.Namespace},
			`{"kind":"Namespace","metadata":{"name":"a","uid":"1","labels":{"kubernetes.io/metadata.name":"a"}},"spec":{"finalizers":["kubernetes"]},"status":{}}`,
			`{"metadata":{"labels":{"atoll.dev/federation":"f"},"annotations":{"atoll.dev/adopted":"true"}}}`,
			"",
		},
		"a ConfigMap": {
			manifest.Ref{GroupKind: manifest.ConfigMap}, `{"data":{"a":"1","b":"2"}}`, `{"data":{"a":"1","b":"3"}}`,
			"@@ -1,3 +1,3 @@\n data:\n   a: \"1\"\n-  b: \"2\"\n+  b: \"3\"\n",
		},
		"a Secret shows which values differ, and none of them": {
			manifest.Ref{GroupKind: manifest.Secret},
			`{"data":{"changed":"b2xk","gone":"Z29uZQ==","kept":"a2VwdA=="},"metadata":{"annotations":{"backup":"old","kubectl.kubernetes.io/last-applied-configuration":"old"}}}`,
			`{"data":{"changed":"bmV3","kept":"a2VwdA==","new":"bmV3"},"metadata":{"annotations":{"backup":"old"}}}`,
			`@@ -1,7 +1,7 @@
 data:
-  changed: '*** (before)'
-  gone: '***'
+  changed: '*** (after)'
   kept: '***'
+  new: '***'
 metadata:
   annotations:
     backup: '***'
`,
		},
		"a deleted Secret": {
			manifest.Ref{GroupKind: manifest.Secret}, `{"data":{"token":"b2xk"},"type":"Opaque"}`, ``,
			"@@ -1,3 +0,0 @@\n-data:\n-  token: '***'\n-type: Opaque\n",
		},
	} {
		expect.Equal(t, name, c.want, diff(delivery.Step{Object: c.ref, Before: []byte(c.before), After: []byte(c.after)}))
	}
}
