package e2e

import (
	"strings"
	"testing"
)

func TestWrapCommand(t *testing.T) {
	e := newEnv(t)
	e.start("--workload-kinds=Deployment,Service")
	e.runPods(eu)
	e.join(eu)
	shop := workload{e, e.teamNamespace(spec{}, 1), "shop"}
	app := strings.Join([]string{
		deploymentOf("shop", 1, goodImage, "volumes: [{name: db, secret: {secretName: db}}]"),
		`{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 80}]}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}`,
	}, "\n---\n")

	e.run("it goes by the host's kinds, if it may read them", func(e *env) {
		const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}`
		e.atollctlWith(settings, "wrap", "one", "-f", "-").want(1, "not in the controller's --workload-kinds")
		e.atollctlWith(settings, "wrap", "one", "-f", "-", "--offline").want(0).wantNot("warning")
		e.atollctlWith(app, "wrap", "one", "-f", "-", e.asTeamOf(shop.namespace, "get")).want(0, "going by the default --workload-kinds")
	})

	e.run("its output is applied and runs", func(e *env) {
		printed := e.atollctlWith(app, "wrap", "shop", "-n", shop.namespace, "-f", "-", "--cluster-count=1", "--spread-by=region",
			"--replica-mode=divided", "--weight=eu=2", "--failover=application,cluster", "--toleration=1m").want(0).stdout
		e.succeeds(e.kubectl(host, printed, "apply", "-f", "-"))
		shop.in(e).await("eu=Healthy")
		shop.in(e).object(eu, "Secret/db").await("data.password", "aHVudGVyMg==")
	})

	e.run("what a member exports runs in another namespace", func(e *env) {
		exported, err := e.kubectl(eu, "", "get", "-n", shop.namespace, "deployments,replicasets,services,secrets", "-o", "yaml")
		e.check(err)
		again := workload{e, e.teamNamespace(spec{}, 1), "again"}
		command := []string{"wrap", again.name, "-n", again.namespace, "--from-namespace", shop.namespace, "-f", "-"}
		printed := e.atollctlWith(exported, append(command, "--exclude=ReplicaSet")...).want(0).wantNot("atoll.dev/source", "clusterIP:").stdout
		e.succeeds(e.kubectl(host, printed, "apply", "-f", "-"))
		again.await("eu=Healthy")
		again.awaitCondition("Synced", "Synced")
	})
}
