// Package install puts Atoll on a host, upgrades it, and takes it off again. It never talks to a member.
package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	appsv1apply "k8s.io/client-go/applyconfigurations/apps/v1"
	rbacv1apply "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/atoll-federation/atoll/deploy"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
)

const (
	kindDefinition         = "CustomResourceDefinition"
	kindNamespace          = "Namespace"
	kindDeployment         = "Deployment"
	kindRole               = "Role"
	kindRoleBinding        = "RoleBinding"
	kindClusterRoleBinding = "ClusterRoleBinding"

	containerName = "manager"
	// Every object of an install but its CRDs has this label, with this value.
	labelApp, app = "app.kubernetes.io/name", "atoll"
)

// object has only the fields that its manifest sets, which is what an apply must send.
type object = *unstructured.Unstructured

func describe(o object) string {
	return cli.Describe(o.GetKind(), o)
}

func resourceOf(o object) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return resource
}

func ofKind(objects []object, kinds ...string) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return !slices.Contains(kinds, o.GetKind()) })
}

// embedded returns the manifests as they were built in, with the CRDs first.
func embedded() (objects []object, err error) {
	files, err := fs.Glob(deploy.Manifests, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, file := range append(files, "manifests/atoll.yaml") {
		data, err := deploy.Manifests.ReadFile(file)
		for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); err == nil; {
			var o object
			if err = documents.Decode(&o); o != nil {
				objects = append(objects, o)
			}
		}
		if !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("the built-in %s: %w", file, err)
		}
	}
	return objects, nil
}

// wish is all in which one install differs from another.
type wish struct {
	namespace, image     string
	args                 args
	credentialNamespaces []string
}

// render returns an install's objects in the order of their apply: the Deployment is last, so that its
// pods start with all their rights.
func (w wish) render() ([]object, error) {
	objects, err := embedded()
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		if o.GetNamespace() != "" {
			o.SetNamespace(w.namespace)
		}
		switch o.GetKind() {
		case kindNamespace:
			o.SetName(w.namespace)
		case kindClusterRoleBinding, kindRoleBinding:
			err = edit(o, w.bind)
		case kindDeployment:
			err = edit(o, w.run)
		}
		if err != nil {
			return nil, err
		}
	}
	readers, err := w.secretReaders(ofKind(objects, kindRole, kindRoleBinding))
	deployments := ofKind(objects, kindDeployment)
	return slices.Concat(slices.DeleteFunc(objects, func(o object) bool { return o.GetKind() == kindDeployment }), readers, deployments), err
}

// bind suits a ClusterRoleBinding too, which has the same fields.
func (w wish) bind(binding *rbacv1apply.RoleBindingApplyConfiguration) {
	for i := range binding.Subjects {
		binding.Subjects[i].WithNamespace(w.namespace)
	}
}

func (w wish) run(deployment *appsv1apply.DeploymentApplyConfiguration) {
	manager := &deployment.Spec.Template.Spec.Containers[0]
	manager.Image = &w.image
	manager.Args = w.args.withDefaults(parseArgs(manager.Args)).with(arg{"--namespace=" + w.namespace}).words()
}

// secretReaders copies the Role and its binding into each further namespace of credentials, for Secrets alone.
func (w wish) secretReaders(own []object) (readers []object, err error) {
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(w.credentialNamespaces))) {
		if namespace == w.namespace {
			continue
		}
		for _, o := range own {
			o = o.DeepCopy()
			o.SetNamespace(namespace)
			if o.GetKind() == kindRole {
				err = errors.Join(err, edit(o, keepSecretRules))
			}
			readers = append(readers, o)
		}
	}
	return readers, err
}

func keepSecretRules(role *rbacv1apply.RoleApplyConfiguration) {
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1apply.PolicyRuleApplyConfiguration) bool {
		return !slices.Contains(rule.Resources, string(corev1.ResourceSecrets))
	})
}

// edit changes an object by way of its apply configuration.
func edit[T any](o object, change func(*T)) error {
	typed := new(T)
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed)
	if err == nil {
		change(typed)
		o.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	}
	return err
}
