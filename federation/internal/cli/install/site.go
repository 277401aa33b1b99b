package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

const (
	helmRelease   = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"
)

// site is a host, and what was found on it of an install.
type site struct {
	env      *cli.Env
	host     *cli.Host
	metadata metadata.Interface

	hostID     string
	controller cli.Controller
	// deployment is the one in the controller's namespace, or nil.
	deployment *appsv1.Deployment
	// release is Helm's name for the install and its namespace, as helm takes them, or empty.
	release string
	// elsewhere is another namespace that has an install, or empty.
	elsewhere string
	// pullRights is what an earlier init was given, or empty.
	pullRights string
	noPolicies bool
}

func connect(env *cli.Env) (s *site, err error) {
	s = &site{env: env}
	if s.host, err = env.Connect(); err == nil {
		s.metadata, err = metadata.NewForConfig(s.host.Config)
	}
	return s, err
}

func (s *site) survey(ctx context.Context) (err error) {
	defer s.env.Progress("Waiting for the host " + s.host.Config.Host).Done()
	if s.hostID, err = s.host.ID(ctx); err != nil {
		return fmt.Errorf("reading kube-system, whose UID identifies the host: %w", s.host.Explain(err))
	}
	s.host.Locate(ctx)
	if s.controller, err = s.host.Controller(ctx); err != nil {
		s.env.Warn("%v", err)
	}
	binding, err := cli.Find(ctx, s.host.Kube.RbacV1().ClusterRoleBindings().Get, config.ManagerName)
	if err != nil {
		return fmt.Errorf("looking for an install: %w", err)
	}
	if binding != nil && isOurs(binding) && cli.BoundNamespace(binding) != "" {
		s.notice(binding, cli.BoundNamespace(binding))
	}
	deployments, err := s.host.Kube.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, cli.Named)
	if err != nil {
		return fmt.Errorf("looking for an install: %w", err)
	}
	for _, deployment := range deployments.Items {
		if !isOurs(&deployment) {
			continue
		}
		if s.notice(&deployment, deployment.Namespace); deployment.Namespace == s.env.Namespace {
			s.deployment = &deployment
		}
	}
	return s.surveyPull(ctx)
}

// notice takes note of a part of the install that is in a namespace. The CRDs don't count, since they
// outlive Helm's release.
func (s *site) notice(part metav1.Object, namespace string) {
	if name := part.GetAnnotations()[helmRelease]; name != "" {
		s.release = cli.Line(name + " -n " + part.GetAnnotations()[helmNamespace])
	}
	if namespace != s.env.Namespace {
		s.elsewhere = namespace
	}
}

func isOurs(o metav1.Object) bool {
	return o.GetLabels()[labelApp] == app
}

// manager returns the live container, or nil.
func (s *site) manager() *corev1.Container {
	if s.deployment == nil {
		return nil
	}
	containers := s.deployment.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == containerName }); i >= 0 {
		return &containers[i]
	}
	return nil
}

// federation returns the name that marks objects in the members, or nothing if no install tells.
func (s *site) federation() string {
	if manager := s.manager(); manager != nil {
		return cmp.Or(parseArgs(manager.Args).value(flagFederation), s.hostID)
	}
	if s.controller.Published {
		return cmp.Or(s.controller.FederationName, s.hostID)
	}
	return ""
}

func (s *site) clientFor(o *object) metadata.ResourceInterface {
	return s.metadata.Resource(resourceOf(o.TypeMeta)).Namespace(o.GetNamespace())
}

// find returns the live *object, or nil.
func (s *site) find(ctx context.Context, o *object) (*object, error) {
	live, err := s.clientFor(o).Get(ctx, o.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", describe(o), s.host.Explain(err))
	}
	return stored(o.TypeMeta, live), nil
}

// strays returns the parts that only some installs have, and that are not among some objects: Roles and RoleBindings
// in any namespace, and what Pull members take.
func (s *site) strays(ctx context.Context, objects []*object) ([]*object, error) {
	var found []*object
	for _, name := range []string{"RoleBinding", "Role"} {
		kind := metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: name}
		list, err := s.metadata.Resource(resourceOf(kind)).List(ctx, cli.Named)
		if err != nil {
			return nil, fmt.Errorf("listing %ss: %w", name, s.host.Explain(err))
		}
		for _, item := range list.Items {
			found = append(found, stored(kind, &item))
		}
	}
	parts, err := pullParts()
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		live, err := s.find(ctx, part)
		if err != nil {
			return nil, err
		}
		found = append(found, live)
	}
	return slices.DeleteFunc(found, func(live *object) bool {
		return live == nil || !isOurs(live) || slices.ContainsFunc(objects, func(o *object) bool { return describe(o) == describe(live) })
	}), nil
}

// remove deletes live objects, in order.
func (s *site) remove(ctx context.Context, objects ...*object) error {
	for _, o := range objects {
		if err := s.deleted(describe(o), s.clientFor(o).Delete(ctx, o.GetName(), cli.Exactly(o))); err != nil {
			return err
		}
	}
	return nil
}

// deleted tells how a delete went.
func (s *site) deleted(what string, err error) error {
	if cli.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", what, s.host.Explain(err))
	}
	s.env.Say("%s %s", what, cli.Deleted)
	return nil
}
