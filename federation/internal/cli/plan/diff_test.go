package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestDiff(t *testing.T) {
	for name, test := range map[string]struct {
		kind                schema.GroupKind
		before, after, want string
	}{
		"identity, status and ownership metadata are left out": {
			kind: manifest.Namespace,
			before: `{"kind":"Namespace","metadata":{"name":"a","uid":"1","labels":{"kubernetes.io/metadata.name":"a"}},
				"spec":{"finalizers":["kubernetes"]},"status":{}}`,
			after: `{"metadata":{"labels":{"atoll.dev/federation":"f"},"annotations":{"atoll.dev/adopted":"true"}}}`,
			want:  "",
		},
		"a ConfigMap": {
			kind:   manifest.ConfigMap,
			before: `{"data":{"a":"1","b":"2"}}`,
			after:  `{"data":{"a":"1","b":"3"}}`,
			want:   "@@ -1,3 +1,3 @@\n data:\n   a: \"1\"\n-  b: \"2\"\n+  b: \"3\"\n",
		},
		"text with control characters": {
			kind:   manifest.ConfigMap,
			before: `{"data":{"a":"1\u007f"}}`,
			after:  `{"data":{"a":"2\u007f"}}`,
			want:   "@@ -1,2 +1,2 @@\n data:\n-  a: \"1\\x7F\"\n+  a: \"2\\x7F\"\n",
		},
		"a Secret shows which values differ, but none of them": {
			kind: manifest.Secret,
			before: `{"data":{"changed":"b2xk","gone":"Z29uZQ==","kept":"a2VwdA=="},
				"metadata":{"annotations":{"backup":"old","kubectl.kubernetes.io/last-applied-configuration":"old"}}}`,
			after: `{"data":{"changed":"bmV3","kept":"a2VwdA==","new":"bmV3"},"metadata":{"annotations":{"backup":"old"}}}`,
			want: `@@ -1,7 +1,7 @@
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
			kind:   manifest.Secret,
			before: `{"data":{"token":"b2xk"},"type":"Opaque"}`,
			want:   "@@ -1,3 +0,0 @@\n-data:\n-  token: '***'\n-type: Opaque\n",
		},
	} {
		s := apply.Step{Object: manifest.Ref{GroupKind: test.kind}, Before: []byte(test.before), After: []byte(test.after)}
		expect.Equal(t, name, test.want, diff(s))
	}
}
