package deploy

import (
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// mayOnWorkloads reports whether the ServiceAccount that wantTeamRoles has bound to a role may use a verb on workloads.
func (h host) mayOnWorkloads(role, verb, namespace string) bool {
	h.Helper()
	return h.may(role, verb, "federation.atoll.dev", "federatedworkloads", namespace, "")
}

func (h host) wantTeamRoles() {
	const editor, viewer = "atoll-workload-editor", "atoll-workload-viewer"
	h.kubectl("create", "namespace", "team-a")
	for _, role := range []string{"admin", viewer, editor} {
		h.kubectl("--namespace=team-a", "create", "rolebinding", role, "--clusterrole", role, "--user", serviceAccountUser(role))
	}
	h.await("the bindings to be in force", func() bool { return h.mayOnWorkloads(editor, "create", "team-a") })
	wantEqual(h.T, "permissions", map[string]bool{
		"the editor deletes": true, "the editor writes status": false, "the editor lists elsewhere": false,
		"the viewer watches": true, "the viewer patches": false, "the namespace's admin creates": false,
		"the viewer lists events": true, "the editor lists events": true, "the editor lists events elsewhere": false,
	}, map[string]bool{
		"the editor deletes": h.mayOnWorkloads(editor, "delete", "team-a"),
		"the editor writes status": h.may(editor, "patch", "federation.atoll.dev", "federatedworkloads/status",
			"team-a", ""),
		"the editor lists elsewhere":        h.mayOnWorkloads(editor, "list", "default"),
		"the viewer lists events":           h.may(viewer, "list", "", "events", "team-a", ""),
		"the editor lists events":           h.may(editor, "list", "events.k8s.io", "events", "team-a", ""),
		"the editor lists events elsewhere": h.may(editor, "list", "", "events", "default", ""),
		"the viewer watches":                h.mayOnWorkloads(viewer, "watch", "team-a"),
		"the viewer patches":                h.mayOnWorkloads(viewer, "patch", "team-a"),
		"the namespace's admin creates":     h.mayOnWorkloads("admin", "create", "team-a"),
	})
}

// groupMayOnStrategies reports whether a user who is only in one group may use a verb on RolloutStrategies.
func (h host) groupMayOnStrategies(group, verb string) bool {
	h.Helper()
	return h.allows(authorizationv1.SubjectAccessReviewSpec{
		Groups:             []string{group},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: "federation.atoll.dev", Resource: "rolloutstrategies"},
	})
}

func (h host) wantStrategiesReadable() {
	for verb, want := range map[string]bool{
		"get": true, "list": true, "watch": true, "create": false, "update": false, "patch": false, "delete": false,
	} {
		wantEqual(h.T, verb, want, h.groupMayOnStrategies("system:authenticated", verb))
	}
	wantEqual(h.T, "an anonymous get", false, h.groupMayOnStrategies("system:unauthenticated", "get"))
}

// wantStrategyViewersReplaced expects the groups of all-values.yaml.
func (h host) wantStrategyViewersReplaced() {
	h.await("the default group to lose its permission", func() bool { return !h.groupMayOnStrategies("system:authenticated", "get") })
	for _, group := range []string{"oidc: #teams", "007"} {
		wantEqual(h.T, "a get by "+group, true, h.groupMayOnStrategies(group, "get"))
	}
}

func TestStrategyViewerCanBeLeftUnbound(t *testing.T) {
	objects := render(t, anImage, "--set-json=teamRoles.strategyViewers=[]", "--show-only=templates/team-rbac.yaml")
	wantEqual(t, "ClusterRoles and bindings", []int{3, 0}, []int{len(objects["ClusterRole"]), len(objects["ClusterRoleBinding"])})
}

// Whoever can write an add-on controls the members, so no role for teams may cover add-ons, however it is bound.
func TestTeamRolesCoverNoAddons(t *testing.T) {
	var resources []string
	for _, role := range render(t, anImage, "--set=teamRoles.aggregate=true", "--show-only=templates/team-rbac.yaml")["ClusterRole"] {
		for _, rule := range typed[rbacv1.ClusterRole](t, role).Rules {
			resources = append(resources, rule.Resources...)
		}
	}
	slices.Sort(resources)
	wantEqual(t, "resources", []string{"events", "federatedworkloads", "rolloutstrategies"}, slices.Compact(resources))
}
