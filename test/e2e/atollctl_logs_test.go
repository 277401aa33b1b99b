package e2e

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// logGateway answers the requests for logs, which only a kubelet could. Each log has one line, which names its cluster and
// the request's options. The API server handles all other requests.
type logGateway struct {
	*framework.Gateway
	hung     atomic.Bool
	requests atomic.Int32
}

func newLogGateway(e *framework.Env, c *testbed.Cluster) *logGateway {
	g := &logGateway{Gateway: e.NewGateway(c)}
	g.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if g.hung.Load() {
			<-r.Context().Done()
			return true
		}
		if path.Base(r.URL.Path) != "log" {
			return false
		}
		fmt.Fprintf(w, "2026-01-01T00:00:00.5Z in %s: %s\n", c.Name, r.URL.RawQuery)
		g.requests.Add(1)
		return true
	})
	return g
}

// wantNoRepeatedLine fails the test if standard output has a line twice.
func wantNoRepeatedLine(e *framework.Env, r framework.Result) {
	e.Helper()
	lines := slices.Sorted(strings.Lines(r.Stdout))
	e.WantEqual("the lines", slices.Compact(slices.Clone(lines)), lines)
}

// memberAdmin returns an administrator's kubeconfig for the cluster behind g. It has a token, which a gateway passes on.
func memberAdmin(e *framework.Env, g *logGateway) []byte {
	e.Helper()
	name := framework.UniqueName("admin")
	e.Apply(g.Cluster, fmt.Sprintf(`{apiVersion: v1, kind: List, items: [
  {apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: default}},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
    subjects: [{kind: ServiceAccount, name: %[1]s, namespace: default}]}]}`, name))
	return e.KubeconfigWithToken(g.Cluster, e.ServiceAccountToken(g.Cluster, "default", name), g.Route)
}

// memberViewer returns a kubeconfig that may read pods and their owners in a namespace, and nothing else.
func memberViewer(e *framework.Env, g *logGateway, namespace string) []byte {
	e.Helper()
	for _, args := range [][]string{
		{"serviceaccount", "team"},
		{"role", "team", "--verb=get,list", "--resource=pods,pods/log,deployments,replicasets"},
		{"rolebinding", "team", "--role=team", "--serviceaccount=" + namespace + ":team"},
	} {
		e.Succeeds(e.Kubectl(g.Cluster, "", append([]string{"create", "-n", namespace}, args...)...))
	}
	return e.KubeconfigWithToken(g.Cluster, e.ServiceAccountToken(g.Cluster, namespace, "team"), g.Route)
}

