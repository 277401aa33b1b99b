package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// toolAnswers is what the tools say about one object. Flux and Helm use kstatus.
type toolAnswers struct {
	Kstatus           kstatus.Status
	ArgoCD            string
	KubectlWaitPasses bool
}

var (
	answersReady       = toolAnswers{Kstatus: kstatus.CurrentStatus, ArgoCD: "Healthy", KubectlWaitPasses: true}
	answersProgressing = toolAnswers{Kstatus: kstatus.InProgressStatus, ArgoCD: "Progressing"}
	answersSuspended   = toolAnswers{Kstatus: kstatus.InProgressStatus, ArgoCD: "Suspended"}
	answersFailed      = toolAnswers{Kstatus: kstatus.FailedStatus, ArgoCD: "Degraded"}
)

const (
	// helmShortWait is for a release that can't become ready, so a slow machine doesn't change the result.
	helmShortWait = "--timeout=3s"
	helmTimedOut  = "context deadline exceeded"
	// forbiddenManifest makes a source or a profile Invalid.
	forbiddenManifest = `{apiVersion: v1, kind: Node, metadata: {name: node}}`
)

// gitopsTools asks the tools about objects of the host.
type gitopsTools struct {
	// argoCD is the data of the ConfigMap argocd-cm.
	argoCD stringMap
	helm   string
}

func TestGitOpsTools(t *testing.T) {
	e := framework.NewEnv(t)
	tools := newGitOpsTools(e)
	manager := e.StartManagerNoElection()
	e.Join(eu, us)
	e.RunFakeKubelets(eu, us)

	e.RunScenarios(map[string]framework.Scenario{
		"a staged release":       tools.testStagedRelease,
		"a rolled back release":  tools.testRolledBackRelease,
		"an invalid release":     tools.testInvalidRelease,
		"an unobserved release":  tools.testUnobservedRelease,
		"a namespace":            tools.testNamespace,
		"an add-on":              tools.testAddon,
		"a profile":              tools.testProfile,
		"a staged profile":       tools.testStagedProfile,
		"a Cluster has no check": tools.testClusterHasNoCheck,
	}, manager.Stop, func() { e.StartManagerNoElection() })
}

// In these scenarios, the first call of next returns once the controller-manager has stopped, and the second once
// another has started.

func (g gitopsTools) testStagedRelease(e *framework.Env, _ func()) {
	w := e.Workload(e.NewWorkloadNamespace(spec{}, 2), "web")
	values := stringMap{"rolloutStrategy": createEUFirstStrategy(e, "", "approval: true")}
	// The approval of each rollout is in the values, as it would be in Git.
	promote := func(manifest string) {
		e.Helper()
		w.AwaitCondition("Ready", "AwaitingApproval")
		g.want(e, answersSuspended, refOf(w)...)
		rollout := w.Get().Status.Rollout
		values[`annotations.atoll\.dev/rollout-promote`] = fmt.Sprintf("%s/%d/%s", rollout.TargetRevision, rollout.Attempt, rollout.Stage)
		g.upgrade(w, manifest, values).Want(0)
		g.want(e, answersReady, refOf(w)...)
	}

	first := framework.DeploymentYAML("web", 1, framework.GoodImage)
	g.upgrade(w, first, values, helmShortWait).Want(1, "not ready", helmTimedOut)
	promote(first)

	// The values still have the approval of the first rollout, which must not approve the second.
	second := framework.DeploymentYAML("web", 1, framework.NextImage)
	g.upgrade(w, second, values, helmShortWait).Want(1, "not ready", helmTimedOut)
	w.AwaitCondition("Ready", "AwaitingApproval")
	wantImageNow(w, framework.GoodImage, us)
	promote(second)
	wantImageNow(w, framework.NextImage, eu, us)
}

func (g gitopsTools) testRolledBackRelease(e *framework.Env, _ func()) {
	w := e.Workload(e.NewWorkloadNamespace(spec{}, 2), "web")
	good := framework.DeploymentYAML("web", 1, framework.GoodImage)
	g.upgrade(w, good, nil).Want(0)

	// Only the broken image gets the short deadline, which a good one could miss on a slow machine.
	values := stringMap{"rolloutStrategy": createEUFirstStrategy(e, "progressDeadlineSeconds: 2", "")}
	g.upgrade(w, good, values).Want(0)
	broken := framework.DeploymentYAML("web", 1, framework.BrokenImage)
	g.upgrade(w, broken, values).Want(1, "status: Failed").WantNot(helmTimedOut)
	rolledBack := w.AwaitCondition("Ready", "RolledBack")
	g.want(e, answersFailed, refOf(w)...)
	w.AwaitImage(framework.GoodImage, eu, us)

	// A tool that applies the same spec again finds no difference, and starts no rollout.
	g.upgrade(w, broken, values).Want(1, "status: Failed")
	reapplied := w.Get()
	e.WantEqual("the generation", rolledBack.Generation, reapplied.Generation)
	e.WantEqual("the attempt", rolledBack.Status.Rollout.Attempt, reapplied.Status.Rollout.Attempt)

	g.upgrade(w, good, values).Want(0)
	g.want(e, answersReady, refOf(w)...)
}

