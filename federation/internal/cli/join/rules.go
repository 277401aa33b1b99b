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

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const reviewsAtOnce = 8

var manage = []string{"get", "list", "watch", "create", "patch", "delete"}

func rule(group string, resources []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: verbs}
}

// rulesFor returns the rights that the controller needs to deliver the resources of namespaces and of workloads,
// and to probe a path. What only workloads need has rules of its own, so that it can come and go by itself.
func rulesFor(ofNamespaces, ofWorkloads []schema.GroupResource, healthPath string) []rbacv1.PolicyRule {
	ofWorkloads = slices.DeleteFunc(slices.Clone(ofWorkloads), func(r schema.GroupResource) bool { return slices.Contains(ofNamespaces, r) })
	rules := slices.Concat([]rbacv1.PolicyRule{rule("", []string{"namespaces"}, manage...)}, managing(ofNamespaces), managing(ofWorkloads))
	all := slices.Concat(ofNamespaces, ofWorkloads)
	// Without these, an account can grant only the rights that it has itself.
	if slices.Contains(all, rbacv1.Resource("roles")) {
		rules = append(rules, rule(rbacv1.GroupName, []string{"roles"}, "escalate"))
	}
	if slices.Contains(all, rbacv1.Resource("rolebindings")) {
		rules = append(rules, rule(rbacv1.GroupName, []string{"clusterroles", "roles"}, "bind"))
	}
	healthPath, _, _ = strings.Cut(healthPath, "?")
	return append(rules,
		rule("", []string{"nodes", "persistentvolumeclaims"}, "list"),
		rbacv1.PolicyRule{NonResourceURLs: []string{healthPath, "/version"}, Verbs: []string{"get"}},
	)
}

// managing returns one rule for each group.
func managing(resources []schema.GroupResource) (rules []rbacv1.PolicyRule) {
	byGroup := map[string][]string{}
	for _, r := range resources {
		byGroup[r.Group] = append(byGroup[r.Group], r.Resource)
	}
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		rules = append(rules, rule(group, slices.Sorted(slices.Values(byGroup[group])), manage...))
	}
	return rules
}

// rules returns the rights that the controller, or an agent, needs in this member.
func (j *joining) rules(ctx context.Context) ([]rbacv1.PolicyRule, error) {
	namespaceKinds, workloadKinds := j.controller.NamespaceKinds, j.controller.WorkloadKinds
	offer, err := j.discover(ctx)
	if err != nil {
		return nil, err
	}
	ofNamespaces, err := j.resourcesOf(namespaceKinds.WithCopies(), "--namespace-kinds", offer)
	if err != nil {
		return nil, err
	}
	ofWorkloads, err := j.resourcesOf(workloadKinds, "--workload-kinds", offer)
	if err != nil {
		return nil, err
	}
	return rulesFor(ofNamespaces, ofWorkloads, j.controller.ClusterHealthPath), nil
}

// offer is what the member serves. Of a member that join can't ask, it assumes that kinds have the names that they
// have on the host.
type offer struct {
	side   string
	served []*metav1.APIResourceList
	// broken is nil if every group has answered.
	broken *discovery.ErrGroupDiscoveryFailed
}

func (j *joining) discover(ctx context.Context) (o offer, err error) {
	asked := j.host.Kube
	if o.side = "host"; j.member != nil {
		asked, o.side = j.member.kube, "member"
	}
	_, o.served, err = discovery.ServerGroupsAndResourcesWithContext(ctx, asked.Discovery())
	if err != nil && !errors.As(err, &o.broken) {
		return o, fmt.Errorf("asking which kinds the %s serves: %w", o.side, err)
	}
	return o, nil
}

// resourcesOf takes the kinds of one of the controller-manager's flags.
func (j *joining) resourcesOf(kinds manifest.Kinds, flag string, o offer) (resources []schema.GroupResource, _ error) {
	for _, kind := range kinds {
		switch resource, found := resourceOf(kind, o.served); {
		case found:
			resources = append(resources, resource)
		case o.broken != nil && slices.ContainsFunc(slices.Collect(maps.Keys(o.broken.Groups)), func(v schema.GroupVersion) bool { return v.Group == kind.Group }):
			return nil, fmt.Errorf("asking whether the %s serves %s: %w", o.side, kind, o.broken)
		case j.member == nil:
			guess, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
			resources = append(resources, guess.GroupResource())
			j.env.Warn("the host serves no namespaced kind %s, which is in %s: check that its resource in the member is %s", kind, flag, guess.Resource)
		default:
			j.env.Warn("the member serves no namespaced kind %s, which is in %s: install its CRD there, and join again", kind, flag)
		}
	}
	return resources, nil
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
