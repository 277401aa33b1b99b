package dockerfleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// files maps the names in a volume to their content.
type files map[string]string

// volumes keeps a folder in dir for each of a pod's projected volumes.
type volumes struct {
	client kubernetes.Interface
	dir    string

	written    map[string]files
	token      string
	renewToken time.Time
}

// sync writes the volumes whose sources have changed. One whose source can't be read keeps its files.
func (v *volumes) sync(ctx context.Context, pod *corev1.Pod) error {
	if v.written == nil {
		v.written = map[string]files{}
	}
	var errs []error
	for _, volume := range pod.Spec.Volumes {
		if err := v.syncVolume(ctx, pod, volume); err != nil {
			errs = append(errs, fmt.Errorf("the volume %s: %w", volume.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (v *volumes) syncVolume(ctx context.Context, pod *corev1.Pod, volume corev1.Volume) error {
	if volume.Projected == nil {
		return errors.New("only projected volumes are supported")
	}
	content := files{}
	for _, source := range volume.Projected.Sources {
		projected, err := v.read(ctx, pod, source)
		if err != nil {
			return err
		}
		maps.Copy(content, projected)
	}
	if written, ok := v.written[volume.Name]; ok && maps.Equal(content, written) {
		return nil
	}
	mode := os.FileMode(ptr.Deref(volume.Projected.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode))
	if err := replaceFiles(filepath.Join(v.dir, volume.Name), content, mode); err != nil {
		return err
	}
	v.written[volume.Name] = content
	return nil
}

func (v *volumes) read(ctx context.Context, pod *corev1.Pod, source corev1.VolumeProjection) (files, error) {
	core := v.client.CoreV1()
	switch {
	case source.Secret != nil:
		secret, err := core.Secrets(pod.Namespace).Get(ctx, source.Secret.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return project(secret.Data, source.Secret.Items)
	case source.ConfigMap != nil:
		configMap, err := core.ConfigMaps(pod.Namespace).Get(ctx, source.ConfigMap.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return project(configMap.Data, source.ConfigMap.Items)
	case source.ServiceAccountToken != nil:
		err := v.ensureToken(ctx, pod, source.ServiceAccountToken)
		return files{source.ServiceAccountToken.Path: v.token}, err
	case source.DownwardAPI != nil:
		var items []corev1.KeyToPath
		for _, item := range source.DownwardAPI.Items {
			items = append(items,
				corev1.KeyToPath{Key: ptr.Deref(item.FieldRef, corev1.ObjectFieldSelector{}).FieldPath, Path: item.Path})
		}
		return project(files{"metadata.namespace": pod.Namespace, "metadata.name": pod.Name}, items)
	}
	return nil, errors.New("one of its sources is of a kind that is not supported")
}

// project returns the items of data, or all of it if there are none.
func project[Value string | []byte](data map[string]Value, items []corev1.KeyToPath) (files, error) {
	projected := files{}
	if len(items) == 0 {
		for key, value := range data {
			projected[key] = string(value)
		}
	}
	for _, item := range items {
		value, ok := data[item.Key]
		if !ok {
			return nil, fmt.Errorf("its source has no key %q", item.Key)
		}
		projected[item.Path] = string(value)
	}
	return projected, nil
}

// ensureToken gets a token that is bound to the pod, and replaces it after half its life.
func (v *volumes) ensureToken(ctx context.Context, pod *corev1.Pod, source *corev1.ServiceAccountTokenProjection) error {
	if time.Now().Before(v.renewToken) {
		return nil
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:         strings.Fields(source.Audience),
		ExpirationSeconds: source.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	issued, err := v.client.CoreV1().ServiceAccounts(pod.Namespace).
		CreateToken(ctx, pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	v.token = issued.Status.Token
	v.renewToken = time.Now().Add(time.Until(issued.Status.ExpirationTimestamp.Time) / 2)
	return nil
}

// replaceFiles writes files as a kubelet does, because binaries that watch their files must cope with that layout: each
// name is a symlink through ..data, which moves to a new directory atomically. The modes don't depend on the umask.
func replaceFiles(dir string, content files, mode os.FileMode) error {
	version := fmt.Sprint("..", time.Now().UnixNano())
	data, next := filepath.Join(dir, "..data"), filepath.Join(dir, "..data_tmp")
	errs := []error{
		os.MkdirAll(filepath.Join(dir, version), 0o755),
		os.Chmod(dir, 0o755),
		os.Chmod(filepath.Join(dir, version), 0o755),
	}
	for name, text := range content {
		path := filepath.Join(dir, version, name)
		errs = append(errs, os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !errors.Is(err, os.ErrExist) {
			errs = append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return errors.Join(os.Symlink(version, next), os.Rename(next, data))
}
