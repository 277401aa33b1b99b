package e2e

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func testAutoFederation(e *framework.Env) {
	m := e.StartManagerNoElection()
	e.Join(ap)
	onHost := func(prefix string, labels stringMap) string {
		return e.CreateNamespace(host, metav1.ObjectMeta{Name: framework.UniqueName(prefix), Labels: labels}).Name
	}
	labels := stringMap{"team": "a", "argocd.argoproj.io/instance": "teams", "billing.example.com/code": "7"}
	labelled := onHost("team", labels)
	plain := onHost("plain", labels)
	optedOut := onHost("private", stringMap{"atoll.dev/federate": "false"})
	reserved := onHost("openshift", nil)
	wantNoSource := func(name string) {
		e.Helper()
		if _, err := e.Sources.Get(e.Ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			e.Errorf("reading source %s: got %v, want it not found", name, err)
		}
	}

	e.Succeeds(e.Kubectl(host, "", "label", "namespace", labelled, "atoll.dev/federate=true"))
	e.AwaitLabels(ap, labelled, stringMap{"team": "a", "billing.example.com/code": "7"})

	base := e.NewProfile(profileSpec{SelfService: true, Manifests: e.Manifests(framework.Quota, framework.DenyAllPolicy)})
	tier := e.NewProfile(profileSpec{SelfService: true, Manifests: e.Manifests(framework.QuotaYAML(50))})
	e.Succeeds(e.Kubectl(host, "", "annotate", "namespace", labelled, "atoll.dev/profiles="+base+","+tier, "owner=a@example.com"))
	e.Object(ap, labelled, "ResourceQuota/default").AwaitField("spec.hard", "map[pods:50]")
	e.Object(ap, labelled, "NetworkPolicy/deny").AwaitField("spec.policyTypes", "[Ingress]")
	e.WantEqual("annotation", "a@example.com", e.GetNamespace(ap, labelled).Annotations["owner"])
	e.AwaitSource(labelled, "Synced", 1, 1)
	wantNoSource(plain)

	// Without the label, a deleted source does not come back, and the member keeps everything.
	wantUnchanged := e.SnapshotObjects(ap, labelled, "ResourceQuota/default", "NetworkPolicy/deny")
	e.Succeeds(e.Kubectl(host, "", "label", "namespace", labelled, "atoll.dev/federate=false", "--overwrite"))
	e.DeleteSource(labelled)
	e.AwaitSourceGone(labelled)

	m.Kill()
	e.StartManagerNoElection("--federate-all-namespaces", "--ignored-metadata-prefixes=billing.example.com/")
	e.AwaitLabels(ap, plain, stringMap{"team": "a", "argocd.argoproj.io/instance": "teams"})
	e.AwaitLabels(ap, onHost("later", nil), nil)
	for _, name := range []string{
		labelled, optedOut, reserved, framework.SystemNamespace, metav1.NamespaceDefault, "atoll-member-ap",
	} {
		wantNoSource(name)
	}
	wantUnchanged(e)
}

const podSecurityLevel = "pod-security.kubernetes.io/enforce"

