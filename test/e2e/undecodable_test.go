package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const tooDeep = "nested more than 200 levels deep"

// deepManifest returns a manifest with the given number of levels. 9,997 is the most that an API server accepts.
func deepManifest(depth int) string {
	return `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"deep"},"a":` +
		strings.Repeat(`{"a":`, depth-1) + "1" + strings.Repeat("}", depth)
}

// setField sets a field of the object at a path to a JSON value, and doesn't decode the response. It sends a JSON
// patch, because an API server takes many seconds to merge a deep one.
func setField(e *framework.Env, c *testbed.Cluster, path, field, value string) error {
	patch := fmt.Appendf(nil, `[{"op":"add","path":%q,"value":%s}]`, field, value)
	_, err := c.Client.CoreV1().RESTClient().Patch(types.JSONPatchType).AbsPath(path).Body(patch).DoRaw(e.Ctx)
	return err
}

// spoilField is setField, but restores a valid value when the test ends, since the framework can't decode the object.
func spoilField(e *framework.Env, path, field, value, valid string) (repair func()) {
	e.Helper()
	e.Cleanup(func() { _ = setField(e, host, path, field, valid) }) // the object may be gone
	e.NoError(setField(e, host, path, field, value))
	return func() { e.NoError(setField(e, host, path, field, valid)) }
}

// managedFields returns a value of that field. An API server accepts times and depths in it that JSON decoders refuse.
func managedFields(time string, depth int) string {
	fields := strings.Repeat(`{"f:a":`, depth-1) + "{}" + strings.Repeat("}", depth-1)
	return fmt.Sprintf(`[{"manager":"other","operation":"Apply","apiVersion":"v1","time":%q,
		"fieldsType":"FieldsV1","fieldsV1":%s}]`, time, fields)
}

func TestUndecodableObjectFailsOnlyItself(t *testing.T) {
	const api = "/apis/federation.atoll.dev/v1alpha1/"
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection(framework.NoDeletionDelay)
	e.Join(eu)
	agent := e.JoinPull(us, framework.NoLeaderElection)

	namespace := e.NewWorkloadNamespace(spec{}, 2)
	workloads := api + "namespaces/" + namespace + "/federatedworkloads/"
	create := func(name string) framework.Workload {
		w := e.CreateWorkload(namespace, name, "", framework.ConfigMapYAML(name, "first"))
		w.AwaitCondition("Synced", "Synced")
		return w
	}
	good, deep, patched, dated := create("good"), create("deep"), create("patched"), create("dated")
	baseline := profileSpec{Manifests: e.Manifests(framework.Quota)}
	profile := e.NewProfile(baseline)
	withProfile := e.FederateAndWait(spec{Profiles: []string{profile}}, 2)
	withManifest := e.FederateAndWait(spec{Manifests: baseline.Manifests}, 2)
	origin := e.SetConfigMapOrigin(e.NewOriginNamespace(), "origin", stringMap{"a": "b"})
	watch := watchStatus(e)
	audit := e.StartAudit()

	const manifests = "/spec/manifests"
	tooDeepForLists, tooDeepForWatches := "["+deepManifest(9996)+"]", "["+deepManifest(9997)+"]"
	quota := e.ToJSON(baseline.Manifests)
	override := `[{"target":{"kind":"ConfigMap","name":"patched"},"patch":` + deepManifest(9996) + `}]`
	spoilField(e, workloads+deep.Name, manifests, tooDeepForWatches, quota)
	repairs := []func(){
		spoilField(e, workloads+patched.Name, "/spec/overrides", override, "[]"),
		spoilField(e, api+"namespaceprofiles/"+profile, manifests, tooDeepForLists, quota),
		spoilField(e, api+"federatednamespaces/"+withManifest, manifests, tooDeepForWatches, quota),
	}
	const fiveDigitYearInUTC = "9999-12-31T23:59:59-23:00"
	e.NoError(setField(e, host, "/api/v1/namespaces/"+origin.Namespace+"/configmaps/"+origin.Name,
		"/metadata/managedFields", managedFields(fiveDigitYearInUTC, 1)))

	wantOthersWork := func(value string) {
		e.Helper()
		good.SetManifests(framework.ConfigMapYAML("good", value))
		good.Object(eu, "ConfigMap/good").AwaitField("data.value", value)
		good.Object(us, "ConfigMap/good").AwaitField("data.value", value)
		name := e.FederateAndWait(spec{}, 2)
		watch.await("a new source", func(r statusReport) bool { return r.of(name) == "eu=Synced us=Synced" })
	}
	wantOthersWork("second")
	deep.AwaitCondition("Synced", "Invalid", "spec.manifests[0]", tooDeep)
	patched.AwaitCondition("Synced", "Invalid", "spec.overrides[0]", tooDeep)
	e.AwaitSourceReason(withProfile, "Invalid", "nsprofile "+profile, tooDeep)
	e.AwaitSourceReason(withManifest, "Invalid", "spec.manifests[0]", tooDeep)

	// With no controller-manager, nothing overwrites these before they are listed.
	m.Kill()
	agent.Kill()
	spoilField(e, workloads+dated.Name+"/status", "/status/conditions/0/lastTransitionTime",
		`"2030-01-01T00:00:00+99:99"`, `"2030-01-01T00:00:00Z"`)
	work := api + "namespaces/" + v1alpha1.MemberNamespace(us.Name) + "/works/" + framework.WorkName(withManifest)
	spoilField(e, work, manifests, tooDeepForWatches, quota)
	inMember := "/api/v1/namespaces/" + namespace + "/configmaps/"
	e.NoError(setField(e, eu, inMember+deep.Name, "/metadata/managedFields", managedFields(fiveDigitYearInUTC, 9996)))
	e.RestartAgent(agent)
	e.AwaitWork(host, us.Name, withManifest, func(w *v1alpha1.Work) bool {
		return strings.Contains(e.ToJSON(w.Status), tooDeep)
	})
	e.Atollctl("status", "--all").Want(0, "good", "dated")
	e.Atollctl("explain", deep.Ref()).Want(0, tooDeep)

	e.StartManagerNoElection(framework.NoDeletionDelay)
	wantOthersWork("third")
	e.Atollctl("pause", dated.Ref()).Want(0)
	e.Atollctl("resume", dated.Ref()).Want(0)
	edited := e.MakeWorkload("good", "", framework.ConfigMapYAML("good", "fourth"))
	edited.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "FederatedWorkload"}
	e.AtollctlWithStdin(e.ToJSON(edited), "plan", "-n", namespace, "-f", "-").Want(1, "Change ConfigMap/good")

	for _, repair := range repairs {
		repair()
	}
	patched.SetManifests(framework.ConfigMapYAML("patched", "second"))
	patched.Object(eu, "ConfigMap/patched").AwaitField("data.value", "second")
	patched.Object(us, "ConfigMap/patched").AwaitField("data.value", "second")
	dated.AwaitCondition("Synced", "Synced")
	e.AwaitSource(withProfile, "Synced", 2, 2)
	e.AwaitSource(withManifest, "Synced", 2, 2)
	audit.WantNoDeletes(eu, us)

	deep.Delete()
	deep.AwaitGone()
	watch.interrupt()
}