func (g gitopsTools) testInvalidRelease(e *framework.Env, _ func()) {
	w := e.Workload(e.NewWorkloadNamespace(spec{}, 2), "web")
	g.upgrade(w, framework.DeploymentYAML("web", 1, framework.GoodImage), nil).Want(0)
	g.want(e, answersReady, refOf(w)...)

	g.upgrade(w, forbiddenManifest, nil).Want(1, "status: Failed", "Node").WantNot(helmTimedOut)
	message := g.want(e, answersFailed, refOf(w)...)
	if !strings.HasPrefix(message, "Invalid: ") || !strings.Contains(message, "Node") {
		e.Errorf("Argo CD's message %q doesn't name the reason and the manifest", message)
	}

	// Helm must not give up because of the earlier generation's failure.
	g.upgrade(w, framework.DeploymentYAML("web", 1, framework.NextImage), nil).Want(0)
	wantImageNow(w, framework.NextImage, eu, us)
}

func (g gitopsTools) testUnobservedRelease(e *framework.Env, next func()) {
	namespace := e.NewWorkloadNamespace(spec{}, 2)
	edited, created := e.Workload(namespace, "edited"), e.Workload(namespace, "created")
	g.upgrade(edited, framework.DeploymentYAML(edited.Name, 1, framework.GoodImage), nil).Want(0)

	next()
	for _, w := range []framework.Workload{edited, created} {
		g.upgrade(w, framework.DeploymentYAML(w.Name, 1, framework.NextImage), nil, helmShortWait).Want(1, "not ready", helmTimedOut)
		g.want(e, answersProgressing, refOf(w)...)
	}

	next()
	for _, w := range []framework.Workload{edited, created} {
		kubectlWaitReady(e, refOf(w)...)
		wantImageNow(w, framework.NextImage, eu, us)
		g.want(e, answersReady, refOf(w)...)
	}
}

func (g gitopsTools) testNamespace(e *framework.Env, next func()) {
	name := e.FederateAndWait(spec{}, 2)
	ref := "fedns/" + name
	g.want(e, answersReady, ref)

	e.SetManifests(name, forbiddenManifest)
	e.AwaitSourceReason(name, "Invalid")
	g.want(e, answersFailed, ref)

	// The failure belongs to an earlier generation now.
	next()
	e.ReplaceSpec(name, spec{Paused: true, Manifests: e.Manifests(framework.QuotaYAML(2))})
	g.want(e, answersProgressing, ref)

	next()
	e.AwaitSourceReason(name, "Paused")
	g.want(e, answersSuspended, ref)

	e.PatchSource(name, `{"spec":{"paused":false}}`)
	kubectlWaitReady(e, ref)
	wantQuotaNow(e, name, 2, eu, us)
}

func (g gitopsTools) testAddon(e *framework.Env, next func()) {
	name := framework.UniqueName("addon")
	ref := "fedaddon/" + name
	apply := func(namespace string) {
		e.Helper()
		e.Succeeds(e.Kubectl(host, fmt.Sprintf(`---
{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedAddon, metadata: {name: %s},
  spec: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, namespace: %s}}]}}`, name, namespace), "apply", "-f", "-"))
	}
	apply(metav1.NamespaceDefault)
	defer e.KubectlIn(host.Name, "delete", ref, "--timeout", framework.Timeout.String())
	kubectlWaitReady(e, ref)
	g.want(e, answersReady, ref)

	next()
	apply(framework.SystemNamespace)
	g.want(e, answersProgressing, ref)

	next()
	kubectlWaitFor(e, "condition=Stalled", ref)
	g.want(e, answersFailed, ref)
}

