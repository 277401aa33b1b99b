package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func object(t *testing.T, kind, name, content string) Object {
	t.Helper()
	o := Object{Ref: Ref{GroupKind: schema.ParseGroupKind(kind), Name: name}}
	if err := yaml.Unmarshal([]byte(content), &o.Content); err != nil {
		t.Fatal(err)
	}
	return o
}

func describe(dependencies []Dependency) (lines []string) {
	for _, d := range dependencies {
		line := fmt.Sprintf("%s by %s", d.Ref, d.By)
		if d.Optional {
			line += ", optional"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestDependenciesOfEveryKindWithPods(t *testing.T) {
	const (
		spec     = `{spec: {imagePullSecrets: [{name: pull}]}}`
		template = `{spec: {template: ` + spec + `}}`
	)
	for kind, content := range map[string]string{
		"Pod": spec, "ReplicationController": template, "Deployment.apps": template, "StatefulSet.apps": template,
		"DaemonSet.apps": template, "ReplicaSet.apps": template, "Job.batch": template, "Rollout.argoproj.io": template,
		"CronJob.batch":  `{spec: {jobTemplate: ` + template + `}}`,
		"ServiceAccount": `{imagePullSecrets: [{name: pull}], secrets: [{name: token}]}`,
	} {
		o := object(t, kind, "web", content)
		want := []Dependency{{Ref: Ref{GroupKind: Secret, Name: "pull"}, By: o.Ref}}
		if diff := cmp.Diff(want, Dependencies([]Object{o})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", kind, diff)
		}
	}
}

func TestDependenciesAreUniqueAndSorted(t *testing.T) {
	got := describe(Dependencies([]Object{
		object(t, "ConfigMap", "provided", `{data: {a: b}}`),
		object(t, "Pod", "first", `{spec: {containers: [{envFrom: [
			{configMapRef: {name: spare, optional: true}}, {configMapRef: {name: provided, optional: false}},
			{secretRef: {name: spare, optional: true}}]}]}}`),
		object(t, "Pod", "second", `{spec: {volumes: [
			{secret: {secretName: spare}}, {configMap: {name: spare, optional: true}},
			{configMap: {name: provided, optional: true}}]}}`),
		object(t, "Pod", "third", `{spec: {imagePullSecrets: [{name: spare}]}}`),
	}))
	want := []string{
		"Secret/spare by Pod/second", "ConfigMap/provided by Pod/first", "ConfigMap/spare by Pod/first, optional",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDependenciesSkipMalformedContent(t *testing.T) {
	got := describe(Dependencies([]Object{
		object(t, "Pod", "empty", `null`),
		object(t, "Widget.example.com", "text", `{spec: {template: "{{ .Name }}"}}`),
		object(t, "Widget.example.com", "odd", `{spec: {template: {spec: {
			volumes: {"*": {secret: {secretName: in-a-map}}},
			imagePullSecrets: [null, 1, text, [{name: nested}], {}, {name: ""}, {name: 7}],
			containers: [{resources: {limits: {cpu: "1e-999999999"}}, envFrom: [{secretRef: {name: db, optional: "true"}}]}]}}}}`),
	}))
	if diff := cmp.Diff([]string{"Secret/db by Widget/odd"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// eachString visits the path of every string that a value of type t can hold.
func eachString(t reflect.Type, path []string, visit func(path []string, in reflect.Type), in reflect.Type) {
	switch t.Kind() {
	case reflect.String:
		visit(path, in)
	case reflect.Pointer:
		eachString(t.Elem(), path, visit, in)
	case reflect.Slice, reflect.Map:
		eachString(t.Elem(), append(slices.Clip(path), "*"), visit, in)
	case reflect.Struct:
		for field := range t.Fields() {
			switch key, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case key != "":
				eachString(field.Type, append(slices.Clip(path), key), visit, t)
			case field.Anonymous:
				eachString(field.Type, path, visit, t)
			}
		}
	default:
		// Other kinds contain no strings.
	}
}

// TestEveryReferenceInPodSpec sets each string of a PodSpec in turn. It fails when k8s.io/api gets a new field that
// looks like a reference. Add that field to podReferenceFields, or to the exceptions here.
func TestEveryReferenceInPodSpec(t *testing.T) {
	// These fields are inside or next to a reference, but are not the name of an object.
	exceptions := []string{"key", "path", "secretFile"}
	references := 0
	eachString(reflect.TypeFor[corev1.PodSpec](), nil, func(path []string, in reflect.Type) {
		var value any = "x"
		for _, step := range slices.Backward(path) {
			if step == "*" {
				value = []any{value}
			} else {
				value = map[string]any{step: value}
			}
		}
		pod := Object{Ref: Ref{GroupKind: schema.GroupKind{Kind: "Pod"}, Name: "p"}, Content: map[string]any{"spec": value}}

		var want []string
		if !slices.Contains(exceptions, path[len(path)-1]) {
			switch lowerPath := strings.ToLower(strings.Join(path, ".")); {
			case strings.Contains(lowerPath, "configmap"):
				want = []string{"ConfigMap/x by Pod/p"}
			case strings.Contains(lowerPath, "secret"), in == reflect.TypeFor[corev1.LocalObjectReference]():
				want = []string{"Secret/x by Pod/p"}
			}
		}
		references += len(want)
		if got := describe(Dependencies([]Object{pod})); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", strings.Join(path, "."), got, want)
		}
	}, nil)
	if references != len(podReferenceFields) {
		t.Errorf("a PodSpec has %d reference fields, and podReferenceFields lists %d", references, len(podReferenceFields))
	}
}
