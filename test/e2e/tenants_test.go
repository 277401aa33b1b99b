package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const tenantRBAC = `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: tenant}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: tenant}
  rules: [{apiGroups: [federation.atoll.dev], resources: [federatedworkloads], verbs: ["*"]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: tenant}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
  subjects: [{kind: ServiceAccount, name: tenant}]`

// tenant may write workloads in one namespace of the host, and nothing else. It has a workload named web in eu and us.
type tenant struct {
	framework.Workload
	api typed.FederationV1alpha1Interface
}

// newTenant federates a namespace to eu and us, and creates the tenant's workload there.
func newTenant(e *framework.Env, s spec) tenant {
	e.Helper()
	s.Placement = &v1alpha1.Placement{ClusterNames: []string{"eu", "us"}}
	namespace := e.NewWorkloadNamespace(s, 2)
	e.Succeeds(e.Kubectl(host, tenantRBAC, "apply", "-n", namespace, "-f", "-"))
	config := rest.AnonymousClientConfig(host.Config)
	config.BearerToken = e.ServiceAccountToken(host, namespace, "tenant")
	t := tenant{e.Workload(namespace, "web"), clientset.NewForConfigOrDie(config).FederationV1alpha1()}
	e.Eventually("the tenant's permissions", func() error {
		_, err := t.api.FederatedWorkloads(namespace).Create(e.Ctx,
			e.MakeWorkload("web", "", framework.DeploymentYAML("web", 1, framework.GoodImage)), metav1.CreateOptions{})
		return err
	})
	t.AwaitState(bothHealthy)
	return t
}

// try replaces the spec with one that has the fields, the Deployment, and further manifests.
func (t tenant) try(fields string, manifests ...string) error {
	t.Env.Helper()
	desired := t.Env.MakeWorkload(t.Name, fields,
		append([]string{framework.DeploymentYAML("web", 1, framework.GoodImage)}, manifests...)...)
	patch, err := json.Marshal([]map[string]any{{"op": "replace", "path": "/spec", "value": desired.Spec}})
	t.Env.NoError(err)
	_, err = t.api.FederatedWorkloads(t.Namespace).Patch(t.Env.Ctx, t.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}

func TestTenantsStayInTheirNamespace(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget)
	e.JoinMixed()
	e.RunScenarios(map[string]framework.Scenario{
		"by manifests, overrides and copies": testInvalidWorkloads,
		"by Secrets that aren't to be had":   testUncopiedSecrets,
		"by placement":                       testPlacementBeyondTheNamespace,
		"by taking over":                     testTakingOver,
		"by adoption":                        testAdoptionNeedsTheNamespace,
	})
}

