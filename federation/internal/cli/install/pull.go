package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// The values of --pull-rights, which are those of the chart's pullRights.
const (
	rightsConfined   = "Confined"
	rightsUnconfined = "Unconfined"
	rightsNone       = "None"
)

var allPullRights = []string{rightsConfined, rightsUnconfined, rightsNone}

const (
	// pullName is that of the role for Pull members, of the policy that confines it, and of their bindings.
	pullName = config.ManagerName + "-pull"
	// annotationPullRights, on the controller's ClusterRole, keeps another choice than the default for upgrades.
	annotationPullRights = v1alpha1.KeyPrefix + "pull-rights"
)

func isPolicy(o *object) bool {
	return o.GroupVersionKind().Group == admissionv1.GroupName
}

// surveyPull finds which rights were last chosen, and whether the host can confine them.
func (s *site) surveyPull(ctx context.Context) error {
	role, err := cli.Find(ctx, s.host.Kube.RbacV1().ClusterRoles().Get, config.ManagerName)
	if err != nil {
		return fmt.Errorf("looking for an install: %w", err)
	}
	if role != nil {
		s.pullRights = role.Annotations[annotationPullRights]
	}
	resources, err := s.servedResources(ctx, admissionv1.SchemeGroupVersion)
	if cli.IgnoreNotFound(err) != nil {
		return fmt.Errorf("asking whether the host has admission policies: %w", s.host.Explain(err))
	}
	s.noPolicies = !resources.Has("validatingadmissionpolicies")
	return nil
}

// choosePullRights never grants unconfined what was wished confined. The wish is kept for when the host can do it.
func (w *wish) choosePullRights(given string, s *site) error {
	switch w.pullRights = cmp.Or(given, s.pullRights, rightsConfined); {
	case !slices.Contains(allPullRights, w.pullRights):
		return fmt.Errorf("the ClusterRole %s has %s=%q, which is unknown: give --pull-rights", config.ManagerName, annotationPullRights, w.pullRights)
	case w.pullRights == rightsConfined && s.noPolicies:
		w.cantConfine = true
		s.env.Warn("Pull members can't join: the host has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30, to confine the rights for them. " +
			"--pull-rights=Unconfined grants them all the same, and --pull-rights=None ends this warning")
	}
	return nil
}

func (w wish) leavesOut(template *object) bool {
	return template.Name == pullName && (w.pullRights == rightsNone || w.cantConfine || w.pullRights == rightsUnconfined && isPolicy(template))
}

// pullParts returns those that an install may have, with the rights before the policy, as they are to be deleted.
func pullParts() ([]*object, error) {
	return embedded(pullManifests)
}