func TestLogs(t *testing.T) {
	const inEU = "placement: {clusterNames: [eu]}"
	e := framework.NewEnv(t)
	e.StartManager()
	e.RunFakeKubelets(eu, us)
	e.Join(eu, us)
	toEU, toUS := newLogGateway(e, eu), newLogGateway(e, us)
	adminInEU := memberAdmin(e, toEU)
	contexts := memberKubeconfig(e, map[string][]byte{"eu": adminInEU, "us": memberAdmin(e, toUS)})
	namespace := e.NewWorkloadNamespace(spec{}, 2)
	web := e.CreateWorkload(namespace, "web", "", framework.DeploymentYAML("web", 1, framework.GoodImage))
	web.AwaitState("eu=Healthy us=Healthy")

	e.Run("the pods of every kind, and no others", func(e *framework.Env) {
		template := framework.PodTemplateYAML("cron", framework.GoodImage, "restartPolicy: Never")
		namespace := e.NewWorkloadNamespace(spec{}, 2)
		w := e.CreateWorkload(namespace, "all", inEU,
			framework.DeploymentYAML("web", 1, framework.GoodImage), framework.StatefulSetYAML("db", 1, framework.GoodImage),
			framework.JobYAML("job", framework.GoodImage),
			`{apiVersion: batch/v1, kind: CronJob, metadata: {name: cron},
  spec: {schedule: "0 0 1 1 *", suspend: true, jobTemplate: {spec: {template: `+template+`}}}}`)
		w.AwaitState("eu=Healthy")
		e.Succeeds(e.Kubectl(eu, "", "-n", namespace, "create", "job", "cron-1", "--from=cronjob/cron"))
		sameLabels := strings.Replace(framework.StatefulSetYAML("web", 1, framework.GoodImage), "name: web", "name: other", 1)
		e.Succeeds(e.Kubectl(eu, sameLabels, "-n", namespace, "create", "-f", "-"))
		e.Eventually("five pods to start", func() error {
			started := 0
			for _, pod := range w.Pods(eu) {
				started += len(pod.Status.ContainerStatuses)
			}
			return framework.ErrorUnless(started == 5, "%d have", started)
		})
		result := e.Atollctl("logs", w.Ref(), contexts, "--max-log-requests=1").
			Want(0, "[eu/web-", "[eu/db-0/app] in eu", "[eu/job-", "[eu/cron-1-").WantNot("other", "2026")
		e.WantEqual("lines", 4, strings.Count(result.Stdout, "\n"))
		e.Atollctl("logs", w.Ref(), contexts, "-l", "app=db").Want(0, "db-0").WantNot("web-")
		e.Atollctl("logs", w.Ref(), contexts, "--member", "us").Want(1, "no instance in the members that you have selected")
	})

	e.Run("options", func(e *framework.Env) {
		e.Atollctl("logs", "web", "-n", namespace, contexts, "-c", "app", "--tail=7", "--since=1h", "--timestamps").
			Want(0, "/app] 2026-01-01T00:00:00.5Z in eu", "in us", "tailLines=7", "sinceTime=")
		e.Atollctl("logs", web.Ref(), contexts, "-c", "none").Want(1, "a container named none has started")
		e.Atollctl("logs", web.Ref(), contexts, "--previous").Want(1, "has restarted")
		e.Atollctl("logs", web.Ref(), "-f", "-p").Want(2, "not both")
		e.Atollctl("logs", web.Ref()+"b").Want(1, "did you mean "+namespace+"/web")
		e.Atollctl("logs", "deploy/web", "-n", namespace).Want(2, "only a FederatedWorkload's name")
		onlyEU := memberKubeconfig(e, map[string][]byte{"eu": adminInEU})
		e.Atollctl("logs", web.Ref(), onlyEU).Want(3, "in eu", "member us: no context matches it")
		e.Atollctl("logs", web.Ref(), onlyEU, "-f", "--member", "us").Want(1, "member us: no context matches it")
	})

	e.Run("a team", func(e *framework.Env) {
		team := []string{
			"-n", namespace, withTeamRole(e, namespace, "viewer"),
			memberKubeconfig(e, map[string][]byte{"eu": memberViewer(e, toEU, namespace), "us": memberViewer(e, toUS, namespace)}),
		}
		run := func(args ...string) framework.Result { return e.Atollctl(append(args, team...)...) }
		run("logs", "web").Want(1, "may not get the namespace kube-system", "--member-context eu=eu").WantNot("in eu")
		run("logs", "web", "--member-context=eu=eu").Want(3, "in eu", "the context eu is used without a check").WantNot("in us")
		run("logs", "web", "--member-selector=a=b").Want(1, "needs permission to list the members")

		for _, c := range []*testbed.Cluster{eu, us} {
			e.Apply(c, fmt.Sprintf(`{apiVersion: v1, kind: List, items: [
  {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s, namespace: kube-system},
    rules: [{apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}]},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s, namespace: kube-system},
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s},
    subjects: [{kind: ServiceAccount, name: team, namespace: %[1]s}]}]}`, namespace))
		}
		e.Eventually("the Roles to count", func() error {
			result := run("logs", "web")
			return framework.ErrorUnless(result.Status == 0, "%s", result.Stderr)
		})
		run("logs", "web").Want(0, "in eu", "in us").WantNot("warning")
		run("logs", "web", "--member-context=eu=us").Want(3, "member eu: context us: it is the cluster").WantNot("[eu/")
		e.WantEqual("rows", []string{"MEMBER", "eu", "us"}, firstColumns(run("get", "pods").Want(0, "may not list the members"), 1))
		run("get", "secrets,deploy").Want(1, "deployment.apps/web", "member eu: secrets is forbidden")

		e.Succeeds(e.Kubectl(us, "", "-n", namespace, "patch", "role", "team", "--type=json", `-p=[{"op":"remove","path":"/rules/1"}]`))
		e.Eventually("the pods in us to be left out", func() error {
			result := run("logs", "web")
			return framework.ErrorUnless(result.Status == 3 && strings.Contains(result.Stderr, "their owner can't be read"), "%+v", result)
		})
	})

	e.Run("follow", func(e *framework.Env) {
		w := e.CreateWorkload(namespace, "db", inEU+", deletionPolicy: Retain", framework.StatefulSetYAML("db", 1, framework.GoodImage))
		w.AwaitState("eu=Healthy")
		logs := e.StartAtollctl("logs", w.Ref(), "-f", contexts, "--member-timeout=2s")
		logs.Await("[eu/db-0/app] in eu")

		toEU.hung.Store(true)
		w.Patch("{spec: {placement: {clusterNames: [eu, us]}}}")
		logs.Await("[us/db-0/app] in us", "member eu: ")
		w.SetManifests(framework.StatefulSetYAML("db", 2, framework.GoodImage))
		logs.Await("[us/db-1/app] in us")

		toEU.hung.Store(false)
		logs.Await("member eu: it responds", "[eu/db-1/app] in eu")
		before := toEU.requests.Load()
		e.Eventually("the logs to be resumed", func() error {
			return framework.ErrorUnless(toEU.requests.Load() > before+4, "too few requests")
		})
		e.WantEqual("lines", 4, strings.Count(logs.Interrupt().Want(0).Stdout, "\n"))

		logs = e.StartAtollctl("logs", w.Ref(), "-f", contexts, "--max-log-requests=1")
		logs.Await("only 1 containers are followed at a time")
		e.NoError(e.AtollClient(host.Config).FederatedWorkloads(namespace).Delete(e.Ctx, "db", metav1.DeleteOptions{}))
		wantNoRepeatedLine(e, logs.Wait().Want(0, "was deleted"))
	})
}
