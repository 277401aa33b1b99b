package wrap

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

const savedWorkload = `# Owned by the shop team.
apiVersion: v1
kind: Secret
metadata: {name: token, namespace: team}
stringData: {key: old}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedWorkload
metadata:
  name: web
  namespace: team
spec:
  placement:
    clusterNames: [eu] # the data must stay there
  rolloutStrategy: dev-first
  restartedAt: 2030-01-01T12:00:00Z
  copies:
  - {kind: Secret, name: token}
  - {kind: Secret, name: tls}
  overrides:
  - target: {kind: ConfigMap, name: settings}
    patch: {data: {region: eu}}
  manifests:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {debug: "on"}}
`

const nextRelease = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {debug: "off"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {key: new}}
---
{apiVersion: v1, kind: Secret, metadata: {name: added}}
`

func saveFile(t *testing.T, content string) (path string, read func() string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "web.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path, func() string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
}

func TestUpdateKeepsTheRestOfTheFile(t *testing.T) {
	for name, content := range map[string]string{
		"plain":                  savedWorkload,
		"from Windows":           "\ufeff" + strings.ReplaceAll(savedWorkload, "\n", "\r\n"),
		"with an empty document": "---\n" + savedWorkload + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			path, read := saveFile(t, content)
			out, _ := mustWrap(t, nextRelease, "web -f - --update "+path)
			updated := read()
			expectContains(t, updated, "# Owned by the shop team.", "clusterNames: [eu] # the data must stay there",
				"patch: {data: {region: eu}}", "name: tls", "name: added", `debug: "off"`, "key: bmV3",
				"rolloutStrategy: dev-first", "restartedAt: 2030-01-01T12:00:00Z")
			expect.Equal(t, "the printed objects", 1, len(objectsIn(t, out)))
			expectContains(t, out, "name: added", "namespace: team")

			mustWrap(t, nextRelease, "web -f - --update "+path)
			expect.Equal(t, "the file after a second run", updated, read())
		})
	}
}

func TestUpdateKeepsJSON(t *testing.T) {
	first, _ := mustWrap(t, nextRelease, "web -n team -f - -o json --member eu")
	path, read := saveFile(t, first)
	mustWrap(t, nextRelease, "web -f - --update "+path)
	expect.Equal(t, "the file", objectsIn(t, first), objectsIn(t, read()))
	expect.Equal(t, "whether it is JSON", true, json.Valid([]byte(read())))
}

func TestFailedUpdateChangesNothing(t *testing.T) {
	for name, test := range map[string]struct{ in, args, want string }{
		"another name":                 {nextRelease, "shop", "has 0 FederatedWorkloads that are named shop"},
		"another namespace":            {nextRelease, "web -n other", "named other/web"},
		"a flag of the spec":           {nextRelease, "web --member us", "edit the file"},
		"an override loses its target": {strings.Replace(nextRelease, "settings", "renamed", 1), "web", "spec.overrides[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			path, read := saveFile(t, savedWorkload)
			out, _, err := runWrap(t, test.in, test.args+" -f - --update "+path)
			expectContains(t, fmt.Sprint(err), test.want)
			expect.Equal(t, "the output", "", out)
			expect.Equal(t, "the file", savedWorkload, read())
		})
	}
}

// YAML takes U+2028 for a line break, but kubectl doesn't when it splits documents.
func TestTextThatEndsInALineSeparator(t *testing.T) {
	const in = `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, annotations: {a: b}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {externalName: "a\nb\u2028"}}`
	const next = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: next}}\n"
	first, _ := mustWrap(t, in, "web -f -")
	want := objectsIn(t, first+next)
	expect.Equal(t, "the objects", 2, len(want))

	path, read := saveFile(t, first+next)
	mustWrap(t, in, "web -f - --update "+path)
	expect.Equal(t, "the file", want, objectsIn(t, read()))
}
