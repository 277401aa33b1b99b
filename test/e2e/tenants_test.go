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
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const tenantRights = `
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

// tenant may write workloads in one namespace of the host, and nothing else. It has one named web, in eu and us.
type tenant struct {
	workload
	api typed.FederationV1alpha1Interface
}

// newTenant has the namespace placed in eu and us.
func (e *env) newTenant(s spec) tenant {
	e.Helper()
	s.Placement = &v1alpha1.Placement{ClusterNames: []string{"eu", "us"}}
	namespace := e.teamNamespace(s, 2)
	e.succeeds(e.kubectl(host, tenantRights, "apply", "-n", namespace, "-f", "-"))
	config := rest.AnonymousClientConfig(host.Config)
	config.BearerToken = e.accountToken(host, namespace, "tenant")
	t := tenant{workload{e, namespace, "web"}, clientset.NewForConfigOrDie(config).FederationV1alpha1()}
	e.eventually("the tenant's rights", func() error {
		_, err := t.api.FederatedWorkloads(namespace).Create(e.ctx, e.workloadOf("web", "", deploymentOf("web", 1, goodImage)), metav1.CreateOptions{})
		return err
	})
	t.await(bothHealthy)
	return t
}

// try replaces the spec with one that has the fields, the Deployment, and further manifests.
func (t tenant) try(fields string, manifests ...string) error {
	t.e.Helper()
	wished := t.e.workloadOf(t.name, fields, append([]string{deploymentOf("web", 1, goodImage)}, manifests...)...)
	patch, err := json.Marshal([]map[string]any{{"op": "replace", "path": "/spec", "value": wished.Spec}})
	t.e.check(err)
	_, err = t.api.FederatedWorkloads(t.namespace).Patch(t.e.ctx, t.name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}

func TestTenantsStayInTheirNamespace(t *testing.T) {
	e := newEnv(t)
	e.start(noDelay, noCrowd)
	e.joinMixed()
	e.sideBySide(map[string]scenario{
		"by manifests, overrides and copies": testInvalidWorkloads,
		"by Secrets that aren't to be had":   testUncopiedSecrets,
		"by placement":                       testPlacementBeyondTheNamespace,
		"by taking over":                     testTakingOver,
		"by adoption":                        testAdoptionNeedsTheNamespace,
	})
}

func testInvalidWorkloads(e *env, _ func()) {
	t, other := e.newTenant(spec{}), e.teamNamespace(spec{}, 3)
	e.setOrigin(other, "theirs", tokenData("theirs"))
	inMetadata := func(fields string) string {
		return strings.Replace(settings, "metadata: {", "metadata: {"+fields+", ", 1)
	}
	override := func(change string) string {
		return "overrides: [{target: {kind: Deployment, name: web}, " + change + "}]"
	}
	a := e.audit()

	for _, c := range []struct{ name, fields, manifest, cause string }{
		{"another namespace", "", inMetadata("namespace: " + other), "metadata.namespace"},
		{"a Namespace", "", `{apiVersion: v1, kind: Namespace, metadata: {name: mine}}`, "cluster-scoped"},
		{"a ClusterRole", "", strings.Replace(podReader, "kind: Role", "kind: ClusterRole", 1), "cluster-scoped"},
		{"a Role", "", podReader, "--workload-kinds"},
		{"a RoleBinding", "", editors, "--workload-kinds"},
		{"a quota", "", quota, "--workload-kinds"},
		{"a LimitRange", "", containerLimits, "--workload-kinds"},
		{"a network policy", "", allowWeb, "--workload-kinds"},
		{"a Secret", "", `{apiVersion: v1, kind: Secret, metadata: {name: mine}}`, "a Secret can't be a manifest"},
		{"a kind of Atoll's", "", `{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedWorkload, metadata: {name: inner}}`, "Atoll itself"},
		{"a List", "", `{apiVersion: v1, kind: List, metadata: {name: all}, items: [` + editors + `]}`, "a list can't be a manifest"},
		{"a reserved label", "", inMetadata("labels: {atoll.dev/copy: 'true'}"), "Atoll's own"},
		{"a reserved annotation", "", inMetadata("annotations: {atoll.dev/source: FederatedNamespace/" + other + "}"), "Atoll's own"},
		{"an override of the namespace", override("patch: {metadata: {namespace: " + other + "}}"), settings, "metadata.namespace"},
		{"an override of the kind", override("patch: {kind: StatefulSet}"), settings, "can't change apiVersion, kind or metadata.name"},
		{"an override of the name", override("patch: {metadata: {name: other}}"), settings, "metadata.name"},
		{"an override with a reserved key", override("patch: {metadata: {labels: {atoll.dev/federation: other}}}"), settings, "Atoll's own"},
		{"an override of the Namespace", fmt.Sprintf("overrides: [{target: {kind: Namespace, name: %s}, patch: {metadata: {labels: {tier: top}}}}]", t.namespace),
			settings, "can't change the Namespace"},
		{"a copy from another namespace", "copies: [{kind: Secret, namespace: " + other + ", name: theirs}]", settings, "only from its own namespace"},
	} {
		e.run(c.name, func(e *env) {
			t := tenant{t.in(e), t.api}
			e.check(t.try(c.fields, c.manifest))
			t.awaitCondition("Synced", "Invalid", c.cause)
		})
	}
	if err := t.try("overrides: [{patch: {metadata: {labels: {tier: top}}}}]"); !apierrors.IsInvalid(err) {
		e.Errorf("an override without a target: got %v, want it refused", err)
	}
	if _, err := t.api.FederatedWorkloads(other).Create(e.ctx, e.workloadOf("web", "", settings), metav1.CreateOptions{}); !apierrors.IsForbidden(err) {
		e.Errorf("a workload in another namespace: got %v, want it forbidden", err)
	}

	e.check(t.try(""))
	t.awaitCondition("Synced", "Synced")
	t.await(bothHealthy)
	a.wantNoWritesFor(t.workload, eu, us, ap)
	a.wantNoWritesFor(workload{namespace: other}, eu, us, ap)
}

func testUncopiedSecrets(e *env, _ func()) {
	t := e.newTenant(spec{})
	e.createPrivateSecret(t.namespace, "private")
	e.succeeds(host.Client.CoreV1().Secrets(t.namespace).Create(e.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "token", Labels: stringMap{"atoll.dev/copy": "true"}, Annotations: stringMap{corev1.ServiceAccountNameKey: "tenant"}},
		Type:       corev1.SecretTypeServiceAccountToken,
	}, metav1.CreateOptions{}))
	wantUntouched := t.remember(web, eu, us)

	for _, c := range []struct{ secret, reason, cause string }{
		{"private", "MissingReference", "atoll.dev/copy=true"},
		{"token", "Invalid", "service-account token"},
	} {
		e.check(t.try("copies: [{kind: Secret, name: " + c.secret + "}]"))
		t.awaitCondition("Synced", c.reason, c.secret, c.cause)
		e.check(t.try("propagateDependencies: true", deploymentOf("reader", 0, goodImage, "volumes: [{name: a, secret: {secretName: "+c.secret+"}}]")))
		t.awaitCondition("Synced", c.reason, c.secret, c.cause)
		e.awaitProbes(eu, 5)
		t.wantAbsent("Secret/"+c.secret, eu, us)
	}
	wantUntouched()
}

func testPlacementBeyondTheNamespace(e *env, _ func()) {
	t := e.newTenant(spec{ConflictPolicy: "Adopt"})
	e.createNamespace(ap, metav1.ObjectMeta{Name: t.namespace})
	a := e.audit()
	e.check(t.try("placement: {clusterNames: [ap, eu, us]}, conflictPolicy: Adopt"))
	t.await(bothHealthy)
	e.check(t.try("placement: {clusterNames: [ap]}, conflictPolicy: Adopt"))
	t.awaitCondition("Scheduled", "NoClusters")

	// Nor is a member outside it a replacement.
	e.check(t.try("placement: {clusterNames: [eu, us, ap]}, scheduling: {clusterCount: 2}"))
	t.await(bothHealthy)
	t.patch(`{metadata: {annotations: {evict.atoll.dev/us: force}}}`)
	t.awaitCondition("Scheduled", "NoReplacement")
	e.settle(eu)
	a.wantNoWritesFor(t.workload, eu, us, ap)
}

func testTakingOver(e *env, _ func()) {
	regcred := e.setOrigin(e.originNamespace(), "regcred", tokenData("platform's"))
	t := e.newTenant(spec{ConflictPolicy: "Adopt", Manifests: e.manifests(settings), Copies: []v1alpha1.Copy{regcred}})
	e.setOrigin(t.namespace, "regcred", tokenData("team's"))
	e.createWorkload(t.namespace, "neighbour", "", deploymentOf("neighbour", 1, goodImage)).await(bothHealthy)
	a := e.audit()

	e.check(t.try("conflictPolicy: Adopt, copies: [{kind: Secret, name: regcred}]", configMapOf("settings", "mine"), deploymentOf("neighbour", 0, nextImage)))
	t.awaitProblem("Conflict", "ConfigMap/settings", "FederatedNamespace/"+t.namespace, eu, us)
	t.awaitProblem("Conflict", "Secret/regcred", "", eu, us)
	t.awaitProblem("Conflict", "Deployment/neighbour", "FederatedWorkload/"+t.namespace+"/neighbour", eu, us)

	// What it never had is not its to prune.
	e.check(t.try(""))
	t.awaitCondition("Synced", "Synced")
	a.wantNoWritesFor(t.workload, eu, us)
}

func testAdoptionNeedsTheNamespace(e *env, _ func()) {
	const theirs = "ConfigMap/settings"
	t := e.newTenant(spec{})
	for _, c := range []*testbed.Cluster{eu, us} {
		e.succeeds(c.Client.CoreV1().ConfigMaps(t.namespace).Create(e.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}, metav1.CreateOptions{}))
	}
	wantTheirs, wantRunning := t.remember(theirs, eu, us), t.remember(web, eu, us)
	e.check(t.try("conflictPolicy: Adopt", settings))
	t.awaitProblem("Conflict", theirs, "Adopt", eu, us)
	wantTheirs()
	wantRunning()

	e.patchSource(t.namespace, `{"spec":{"conflictPolicy":"Adopt"}}`)
	t.awaitCondition("Synced", "Synced")
	t.object(eu, theirs).await("data.level", "info")
	t.object(us, theirs).await("data.level", "info")
}
