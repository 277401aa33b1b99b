package e2e

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func tokenData(value string) secretData {
	return secretData{"token": []byte(value)}
}

// createPrivateSecret creates a Secret on the host without the label that allows copying it.
func createPrivateSecret(e *framework.Env, namespace, name string) {
	e.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: tokenData("private")}
	e.Succeeds(host.Client.CoreV1().Secrets(namespace).Create(e.Ctx, secret, metav1.CreateOptions{}))
}

func awaitToken(w framework.Workload, secret, value string) {
	w.Env.Helper()
	for _, c := range []*testbed.Cluster{eu, us} {
		w.Object(c, "Secret/"+secret).AwaitField("data.token", framework.Base64(value))
	}
}

func testDependenciesFollow(e *framework.Env, next func()) {
	namespace := e.NewWorkloadNamespace(spec{}, 3)
	e.SetSecretOrigin(namespace, "regcred", tokenData("one"))
	e.SetSecretOrigin(namespace, "unnamed", tokenData("one"))
	createPrivateSecret(e, namespace, "private")
	w := e.CreateWorkload(namespace, "web", inBoth+", propagateDependencies: true", framework.SettingsConfigMap,
		framework.DeploymentYAML("web", 1, framework.GoodImage,
			"imagePullSecrets: [{name: regcred}]", `volumes: [
  {name: a, configMap: {name: settings}}, {name: b, configMap: {name: absent}},
  {name: c, secret: {secretName: private}}, {name: d, secret: {secretName: extra, optional: true}}]`))

	for _, c := range w.AwaitCondition("Synced", "MissingReference", "absent", "private",
		"atoll.dev/copy=true").Status.Conditions {
		if regexp.MustCompile("extra|settings|regcred").MatchString(c.Message) {
			e.Errorf("%s names a dependency that is optional or provided: %s", c.Type, c.Message)
		}
	}
	awaitToken(w, "regcred", "one")
	w.WantAbsent("Secret/private", eu, us)
	w.AwaitState(bothHealthy)

	next()
	e.SetConfigMapOrigin(namespace, "absent", stringMap{"level": "info"})
	e.Object(host, namespace, "Secret/private").Patch(`{"metadata":{"labels":{"atoll.dev/copy":"true"}}}`)
	w.AwaitCondition("Synced", "Synced")
	awaitToken(w, "private", "private")
	w.Object(us, "ConfigMap/absent").AwaitField("data.level", "info")

	e.SetSecretOrigin(namespace, "extra", tokenData("one"))
	e.SetSecretOrigin(namespace, "regcred", tokenData("two"))
	awaitToken(w, "extra", "one")
	awaitToken(w, "regcred", "two")
	w.WantAbsent("Secret/unnamed", eu, us)
	w.WantAbsent("Secret/regcred", ap)

	w.SetManifests(framework.DeploymentYAML("web", 1, framework.GoodImage))
	w.Object(eu, "Secret/regcred").AwaitGone()
	w.Object(us, "Secret/regcred").AwaitGone()
}

func testStayingDependency(e *framework.Env, next func()) {
	w := e.CreateWebWorkload(inBoth+", scheduling: {clusterCount: 1}, failover: {cluster: {}}",
		framework.DeploymentYAML("web", 1, framework.GoodImage, "imagePullSecrets: [{name: regcred}]"))
	w.AwaitState("eu=Healthy")
	w.AwaitEvents(1, "DependenciesStayBehind", "regcred", "propagateDependencies")
	next()
}

func testSharedSecret(e *framework.Env, next func()) {
	const secret = "Secret/shared"
	sharers := func(policyOfFirst string) (first, last framework.Workload) {
		namespace := e.NewWorkloadNamespace(spec{}, 3)
		fields := inBoth + ", copies: [{kind: Secret, name: shared}]"
		e.SetSecretOrigin(namespace, "shared", tokenData("one"))
		first = e.CreateWorkload(namespace, "first", fields+", deletionPolicy: "+policyOfFirst,
			framework.ConfigMapYAML("first", "1"))
		first.AwaitCondition("Synced", "Synced")
		last = e.CreateWorkload(namespace, "last", fields, framework.ConfigMapYAML("last", "1"))
		last.AwaitCondition("Synced", "Synced")
		return first, last
	}
	first, last := sharers("Delete")
	retained, deleted := sharers("Retain")

	next()
	uids := func() []string {
		return []string{string(last.Object(eu, secret).Get().GetUID()), string(last.Object(us, secret).Get().GetUID())}
	}
	before := uids()
	for _, w := range []framework.Workload{first, retained, deleted} {
		w.Delete()
		w.AwaitGone()
	}
	e.SetSecretOrigin(last.Namespace, "shared", tokenData("two"))
	awaitToken(last, "shared", "two")
	e.WantEqual("UIDs", before, uids())

	last.Delete()
	last.AwaitGone()
	last.WantAbsent(secret, eu, us)
	deleted.WantAbsent("ConfigMap/last", eu, us)
	awaitToken(retained, "shared", "one")
}
