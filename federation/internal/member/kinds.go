package member

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const (
	rulesReviewPath  = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
	accessReviewPath = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
)

// ManageVerbs are what Atoll needs for a resource that it delivers.
var ManageVerbs = []string{"get", "list", "watch", "create", "patch", "delete"}

// alwaysServed are kinds that every supported Kubernetes version serves.
var alwaysServed = manifest.DefaultWorkloadKinds.WithCopies()

// unavailableKinds returns the sorted names of the kinds that the member doesn't serve, or that the credential may not
// manage. It lists a kind only if the member has said so. For the default kinds under RBAC, it sends one request.
func (c *Connection) unavailableKinds(ctx context.Context, kinds manifest.Kinds) ([]string, error) {
	if len(kinds) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, infoTimeout)
	defer cancel()
	// The review needs a namespace. Its result includes the rules that apply in all of them.
	review := authorizationv1.SelfSubjectRulesReview{}
	review.Spec.Namespace = metav1.NamespaceDefault
	reviewErr := c.post(ctx, rulesReviewPath, &review)
	if reviewErr != nil && !refusesReviews(reviewErr) {
		return nil, reviewErr
	}

	var unavailable []string
	for _, kind := range kinds {
		resource, available, err := c.findResource(ctx, kind)
		if available && reviewErr == nil {
			available, err = c.mayManage(ctx, resource, review.Status)
		}
		if err != nil {
			return nil, err
		}
		if !available {
			unavailable = append(unavailable, kind.String())
		}
	}
	slices.Sort(unavailable)
	return unavailable, nil
}

// refusesReviews reports whether the member, or a gateway in front of it, doesn't let the credential review itself.
func refusesReviews(err error) bool {
	return hasStatus(err,
		http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented)
}

// findResource returns the resource under which the member serves a namespaced kind, in any version.
func (c *Connection) findResource(
	ctx context.Context, kind schema.GroupKind,
) (resource schema.GroupResource, served bool, err error) {
	if kind.Group == "" || slices.Contains(alwaysServed, kind) {
		guess, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
		return guess.GroupResource(), true, nil
	}
	var group metav1.APIGroup
	err = c.get(ctx, c.httpClient, path.Join("/apis", kind.Group), &group)
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return resource, false, err
	}
	for _, version := range group.Versions {
		var list metav1.APIResourceList
		err := c.get(ctx, c.httpClient, path.Join("/apis", kind.Group, version.Version), &list)
		if err != nil {
			return resource, false, err
		}
		for _, r := range list.APIResources {
			if r.Kind == kind.Kind && r.Namespaced && !strings.Contains(r.Name, "/") {
				return schema.GroupResource{Group: kind.Group, Resource: r.Name}, true, nil
			}
		}
	}
	return resource, false, nil
}

// mayManage reports whether the credential has ManageVerbs for a resource. An authorizer such as a webhook can't list
// its rules. In that case, the member is asked about one of the verbs that the rules lack.
func (c *Connection) mayManage(
	ctx context.Context, resource schema.GroupResource, rules authorizationv1.SubjectRulesReviewStatus,
) (bool, error) {
	missing := slices.IndexFunc(ManageVerbs, func(verb string) bool { return !allows(rules.ResourceRules, verb, resource) })
	if missing < 0 {
		return true, nil
	}
	if !rules.Incomplete && rules.EvaluationError == "" {
		return false, nil
	}
	review := authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Group: resource.Group, Resource: resource.Resource, Verb: ManageVerbs[missing],
	}
	err := c.post(ctx, accessReviewPath, &review)
	if refusesReviews(err) {
		return true, nil
	}
	return review.Status.Allowed || review.Status.EvaluationError != "", err
}

// allows reports whether one of the rules allows a verb for all objects of a resource.
func allows(rules []authorizationv1.ResourceRule, verb string, resource schema.GroupResource) bool {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	return slices.ContainsFunc(rules, func(rule authorizationv1.ResourceRule) bool {
		return has(rule.Verbs, verb) && has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Resource) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, "*"))
	})
}