func testInvalidWorkloads(e *framework.Env, _ func()) {
	t, other := newTenant(e, spec{}), e.NewWorkloadNamespace(spec{}, 3)
	e.SetSecretOrigin(other, "theirs", tokenData("theirs"))
	inMetadata := func(fields string) string {
		return strings.Replace(framework.SettingsConfigMap, "metadata: {", "metadata: {"+fields+", ", 1)
	}
	override := func(change string) string {
		return "overrides: [{target: {kind: Deployment, name: web}, " + change + "}]"
	}
	a := e.StartAudit()

	for _, c := range []struct{ name, fields, manifest, cause string }{
		{"another namespace", "", inMetadata("namespace: " + other), "metadata.namespace"},
		{"a Namespace", "", `{apiVersion: v1, kind: Namespace, metadata: {name: mine}}`, "cluster-scoped"},
		{"a ClusterRole", "", strings.Replace(podReader, "kind: Role", "kind: ClusterRole", 1), "cluster-scoped"},
		{"a Role", "", podReader, "--workload-kinds"},
		{"a RoleBinding", "", framework.EditorsBinding, "--workload-kinds"},
		{"a quota", "", framework.Quota, "--workload-kinds"},
		{"a LimitRange", "", containerLimits, "--workload-kinds"},
		{"a network policy", "", allowWeb, "--workload-kinds"},
		{"a Secret", "", `{apiVersion: v1, kind: Secret, metadata: {name: mine}}`, "a Secret can't be a manifest"},
		{
			"a kind of Atoll's", "",
			`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedWorkload, metadata: {name: inner}}`, "Atoll itself",
		},
		{
			"a List", "",
			`{apiVersion: v1, kind: List, metadata: {name: all}, items: [` + framework.EditorsBinding + `]}`,
			"a list can't be a manifest",
		},
		{"a reserved label", "", inMetadata("labels: {atoll.dev/copy: 'true'}"), "reserved for Atoll"},
		{
			"a reserved annotation", "",
			inMetadata("annotations: {atoll.dev/source: FederatedNamespace/" + other + "}"), "reserved for Atoll",
		},
		{
			"an override of the namespace", override("patch: {metadata: {namespace: " + other + "}}"),
			framework.SettingsConfigMap, "metadata.namespace",
		},
		{
			"an override of the kind", override("patch: {kind: StatefulSet}"), framework.SettingsConfigMap,
			"can't change apiVersion, kind or metadata.name",
		},
		{"an override of the name", override("patch: {metadata: {name: other}}"), framework.SettingsConfigMap, "metadata.name"},
		{
			"an override with a reserved key", override("patch: {metadata: {labels: {atoll.dev/federation: other}}}"),
			framework.SettingsConfigMap, "reserved for Atoll",
		},
		{"an override of the Namespace",
			fmt.Sprintf("overrides: [{target: {kind: Namespace, name: %s}, patch: {metadata: {labels: {tier: top}}}}]",
				t.Namespace),
			framework.SettingsConfigMap, "can't change the Namespace"},
		{
			"a copy from another namespace", "copies: [{kind: Secret, namespace: " + other + ", name: theirs}]",
			framework.SettingsConfigMap, "only from its own namespace",
		},
	} {
		e.Run(c.name, func(e *framework.Env) {
			t := tenant{t.In(e), t.api}
			e.NoError(t.try(c.fields, c.manifest))
			t.AwaitCondition("Synced", "Invalid", c.cause)
		})
	}
	if err := t.try("overrides: [{patch: {metadata: {labels: {tier: top}}}}]"); !apierrors.IsInvalid(err) {
		e.Errorf("an override without a target: got %v, want it refused", err)
	}
	if _, err := t.api.FederatedWorkloads(other).Create(e.Ctx, e.MakeWorkload("web", "", framework.SettingsConfigMap),
		metav1.CreateOptions{}); !apierrors.IsForbidden(err) {
		e.Errorf("a workload in another namespace: got %v, want it forbidden", err)
	}

	e.NoError(t.try(""))
	t.AwaitCondition("Synced", "Synced")
	t.AwaitState(bothHealthy)
	a.WantNoWritesFor(t.Workload, eu, us, ap)
	a.WantNoWritesFor(framework.Workload{Namespace: other}, eu, us, ap)
}

func testUncopiedSecrets(e *framework.Env, _ func()) {
	t := newTenant(e, spec{})
	createPrivateSecret(e, t.Namespace, "private")
	e.Succeeds(host.Client.CoreV1().Secrets(t.Namespace).Create(e.Ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: "token", Labels: stringMap{"atoll.dev/copy": "true"},
			Annotations: stringMap{corev1.ServiceAccountNameKey: "tenant"},
		},
		Type: corev1.SecretTypeServiceAccountToken,
	}, metav1.CreateOptions{}))
	wantUnchanged := t.Snapshot(web, eu, us)

	for _, c := range []struct{ secret, reason, cause string }{
		{"private", "MissingReference", "atoll.dev/copy=true"},
		{"token", "Invalid", "ServiceAccount token"},
	} {
		e.NoError(t.try("copies: [{kind: Secret, name: " + c.secret + "}]"))
		t.AwaitCondition("Synced", c.reason, c.secret, c.cause)
		e.NoError(t.try("propagateDependencies: true", framework.DeploymentYAML("reader", 0, framework.GoodImage,
			"volumes: [{name: a, secret: {secretName: "+c.secret+"}}]")))
		t.AwaitCondition("Synced", c.reason, c.secret, c.cause)
		e.AwaitProbes(eu, 5)
		t.WantAbsent("Secret/"+c.secret, eu, us)
	}
	wantUnchanged()
}

