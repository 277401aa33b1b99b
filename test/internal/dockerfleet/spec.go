package dockerfleet

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// createArgs translates a pod into the arguments of docker create. The pod's volumes are folders of volumeDir.
// Docker's default seccomp profile always applies, and no container is privileged.
func createArgs(pod *corev1.Pod, imageUser, volumeDir string) ([]string, error) {
	if err := checkSupported(pod); err != nil {
		return nil, err
	}
	spec := &pod.Spec.Containers[0]
	args, err := securityFlags(pod, imageUser)
	if err != nil {
		return nil, err
	}
	args = append(args, "--hostname", pod.Name[:min(len(pod.Name), 63)], "--label", podLabel(pod.Name))
	if limit := spec.Resources.Limits.Memory(); !limit.IsZero() {
		args = append(args, "--memory", strconv.FormatInt(limit.Value(), 10))
	}
	for _, variable := range spec.Env {
		args = append(args, "--env", variable.Name+"="+variable.Value)
	}
	for _, mount := range spec.VolumeMounts {
		args = append(args, "--volume", filepath.Join(volumeDir, mount.Name, mount.SubPath)+":"+mount.MountPath+":ro")
	}
	if len(spec.Command) == 0 {
		args = append(args, "--", spec.Image)
	} else {
		args = append(args, "--entrypoint", spec.Command[0], "--", spec.Image)
		args = append(args, spec.Command[1:]...)
	}
	return append(args, spec.Args...), nil
}

// checkSupported refuses a pod that would not run as it does under a kubelet.
func checkSupported(pod *corev1.Pod) error {
	spec := &pod.Spec.Containers[0]
	ofPod := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	security := ptr.Deref(spec.SecurityContext, corev1.SecurityContext{})
	texts := slices.Concat(spec.Command, spec.Args)
	for _, variable := range spec.Env {
		texts = append(texts, variable.Value)
	}
	hasSource := func(variable corev1.EnvVar) bool { return variable.ValueFrom != nil }
	isNotHTTP := func(probe *corev1.Probe) bool {
		return probe != nil && (probe.HTTPGet == nil || probe.HTTPGet.Scheme == corev1.URISchemeHTTPS)
	}

	features := map[string]bool{
		"a second container or an init container": len(pod.Spec.Containers)+len(pod.Spec.InitContainers) > 1,
		"valueFrom or envFrom":                    len(spec.EnvFrom) > 0 || slices.ContainsFunc(spec.Env, hasSource),
		"$(VARIABLE)":                             strings.Contains(strings.Join(texts, " "), "$("),
		"a probe other than HTTP":                 isNotHTTP(spec.ReadinessProbe) || isNotHTTP(spec.LivenessProbe),
		"startupProbe":                            spec.StartupProbe != nil,
		"lifecycle":                               spec.Lifecycle != nil,
		"workingDir":                              spec.WorkingDir != "",
		"runAsGroup or fsGroup":                   cmp.Or(security.RunAsGroup, ofPod.RunAsGroup, ofPod.FSGroup) != nil,
		"host namespaces":                         pod.Spec.HostNetwork || pod.Spec.HostPID || pod.Spec.HostIPC,
		"privileged":                              ptr.Deref(security.Privileged, false),
		"added capabilities":                      security.Capabilities != nil && len(security.Capabilities.Add) > 0,
	}
	for _, name := range slices.Sorted(maps.Keys(features)) {
		if features[name] {
			return fmt.Errorf("the stand-in for the kubelet doesn't support %s", name)
		}
	}
	return nil
}

func securityFlags(pod *corev1.Pod, imageUser string) (flags []string, err error) {
	ofPod := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	security := ptr.Deref(pod.Spec.Containers[0].SecurityContext, corev1.SecurityContext{})

	user, _, _ := strings.Cut(imageUser, ":")
	if id := cmp.Or(security.RunAsUser, ofPod.RunAsUser); id != nil {
		user = strconv.FormatInt(*id, 10)
		flags = append(flags, "--user", user)
	}
	if ptr.Deref(cmp.Or(security.RunAsNonRoot, ofPod.RunAsNonRoot), false) {
		if id, err := strconv.Atoi(user); err != nil || id == 0 {
			return nil, fmt.Errorf("the pod has runAsNonRoot, but its user %q is root or not a number", user)
		}
	}
	if ptr.Deref(security.ReadOnlyRootFilesystem, false) {
		flags = append(flags, "--read-only")
	}
	if !ptr.Deref(security.AllowPrivilegeEscalation, true) {
		flags = append(flags, "--security-opt", "no-new-privileges")
	}
	for _, capability := range ptr.Deref(security.Capabilities, corev1.Capabilities{}).Drop {
		flags = append(flags, "--cap-drop", string(capability))
	}
	return flags, nil
}