// namespacePatcherRBAC lets the user ann patch the Namespace that it is applied in, and read the events there.
const namespacePatcherRBAC = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: patcher}
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [get, patch]}
- {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: patcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: patcher}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: ann}]`

func testTenantPatchesItsNamespace(e *framework.Env) {
	e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget)
	e.Join(eu)
	secret := e.SetSecretOrigin(e.NewOriginNamespace(), "payments", secretData{"key": []byte("value")})
	otherTeams := e.NewProfile(profileSpec{Copies: []v1alpha1.Copy{secret}})
	guardrails := e.NewProfile(profileSpec{
		Labels:    stringMap{podSecurityLevel: "restricted", "zone": "untrusted"},
		Manifests: e.Manifests(framework.QuotaYAML(10), framework.DenyAllPolicy),
	})
	large := e.NewProfile(profileSpec{
		SelfService: true, Manifests: e.Manifests(framework.QuotaYAML(500), framework.SettingsConfigMap),
	})
	name := newAutoFederatedNamespace(e, "").Name
	e.Succeeds(e.Kubectl(host, namespacePatcherRBAC, "apply", "-n", name, "-f", "-"))
	patch := func(e *framework.Env, metadata string, args ...any) {
		e.Helper()
		e.Eventually("the tenant's patch", func() error {
			body := fmt.Sprintf(`{"metadata":`+metadata+`}`, args...)
			_, err := e.Kubectl(host, "", "--as=ann", "patch", "namespace", name, "--type=merge", "-p", body)
			return err
		})
	}
	awaitExplanation := func(e *framework.Env, want string) {
		e.Helper()
		e.Eventually("an event that the tenant can read", func() error {
			events, err := e.Kubectl(host, "", "--as=ann", "events", "-n", name)
			return framework.ErrorUnless(strings.Contains(events, want), "got %q, %v", events, err)
		})
	}
	quota := func(e *framework.Env) framework.Object { return e.Object(eu, name, "ResourceQuota/default") }

	e.Run("it can't set Pod Security, even where no profile does", func(e *framework.Env) {
		patch(e, `{"labels":{%q:"privileged","zone":"trusted"}}`, podSecurityLevel)
		e.AwaitLabels(eu, name, stringMap{"zone": "trusted"})
		awaitExplanation(e, "Pod Security labels are not copied")
	})

	e.Atollctl("federate", name, "--profile", guardrails).Want(0, "now has profiles: "+guardrails)
	e.Atollctl("federate", name, "--profile", guardrails).Want(0, "unchanged")

	e.Run("it can't get another team's Secret, or shadow a guardrail", func(e *framework.Env) {
		patch(e, `{"annotations":{"atoll.dev/profiles":"%s,%s,%s"}}`, guardrails, large, otherTeams)
		awaitExplanation(e, "can't add "+otherTeams)
		e.WantEqual("profiles", []string{large, guardrails}, e.AwaitSource(name, "Synced", 1, 1).Spec.Profiles)
		e.Object(eu, name, "ConfigMap/settings").Get()
		e.Workload(name, "none").WantAbsent("Secret/payments", eu)
		quota(e).AwaitField("spec.hard", "map[pods:10]")
	})

	e.Run("it can drop its own profile, but not a guardrail", func(e *framework.Env) {
		patch(e, `{"annotations":null}`)
		e.Object(eu, name, "ConfigMap/settings").AwaitGone()
		e.WantEqual("profiles", []string{guardrails}, e.AwaitSource(name, "Synced", 1, 1).Spec.Profiles)
		e.Object(eu, name, "NetworkPolicy/deny").Get()
	})

	e.Run("a profile's labels win", func(e *framework.Env) {
		e.AwaitLabels(eu, name, stringMap{podSecurityLevel: "restricted", "zone": "untrusted"})
	})

	e.Run("it can't stop the repair of a guardrail", func(e *framework.Env) {
		patch(e, `{"labels":{"atoll.dev/federate":"false"}}`)
		e.Settle(eu)
		quota(e).Patch(`{"spec":{"hard":{"pods":"99"}}}`)
		quota(e).AwaitField("spec.hard", "map[pods:10]")
	})
}

func testGeneratedSourceOutlastsFlagAndLabel(e *framework.Env) {
	m := e.StartManagerNoElection("--federate-all-namespaces")
	e.Join(eu, us)
	secret := e.SetSecretOrigin(e.NewOriginNamespace(), "eu-only", secretData{"key": []byte("value")})
	profile := e.NewProfile(profileSpec{Copies: []v1alpha1.Copy{secret}})
	name := e.CreateNamespace(host, metav1.ObjectMeta{Name: framework.UniqueName("team")}).Name
	e.CleanUpHostNamespace(name)
	e.AwaitSource(name, "Synced", 2, 2)
	e.PatchSource(name, fmt.Sprintf(`{"spec":{"placement":{"clusterNames":["eu"]},"conflictPolicy":"Adopt",`+
		`"profiles":[%q],"labels":{%q:"baseline"}}}`, profile, podSecurityLevel))
	before := e.AwaitSource(name, "Synced", 1, 1)
	e.Object(eu, name, "Secret/eu-only").Get()
	a := e.StartAudit()

	// A source that is generated later shows that auto-federation has had time to act.
	awaitAutoFederation := func() { e.AwaitSource(newAutoFederatedNamespace(e, "").Name, "Synced", 2, 2) }
	m.Kill()
	m = e.StartManagerNoElection()
	awaitAutoFederation()
	m.Kill()
	e.StartManagerNoElection("--federate-all-namespaces")
	e.PatchNamespace(host, name, `{"metadata":{"labels":{"atoll.dev/federate":"false"}}}`)
	awaitAutoFederation()
	e.PatchNamespace(host, name, `{"metadata":{"labels":{"atoll.dev/federate":null,"back":"yes"}}}`)
	e.AwaitLabels(eu, name, stringMap{podSecurityLevel: "baseline", "back": "yes"})

	after := e.AwaitSource(name, "Synced", 1, 1)
	before.Spec.Labels["back"] = "yes"
	e.WantEqual("the UID", before.UID, after.UID)
	e.WantEqual("the spec", before.Spec, after.Spec)
	e.WantEqual("writes in the excluded member", []string(nil), a.WritesIn(us, name))
	e.Workload(name, "none").WantAbsent("Secret/eu-only", us)
	a.WantNoDeletes(eu, us)
}

func TestPlanAgreesWithAutoFederation(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager()
	e.Join(eu, us)
	name := framework.UniqueName("team")
	namespace := "---\n{apiVersion: v1, kind: Namespace, metadata: {name: NAME, annotations: {atoll.dev/profiles: NAME}, " +
		"labels: {atoll.dev/federate: 'true', " + podSecurityLevel + ": privileged}}}\n"
	closed := profileWith(framework.SettingsConfigMap)
	refused := strings.ReplaceAll(closed+namespace, "NAME", name)
	e.AtollctlWithStdin(refused, "plan", "-f", "-").
		Want(2, "can't add "+name).WantNot("ConfigMap/settings")
	e.Succeeds(e.Kubectl(host, refused, "apply", "-f", "-"))
	e.CleanUpHostNamespace(name)
	awaitRefusedProfile(e, name)

	// The Namespace that waits for the profile is not among the objects.
	open := strings.Replace(closed, "spec: {", "spec: {selfService: true, ", 1)
	wantPlan(e, name, open, "create eu Namespace/NAME", "create eu ConfigMap/settings",
		"create us Namespace/NAME", "create us ConfigMap/settings")
	e.Succeeds(e.Kubectl(host, strings.ReplaceAll(open, "NAME", name), "apply", "-f", "-"))
	e.Object(us, name, "ConfigMap/settings").AwaitField("metadata.name", "settings")
}

// awaitRefusedProfile waits for the event about a Namespace's refused profile, and checks that it has no source.
func awaitRefusedProfile(e *framework.Env, name string) {
	e.Helper()
	e.Eventually("the refusal", func() error {
		events, err := e.Kubectl(host, "", "events", "-n", name)
		return framework.ErrorUnless(strings.Contains(events, "can't add"), "got %q, %v", events, err)
	})
	_, err := e.Sources.Get(e.Ctx, name, metav1.GetOptions{})
	e.WantEqual("whether the source is missing", true, apierrors.IsNotFound(err))
}

func TestNamespaceWaitsForItsRefusedGuardrails(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager()
	e.Join(eu)
	guardrails := e.NewProfile(profileSpec{Manifests: e.Manifests(framework.DenyAllPolicy)})
	name := newAutoFederatedNamespace(e, guardrails).Name
	awaitRefusedProfile(e, name)

	e.Atollctl("federate", name, "--profile", guardrails).Want(0, "created")
	e.Object(eu, name, "NetworkPolicy/deny").Get()
	e.PatchNamespace(host, name, `{"metadata":{"labels":{"team":"a"},"annotations":null}}`)
	e.AwaitLabels(eu, name, stringMap{"team": "a"})
	e.WantEqual("profiles", []string{guardrails}, e.AwaitSource(name, "Synced", 1, 1).Spec.Profiles)
}
