package join

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const reviewsAtOnce = 8

var manage = []string{"get", "list", "watch", "create", "patch", "delete"}

func rule(group string, resources []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: verbs}
}

// rulesFor returns the rights that the controller needs to deliver some resources, and to probe a path.
func rulesFor(resources []schema.GroupResource, healthPath string) []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{rule("", []string{"namespaces"}, manage...)}
	byGroup := map[string][]string{}
	for _, r := range resources {
		byGroup[r.Group] = append(byGroup[r.Group], r.Resource)
	}
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		rules = append(rules, rule(group, slices.Sorted(slices.Values(byGroup[group])), manage...))
	}
	// Without these, an account can grant only the rights that it has itself.
	if slices.Contains(byGroup[rbacv1.GroupName], "roles") {
		rules = append(rules, rule(rbacv1.GroupName, []string{"roles"}, "escalate"))
	}
	if slices.Contains(byGroup[rbacv1.GroupName], "rolebindings") {
		rules = append(rules, rule(rbacv1.GroupName, []string{"clusterroles", "roles"}, "bind"))
	}
	healthPath, _, _ = strings.Cut(healthPath, "?")
	return append(rules,
		rule("", []string{"nodes", "persistentvolumeclaims"}, "list"),
		rbacv1.PolicyRule{NonResourceURLs: []string{healthPath, "/version"}, Verbs: []string{"get"}},
	)
}

// rules returns the rights that the controller, or an agent, needs in this member. Of a member that it can't
// ask, it assumes that kinds have the names that they have on the host.
func (j *joining) rules(ctx context.Context) ([]rbacv1.PolicyRule, error) {
	kinds, err := manifest.ParseKinds(j.controller.NamespaceKinds)
	if err != nil {
		return nil, fmt.Errorf("the controller-manager's --namespace-kinds: %w", err)
	}
	asked, side := j.host.Kube, "host"
	if j.member != nil {
		asked, side = j.member.kube, "member"
	}
	_, served, err := discovery.ServerGroupsAndResourcesWithContext(ctx, asked.Discovery())
	broken, partial := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err)
	if err != nil && !partial {
		return nil, fmt.Errorf("asking which kinds the %s serves: %w", side, err)
	}
	var resources []schema.GroupResource
	for _, kind := range kinds.WithCopies() {
		if resource, found := resourceOf(kind, served); found {
			resources = append(resources, resource)
			continue
		}
		if partial && slices.ContainsFunc(slices.Collect(maps.Keys(broken.Groups)), func(v schema.GroupVersion) bool { return v.Group == kind.Group }) {
			return nil, fmt.Errorf("asking whether the %s serves %s: %w", side, kind, err)
		}
		if j.member == nil {
			guess, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
			resources = append(resources, guess.GroupResource())
			j.env.Warn("the host serves no namespaced kind %s, which is in --namespace-kinds: check that its resource in the member is %s", kind, guess.Resource)
			continue
		}
		j.env.Warn("the member serves no namespaced kind %s, which is in --namespace-kinds: install its CRD there, and join again", kind)
	}
	return rulesFor(resources, j.controller.ClusterHealthPath), nil
}

func resourceOf(kind schema.GroupKind, served []*metav1.APIResourceList) (schema.GroupResource, bool) {
	for _, list := range served {
		if version, err := schema.ParseGroupVersion(list.GroupVersion); err != nil || version.Group != kind.Group {
			continue
		}
		for _, r := range list.APIResources {
			// A name goes into a role, where a slash or a star means something else.
			if r.Kind == kind.Kind && r.Namespaced && !strings.ContainsAny(r.Name, "/*") {
				return schema.GroupResource{Group: kind.Group, Resource: r.Name}, true
			}
		}
	}
	return schema.GroupResource{}, false
}

// warnOfMissingRights is for a credential that join didn't make.
func (j *joining) warnOfMissingRights(ctx context.Context, rules []rbacv1.PolicyRule) {
	var rights []authorizationv1.ResourceAttributes
	for _, r := range rules {
		for _, resource := range r.Resources {
			for _, verb := range r.Verbs {
				rights = append(rights, authorizationv1.ResourceAttributes{Group: r.APIGroups[0], Resource: resource, Verb: verb})
			}
		}
	}
	if missing := j.member.lacks(ctx, rights); len(missing) > 0 {
		j.env.Warn("the credential lacks %d of the rights that join --print-rbac lists: %s", len(missing), cli.Line(strings.Join(missing, ", ")))
	}
}

// lacks names those of some rights that the credential doesn't have. A gateway may not pass such questions on,
// so one that has no answer counts as granted.
func (m *member) lacks(ctx context.Context, rights []authorizationv1.ResourceAttributes) []string {
	missing := make([]string, len(rights))
	cli.Each(rights, reviewsAtOnce, func(i int, right authorizationv1.ResourceAttributes) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		review, err := m.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			missing[i] = right.Verb + " " + right.Resource
		}
	})
	return slices.DeleteFunc(missing, func(right string) bool { return right == "" })
}
