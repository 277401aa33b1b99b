package e2e

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func tokenData(value string) secretData {
	return secretData{"token": []byte(value)}
}

// createPrivateSecret makes one on the host that is not labelled for being copied.
func (e *env) createPrivateSecret(namespace, name string) {
	e.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: tokenData("private")}
	e.succeeds(host.Client.CoreV1().Secrets(namespace).Create(e.ctx, secret, metav1.CreateOptions{}))
}

func (w workload) awaitToken(secret, value string) {
	w.e.Helper()
	for _, c := range []*testbed.Cluster{eu, us} {
		w.object(c, "Secret/"+secret).await("data.token", inBase64(value))
	}
}

func testDependenciesFollow(e *env, next func()) {
	namespace := e.teamNamespace(spec{}, 3)
	e.setOrigin(namespace, "regcred", tokenData("one"))
	e.setOrigin(namespace, "unnamed", tokenData("one"))
	e.createPrivateSecret(namespace, "private")
	w := e.createWorkload(namespace, "web", inBoth+", propagateDependencies: true", settings, deploymentOf("web", 1, goodImage,
		"imagePullSecrets: [{name: regcred}]", `volumes: [
  {name: a, configMap: {name: settings}}, {name: b, configMap: {name: absent}},
  {name: c, secret: {secretName: private}}, {name: d, secret: {secretName: extra, optional: true}}]`))

	for _, c := range w.awaitCondition("Synced", "MissingReference", "absent", "private", "atoll.dev/copy=true").Status.Conditions {
		if regexp.MustCompile("extra|settings|regcred").MatchString(c.Message) {
			e.Errorf("%s names a dependency that is optional or provided: %s", c.Type, c.Message)
		}
	}
	w.awaitToken("regcred", "one")
	w.wantAbsent("Secret/private", eu, us)
	w.await(bothHealthy)

	next()
	e.setConfigMapOrigin(namespace, "absent", stringMap{"level": "info"})
	e.object(host, namespace, "Secret/private").patch(`{"metadata":{"labels":{"atoll.dev/copy":"true"}}}`)
	w.awaitCondition("Synced", "Synced")
	w.awaitToken("private", "private")
	w.object(us, "ConfigMap/absent").await("data.level", "info")

	e.setOrigin(namespace, "extra", tokenData("one"))
	e.setOrigin(namespace, "regcred", tokenData("two"))
	w.awaitToken("extra", "one")
	w.awaitToken("regcred", "two")
	w.wantAbsent("Secret/unnamed", eu, us)
	w.wantAbsent("Secret/regcred", ap)

	w.setManifests(deploymentOf("web", 1, goodImage))
	w.object(eu, "Secret/regcred").awaitGone()
	w.object(us, "Secret/regcred").awaitGone()
}

func testStayingDependency(e *env, next func()) {
	w := e.webIn(inBoth+", scheduling: {clusterCount: 1}, failover: {cluster: {}}", deploymentOf("web", 1, goodImage, "imagePullSecrets: [{name: regcred}]"))
	w.await("eu=Healthy")
	w.awaitEvents(1, "DependenciesStayBehind", "regcred", "propagateDependencies")
	next()
}

func testSharedSecret(e *env, next func()) {
	const secret = "Secret/shared"
	sharers := func(policyOfFirst string) (first, last workload) {
		namespace, fields := e.teamNamespace(spec{}, 3), inBoth+", copies: [{kind: Secret, name: shared}]"
		e.setOrigin(namespace, "shared", tokenData("one"))
		first = e.createWorkload(namespace, "first", fields+", deletionPolicy: "+policyOfFirst, configMapOf("first", "1"))
		first.awaitCondition("Synced", "Synced")
		last = e.createWorkload(namespace, "last", fields, configMapOf("last", "1"))
		last.awaitCondition("Synced", "Synced")
		return first, last
	}
	first, last := sharers("Delete")
	retained, deleted := sharers("Retain")

	next()
	uids := func() []string {
		return []string{string(last.object(eu, secret).get().GetUID()), string(last.object(us, secret).get().GetUID())}
	}
	before := uids()
	for _, w := range []workload{first, retained, deleted} {
		w.delete()
		w.awaitGone()
	}
	e.setOrigin(last.namespace, "shared", tokenData("two"))
	last.awaitToken("shared", "two")
	e.wantEqual("UIDs", before, uids())

	last.delete()
	last.awaitGone()
	last.wantAbsent(secret, eu, us)
	deleted.wantAbsent("ConfigMap/last", eu, us)
	retained.awaitToken("shared", "one")
}
