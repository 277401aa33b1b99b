package dockerfleet

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// createArgs translates a pod into the arguments of docker create. The pod's volumes are folders of volumeDir.
// Docker's default seccomp profile always applies, and no container is privileged.
func createArgs(pod *corev1.Pod, imageUser, volumeDir string) ([]string, error) {
	if len(pod.Spec.Containers) != 1 || len(pod.Spec.InitContainers) > 0 {
		return nil, errors.New("only pods with one container are supported")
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
	if len(spec.EnvFrom) > 0 {
		return nil, errors.New("envFrom is not supported")
	}
	for _, variable := range spec.Env {
		if variable.ValueFrom != nil {
			return nil, fmt.Errorf("the variable %s: valueFrom is not supported", variable.Name)
		}
		args = append(args, "--env", variable.Name+"="+variable.Value)
	}
	for _, mount := range spec.VolumeMounts {
		args = append(args, "--volume", filepath.Join(volumeDir, mount.Name, mount.SubPath)+":"+mount.MountPath+":ro")
	}
	for _, probe := range []*corev1.Probe{spec.ReadinessProbe, spec.LivenessProbe} {
		if probe != nil && probe.HTTPGet == nil {
			return nil, errors.New("only HTTP probes are supported")
		}
	}
	if len(spec.Command) == 0 {
		args = append(args, "--", spec.Image)
	} else {
		args = append(args, "--entrypoint", spec.Command[0], "--", spec.Image)
		args = append(args, spec.Command[1:]...)
	}
	return append(args, spec.Args...), nil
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
