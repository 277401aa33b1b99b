package manifest

import (
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A way is one place in which a pod can name a ConfigMap or a Secret.
type way struct {
	kind schema.GroupKind
	// path leads from the pod's spec to the references, whose field nameKey holds the name.
	path    []string
	nameKey string
}

func at(kind schema.GroupKind, path string) way {
	steps := strings.Split(path, ".")
	return way{kind: kind, path: steps[:len(steps)-1], nameKey: steps[len(steps)-1]}
}

func (w way) read(reference map[string]any, by Ref) Dependency {
	name, _ := reference[w.nameKey].(string)
	optional, _ := reference["optional"].(bool)
	return Dependency{Ref: Ref{GroupKind: w.kind, Name: name}, Optional: optional, By: by}
}

var pullSecrets = at(Secret, "imagePullSecrets.*.name")

var podWays = func() []way {
	ways := []way{
		pullSecrets,
		at(ConfigMap, "volumes.*.configMap.name"),
		at(ConfigMap, "volumes.*.projected.sources.*.configMap.name"),
		at(Secret, "volumes.*.secret.secretName"),
		at(Secret, "volumes.*.projected.sources.*.secret.name"),
		at(Secret, "volumes.*.csi.nodePublishSecretRef.name"),
		at(Secret, "volumes.*.azureFile.secretName"),
	}
	for _, plugin := range []string{"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"} {
		ways = append(ways, at(Secret, "volumes.*."+plugin+".secretRef.name"))
	}
	for _, containers := range []string{"containers", "initContainers", "ephemeralContainers"} {
		ways = append(ways,
			at(ConfigMap, containers+".*.env.*.valueFrom.configMapKeyRef.name"),
			at(ConfigMap, containers+".*.envFrom.*.configMapRef.name"),
			at(Secret, containers+".*.env.*.valueFrom.secretKeyRef.name"),
			at(Secret, containers+".*.envFrom.*.secretRef.name"),
		)
	}
	return ways
}()

// waysOf returns the ways in which an object of a kind names dependencies, and the path from which they start.
func waysOf(kind schema.GroupKind) (start []string, ways []way) {
	switch kind {
	case ServiceAccount:
		return nil, []way{pullSecrets}
	case schema.GroupKind{Kind: "Pod"}:
		return []string{"spec"}, podWays
	case schema.GroupKind{Group: batchv1.GroupName, Kind: "CronJob"}:
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}, podWays
	default:
		return []string{"spec", "template", "spec"}, podWays
	}
}