func testPlacementBeyondTheNamespace(e *framework.Env, _ func()) {
	t := newTenant(e, spec{ConflictPolicy: "Adopt"})
	e.CreateNamespace(ap, metav1.ObjectMeta{Name: t.Namespace})
	a := e.StartAudit()
	e.NoError(t.try("placement: {clusterNames: [ap, eu, us]}, conflictPolicy: Adopt"))
	t.AwaitState(bothHealthy)
	e.NoError(t.try("placement: {clusterNames: [ap]}, conflictPolicy: Adopt"))
	t.AwaitCondition("Scheduled", "NoClusters")

	// A member outside the namespace's placement can't be a replacement either.
	e.NoError(t.try("placement: {clusterNames: [eu, us, ap]}, scheduling: {clusterCount: 2}"))
	t.AwaitState(bothHealthy)
	t.Patch(`{metadata: {annotations: {evict.atoll.dev/us: force}}}`)
	t.AwaitCondition("Scheduled", "NoReplacement")
	e.Settle(eu)
	a.WantNoWritesFor(t.Workload, eu, us, ap)
}

func testTakingOver(e *framework.Env, _ func()) {
	regcred := e.SetSecretOrigin(e.NewOriginNamespace(), "regcred", tokenData("platform's"))
	t := newTenant(e,
		spec{ConflictPolicy: "Adopt", Manifests: e.Manifests(framework.SettingsConfigMap), Copies: []v1alpha1.Copy{regcred}})
	e.SetSecretOrigin(t.Namespace, "regcred", tokenData("team's"))
	e.CreateWorkload(t.Namespace, "neighbour", "", framework.DeploymentYAML("neighbour", 1, framework.GoodImage)).
		AwaitState(bothHealthy)
	a := e.StartAudit()

	e.NoError(t.try("conflictPolicy: Adopt, copies: [{kind: Secret, name: regcred}]",
		framework.ConfigMapYAML("settings", "mine"), framework.DeploymentYAML("neighbour", 0, framework.NextImage)))
	t.AwaitProblem("Conflict", "ConfigMap/settings", "FederatedNamespace/"+t.Namespace, eu, us)
	t.AwaitProblem("Conflict", "Secret/regcred", "", eu, us)
	t.AwaitProblem("Conflict", "Deployment/neighbour", "FederatedWorkload/"+t.Namespace+"/neighbour", eu, us)

	// The workload must not prune objects that it never owned.
	e.NoError(t.try(""))
	t.AwaitCondition("Synced", "Synced")
	a.WantNoWritesFor(t.Workload, eu, us)
}

func testAdoptionNeedsTheNamespace(e *framework.Env, _ func()) {
	const theirs = "ConfigMap/settings"
	t := newTenant(e, spec{})
	for _, c := range []*testbed.Cluster{eu, us} {
		e.Succeeds(c.Client.CoreV1().ConfigMaps(t.Namespace).
			Create(e.Ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}, metav1.CreateOptions{}))
	}
	wantTheirs, wantRunning := t.Snapshot(theirs, eu, us), t.Snapshot(web, eu, us)
	e.NoError(t.try("conflictPolicy: Adopt", framework.SettingsConfigMap))
	t.AwaitProblem("Conflict", theirs, "Adopt", eu, us)
	wantTheirs()
	wantRunning()

	e.PatchSource(t.Namespace, `{"spec":{"conflictPolicy":"Adopt"}}`)
	t.AwaitCondition("Synced", "Synced")
	t.Object(eu, theirs).AwaitField("data.level", "info")
	t.Object(us, theirs).AwaitField("data.level", "info")
}
