// Package install puts Atoll on a host, upgrades it, and takes it off again. It never talks to a member.
package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/applyconfigurations"
	admissionv1apply "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	appsv1apply "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	policyv1apply "k8s.io/client-go/applyconfigurations/policy/v1"
	rbacv1apply "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/atoll-federation/atoll/deploy"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

const (
	containerName    = "manager"
	installManifests = "manifests/atoll.yaml"
	pullManifests    = "manifests/pull/rights.yaml"
)

// definitions returns the CRDs.
func definitions() ([]*object, error) {
	return embedded("crds/*.yaml")
}

// embedded returns the manifests in some files, as they were built in.
func embedded(pattern string) (objects []*object, err error) {
	files, err := fs.Glob(deploy.Manifests, pattern)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		data, err := deploy.Manifests.ReadFile(file)
		for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); err == nil; {
			var manifest json.RawMessage
			var o *object
			if err = documents.Decode(&manifest); err == nil {
				o, err = wished(manifest)
			}
			if err == nil && o.Kind != "" {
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
	// pullRights is empty for the default. cantConfine is set if the host has no policy to meet it with.
	pullRights  string
	cantConfine bool
}

// render returns an install's objects in the order of their apply: the CRDs are first, the policy comes before the
// rights that it confines, and the Deployment is last, so that its pods start with all their rights.
func (w wish) render() ([]*object, error) {
	objects, err := definitions()
	if err != nil {
		return nil, err
	}
	templates, err := embedded(installManifests)
	if err != nil {
		return nil, err
	}
	forPull, err := pullParts()
	if err != nil {
		return nil, err
	}
	policies, rest := partition(slices.DeleteFunc(slices.Concat(templates, forPull), w.leavesOut), isPolicy)
	deployments, rest := partition(rest, func(o *object) bool { return o.Kind == kindDeployment })
	for _, template := range slices.Concat(policies, rest, deployments) {
		namespaces := []string{w.namespace}
		if template.Kind == "Role" || template.Kind == "RoleBinding" {
			namespaces = append(namespaces, sets.List(sets.New(w.credentialNamespaces...).Delete(w.namespace))...)
		}
		for _, namespace := range namespaces {
			o, err := w.fill(template, namespace)
			if err != nil {
				return nil, fmt.Errorf("the built-in %s: %w", describe(template), err)
			}
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// fill returns a template as it is wished in a namespace. In any but the controller's, a Role only reads Secrets.
func (w wish) fill(template *object, namespace string) (*object, error) {
	typed := applyconfigurations.ForKind(template.GroupVersionKind())
	if err := json.Unmarshal(template.manifest, typed); err != nil {
		return nil, err
	}
	switch o := typed.(type) {
	case *corev1apply.NamespaceApplyConfiguration:
		o.WithName(namespace)
	case *corev1apply.ServiceAccountApplyConfiguration:
		o.WithNamespace(namespace)
	case *corev1apply.ServiceApplyConfiguration:
		o.WithNamespace(namespace)
	case *policyv1apply.PodDisruptionBudgetApplyConfiguration:
		o.WithNamespace(namespace)
	case *admissionv1apply.ValidatingAdmissionPolicyApplyConfiguration:
		account := &o.Spec.MatchConditions[0]
		account.WithExpression(strings.Replace(*account.Expression, ":"+config.DefaultNamespace+":", ":"+namespace+":", 1))
	case *admissionv1apply.ValidatingAdmissionPolicyBindingApplyConfiguration:
	case *rbacv1apply.ClusterRoleApplyConfiguration:
		if template.Name == config.ManagerName && cmp.Or(w.pullRights, rightsConfined) != rightsConfined {
			o.WithAnnotations(map[string]string{annotationPullRights: w.pullRights})
		}
	case *rbacv1apply.ClusterRoleBindingApplyConfiguration:
		w.bind(o.Subjects)
	case *rbacv1apply.RoleApplyConfiguration:
		o.WithNamespace(namespace).Rules = slices.DeleteFunc(o.Rules, func(rule rbacv1apply.PolicyRuleApplyConfiguration) bool {
			return namespace != w.namespace && !slices.Contains(rule.Resources, string(corev1.ResourceSecrets))
		})
	case *rbacv1apply.RoleBindingApplyConfiguration:
		w.bind(o.WithNamespace(namespace).Subjects)
	case *appsv1apply.DeploymentApplyConfiguration:
		manager := &o.WithNamespace(namespace).Spec.Template.Spec.Containers[0]
		manager.Image = &w.image
		manager.Args = w.args.withDefaults(parseArgs(manager.Args)).with(arg{"--namespace=" + namespace}).words()
	default:
		return nil, errors.New("init doesn't know its kind")
	}
	return wished(typed)
}

func (w wish) bind(subjects []rbacv1apply.SubjectApplyConfiguration) {
	for i := range subjects {
		subjects[i].WithNamespace(w.namespace)
	}
}
