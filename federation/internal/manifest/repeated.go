package manifest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Kubernetes accepts a pod whose lists repeat a key, but server-side apply doesn't. This file rewrites such a pod to one
// that behaves the same.

var (
	byName = listKeys{"name": nil}
	byIP   = listKeys{"ip": nil}
	byPort = listKeys{"containerPort": nil, "protocol": "TCP"}

	// variableReference matches $(NAME), and the escape $$ so that what follows it is not taken for a reference.
	variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	containerLists    = []string{"initContainers", "containers"}
)

// MergeRepeatedItems replaces each object whose pods repeat an environment variable, a port, a host alias or an image pull
// secret. It also replaces the Services that refer to a repeated port by a name that is dropped. It modifies no content.
func MergeRepeatedItems(objects []Object) {
	for i := range objects {
		o := &objects[i]
		if o.GroupKind == ServiceAccount || !hasRepeatedItems(o) || !isBuiltIn(o.GroupKind) {
			continue
		}
		o.Content = runtime.DeepCopyJSON(o.Content)
		specPath, _ := referenceFieldsOf(o.GroupKind)
		droppedPorts := map[string]any{}
		walk(o.Content, specPath, func(pod map[string]any) { mergeRepeatedInPod(pod, droppedPorts) })
		podLabels := o.Labels
		if o.GroupKind != Pod {
			labelsPath := slices.Concat(specPath[:len(specPath)-1], []string{"metadata", "labels"})
			podLabels, _, _ = unstructured.NestedStringMap(o.Content, labelsPath...)
		}
		for j := range objects {
			if objects[j].Namespace == o.Namespace {
				objects[j].useTargetPorts(podLabels, droppedPorts)
			}
		}
	}
}

func hasRepeatedItems(o *Object) (repeated bool) {
	check := func(parent map[string]any, name string, keys listKeys) {
		items, _ := parent[name].([]any)
		for i := range items {
			repeated = repeated || keys.indexAfter(items, i) >= 0
		}
	}
	specPath, _ := referenceFieldsOf(o.GroupKind)
	walk(o.Content, specPath, func(pod map[string]any) {
		check(pod, "imagePullSecrets", byName)
		check(pod, "hostAliases", byIP)
		walkContainers(pod, func(container map[string]any) {
			check(container, "env", byName)
			check(container, "ports", byPort)
		})
	})
	return repeated
}

func walkContainers(pod map[string]any, visit func(container map[string]any)) {
	for _, list := range containerLists {
		walk(pod, []string{list, "*"}, visit)
	}
}

// indexAfter returns the index of the next item with the same keys as items[i], or -1.
func (keys listKeys) indexAfter(items []any, i int) int {
	first, _ := items[i].(map[string]any)
	for j := i + 1; j < len(items); j++ {
		other, _ := items[j].(map[string]any)
		if first != nil && other != nil && keys.match(first, other) {
			return j
		}
	}
	return -1
}

// mergeRepeatedInPod adds the numbers of the ports that it drops to droppedPorts, by their names.
func mergeRepeatedInPod(pod, droppedPorts map[string]any) {
	dropEarlier(pod, "imagePullSecrets", byName, func(_, _ map[string]any, _ []any) bool { return true })
	dropEarlier(pod, "hostAliases", byIP, func(earlier, later map[string]any, _ []any) bool {
		first, _ := earlier["hostnames"].([]any)
		second, _ := later["hostnames"].([]any)
		later["hostnames"] = append(first, second...)
		return true
	})
	walkContainers(pod, func(container map[string]any) {
		renamed := 0
		dropEarlier(container, "env", byName, func(earlier, _ map[string]any, following []any) bool {
			renamed++
			return !renameIfReferenced(earlier, fmt.Sprintf("%v_%d_OVERRIDDEN", earlier["name"], renamed), following)
		})
		dropEarlier(container, "ports", byPort, func(earlier, later map[string]any, _ []any) bool {
			name, isNamed := later["name"].(string)
			if isNamed && earlier["name"] != nil {
				droppedPorts[name] = later["containerPort"]
			}
			maps.Copy(later, earlier)
			return true
		})
		for _, handler := range [][]string{
			{"livenessProbe"}, {"readinessProbe"}, {"startupProbe"}, {"lifecycle", "postStart"}, {"lifecycle", "preStop"},
		} {
			for _, action := range []string{"httpGet", "tcpSocket"} {
				walk(container, append(handler, action), func(fields map[string]any) { useNumber(fields, "port", droppedPorts) })
			}
		}
	})
}

// dropEarlier removes each item of the list parent[name] whose keys a later item repeats, if drop returns true. following
// has the items after the earlier one, up to and including the later one.
func dropEarlier(
	parent map[string]any, name string, keys listKeys, drop func(earlier, later map[string]any, following []any) bool,
) {
	items, _ := parent[name].([]any)
	var kept []any
	for i, item := range items {
		j := keys.indexAfter(items, i)
		if j < 0 || !drop(item.(map[string]any), items[j].(map[string]any), items[i+1:j+1]) {
			kept = append(kept, item)
			parent[name] = kept
		}
	}
}

// renameIfReferenced gives an environment variable another name, if the values of others refer to it.
func renameIfReferenced(variable map[string]any, newName string, others []any) (renamed bool) {
	reference := fmt.Sprintf("$(%v)", variable["name"])
	walk(others, []string{"*"}, func(other map[string]any) {
		value, isSet := other["value"].(string)
		if !isSet {
			return
		}
		other["value"] = variableReference.ReplaceAllStringFunc(value, func(match string) string {
			if match != reference {
				return match
			}
			renamed = true
			variable["name"] = newName
			return "$(" + newName + ")"
		})
	})
	return renamed
}

// useTargetPorts makes a Service that selects some pods refer to the given ports by their numbers.
func (o *Object) useTargetPorts(podLabels labels.Set, numbers map[string]any) {
	if o.GroupKind != service || len(numbers) == 0 {
		return
	}
	selector, _, _ := unstructured.NestedStringMap(o.Content, "spec", "selector")
	if len(selector) > 0 && labels.SelectorFromSet(selector).Matches(podLabels) {
		o.Content = runtime.DeepCopyJSON(o.Content)
		walk(o.Content, []string{"spec", "ports", "*"}, func(port map[string]any) { useNumber(port, "targetPort", numbers) })
	}
}

func useNumber(fields map[string]any, field string, numbers map[string]any) {
	name, _ := fields[field].(string)
	if numbers[name] != nil {
		fields[field] = numbers[name]
	}
}