func (g gitopsTools) testProfile(e *framework.Env, next func()) {
	profile := e.NewProfile(profileSpec{Manifests: e.Manifests(framework.QuotaYAML(1))})
	ref := "nsprofile/" + profile
	namespace := e.FederateAndWait(spec{Profiles: []string{profile}}, 2)
	for pods := 2; pods <= 4; pods++ {
		e.SetProfile(profile, profileSpec{Manifests: e.Manifests(framework.QuotaYAML(pods))})
		kubectlWaitReady(e, ref)
		wantQuotaNow(e, namespace, pods, eu, us)
	}
	g.want(e, answersReady, ref)

	next()
	e.SetProfile(profile, profileSpec{Manifests: e.Manifests(framework.QuotaYAML(5))})
	g.want(e, answersProgressing, ref)
	g.want(e, answersProgressing, "nsprofile/"+e.NewProfile(profileSpec{}))

	next()
	kubectlWaitReady(e, ref)
	wantQuotaNow(e, namespace, 5, eu, us)

	e.SetProfile(profile, profileSpec{Manifests: e.Manifests(forbiddenManifest)})
	kubectlWaitFor(e, "condition=Stalled", ref)
	g.want(e, answersFailed, ref)
}

func (g gitopsTools) testStagedProfile(e *framework.Env, _ func()) {
	strategy := createEUFirstStrategy(e, "", "approval: true")
	profile := e.NewProfile(profileSpec{RolloutStrategy: strategy, Manifests: e.Manifests(framework.QuotaYAML(1))})
	ref := "nsprofile/" + profile
	namespace := e.FederateAndWait(spec{Profiles: []string{profile}}, 2)
	kubectlWaitReady(e, ref)

	e.SetProfile(profile, profileSpec{RolloutStrategy: strategy, Manifests: e.Manifests(framework.QuotaYAML(2))})
	kubectlWaitFor(e, "jsonpath={.status.rollout.phase}=AwaitingApproval", ref)
	g.want(e, answersSuspended, ref)
	wantQuotaNow(e, namespace, 2, eu)
	wantQuotaNow(e, namespace, 1, us)
	kubectlWaitFor(e, "condition=Ready=False", "fedns/"+namespace)

	approval := e.KubectlIn(host.Name, "get", ref, "-o",
		"jsonpath={.status.rollout.targetRevision}/{.status.rollout.attempt}/{.status.rollout.stage}")
	e.KubectlIn(host.Name, "annotate", ref, v1alpha1.AnnotationPromote+"="+approval)
	kubectlWaitReady(e, ref)
	wantQuotaNow(e, namespace, 2, eu, us)
	g.want(e, answersReady, ref)
}

// Argo CD doesn't wait for a kind that has no check.
func (g gitopsTools) testClusterHasNoCheck(e *framework.Env, _ func()) {
	e.WantEqual("the check for Clusters", "", g.argoCD[argoCDHealthKey("Cluster")])
	e.WantEqual("the key for wildcards", "", g.argoCD["resource.customizations"])
}

// newGitOpsTools patches a ConfigMap as the docs say, so the checks are those that Argo CD would read.
func newGitOpsTools(e *framework.Env) gitopsTools {
	const name = "argocd-cm"
	e.KubectlIn(host.Name, "-n", metav1.NamespaceDefault, "create", "configmap", name)
	e.Cleanup(func() { e.KubectlIn(host.Name, "-n", metav1.NamespaceDefault, "delete", "configmap", name) })
	e.KubectlIn(host.Name, "-n", metav1.NamespaceDefault, "patch", "configmap", name, "--type", "merge",
		"--patch-file", filepath.Join(framework.RepoRoot(), "deploy/argocd/argocd-cm.yaml"))
	patched, err := host.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Get(e.Ctx, name, metav1.GetOptions{})
	e.NoError(err)

	helm, err := testbed.Output(exec.CommandContext(e.Ctx, "go", "-C", "../tools/helm", "tool", "-n", "helm"))
	e.NoError(err)
	return gitopsTools{argoCD: patched.Data, helm: helm}
}

// createEUFirstStrategy returns the name of a new strategy. The fields are added to its spec and to its only stage.
func createEUFirstStrategy(e *framework.Env, specFields, stageFields string) string {
	e.Helper()
	name := framework.UniqueName("eu-first")
	e.Succeeds(e.Kubectl(host, fmt.Sprintf(`---
{apiVersion: federation.atoll.dev/v1alpha1, kind: RolloutStrategy, metadata: {name: %s},
  spec: {stages: [{name: first, placement: {clusterNames: [eu]}, %s}], %s}}`, name, stageFields, specFields), "create", "-f", "-"))
	e.Cleanup(func() { e.KubectlIn(host.Name, "delete", "rolloutstrategy", name, "--ignore-not-found") })
	return name
}

// upgrade runs helm upgrade --install --wait with a chart that holds the workload.
func (g gitopsTools) upgrade(w framework.Workload, manifest string, values stringMap, flags ...string) framework.Result {
	e := w.Env
	e.Helper()
	args := []string{
		"upgrade", "--install", w.Name, "testdata/gitops", "--wait", "--timeout", framework.Timeout.String(),
		"--kubeconfig", fleet.Kubeconfig, "--kube-context", host.Name, "--namespace", w.Namespace,
		"--set-json", "manifest=" + string(e.Manifests(manifest)[0].Raw),
	}
	for key, value := range values {
		args = append(args, "--set-string", key+"="+value)
	}
	cmd := exec.CommandContext(e.Ctx, g.helm, append(args, flags...)...)
	cmd.Env = []string{"HOME=" + e.TempDir()}
	return e.RunCommand(cmd)
}

// want checks the answers about the object that kubectl's arguments name, and returns Argo CD's message.
func (g gitopsTools) want(e *framework.Env, want toolAnswers, ref ...string) string {
	e.Helper()
	printed := e.KubectlIn(host.Name, append([]string{"get", "-o", "json"}, ref...)...)
	object := e.DecodeObjects(printed)[0]
	result, err := kstatus.Compute(object)
	e.NoError(err)
	health, message := g.argoCDHealth(e, object)
	got := toolAnswers{Kstatus: result.Status, ArgoCD: health, KubectlWaitPasses: kubectlSeesReady(e, ref...)}
	if got != want {
		e.Errorf("the tools answer %+v, want %+v, for %s", got, want, printed)
	}
	return message
}

func argoCDHealthKey(kind string) string {
	return "resource.customizations.health." + v1alpha1.SchemeGroupVersion.Group + "_" + kind
}

// argoCDHealth runs the check for an object as Argo CD does without useOpenLibs: the object is the global obj, and there
// is no string or math library.
func (g gitopsTools) argoCDHealth(e *framework.Env, object *unstructured.Unstructured) (health, message string) {
	e.Helper()
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	lua.OpenTable(vm)
	vm.SetTop(0)
	vm.SetGlobal("obj", toLua(vm, object.Object))
	e.NoError(vm.DoString(g.argoCD[argoCDHealthKey(object.GetKind())]))
	result, isTable := vm.Get(-1).(*lua.LTable)
	if !isTable {
		e.Fatalf("the check for a %s returned %v, want a table", object.GetKind(), vm.Get(-1))
	}
	return lua.LVAsString(result.RawGetString("status")), lua.LVAsString(result.RawGetString("message"))
}

// toLua converts a value of an unstructured object.
func toLua(vm *lua.LState, value any) lua.LValue {
	switch value := value.(type) {
	case map[string]any:
		table := vm.NewTable()
		for key, field := range value {
			table.RawSetString(key, toLua(vm, field))
		}
		return table
	case []any:
		table := vm.NewTable()
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
		return table
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	}
	return lua.LNil
}

// refOf returns the arguments by which kubectl finds a workload.
func refOf(w framework.Workload) []string {
	return []string{"-n", w.Namespace, "fedwl/" + w.Name}
}

// kubectlSeesReady reports whether kubectl wait passes right now.
func kubectlSeesReady(e *framework.Env, ref ...string) bool {
	e.Helper()
	_, err := e.Kubectl(host, "", append([]string{"wait", "--for=condition=Ready", "--timeout=0"}, ref...)...)
	if err != nil && !strings.Contains(err.Error(), "condition not met") {
		e.Fatal(err)
	}
	return err == nil
}

func kubectlWaitReady(e *framework.Env, ref ...string) {
	e.Helper()
	kubectlWaitFor(e, "condition=Ready", ref...)
}

func kubectlWaitFor(e *framework.Env, condition string, ref ...string) {
	e.Helper()
	e.KubectlIn(host.Name, append([]string{"wait", "--for", condition, "--timeout", framework.Timeout.String()}, ref...)...)
}

// wantImageNow doesn't wait, so it fails if a tool has stopped waiting too early.
func wantImageNow(w framework.Workload, image string, members ...*testbed.Cluster) {
	w.Env.Helper()
	for _, c := range members {
		d, err := c.Client.AppsV1().Deployments(w.Namespace).Get(w.Env.Ctx, w.Name, metav1.GetOptions{})
		w.Env.NoError(err)
		w.Env.WantEqual("the image in "+c.Name, image, d.Spec.Template.Spec.Containers[0].Image)
		w.Env.WantEqual("the updated replicas in "+c.Name, *d.Spec.Replicas, d.Status.UpdatedReplicas)
	}
}

// wantQuotaNow doesn't wait, like wantImageNow.
func wantQuotaNow(e *framework.Env, namespace string, pods int, members ...*testbed.Cluster) {
	e.Helper()
	for _, c := range members {
		quota, err := c.Client.CoreV1().ResourceQuotas(namespace).Get(e.Ctx, "default", metav1.GetOptions{})
		e.NoError(err)
		e.WantEqual("the quota of pods in "+c.Name, int64(pods), quota.Spec.Hard.Pods().Value())
	}
}
