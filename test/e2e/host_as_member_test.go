package e2e

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// newAutoFederatedNamespace creates a Namespace on the host that is labelled for auto-federation with a profile.
func newAutoFederatedNamespace(e *framework.Env, profile string) *corev1.Namespace {
	e.Helper()
	namespace := e.CreateNamespace(host, metav1.ObjectMeta{
		Name: framework.UniqueName("labelled"), Labels: stringMap{"atoll.dev/federate": "true"},
		Annotations: stringMap{"atoll.dev/profiles": profile},
	})
	e.CleanUpHostNamespace(namespace.Name)
	return namespace
}

func testHostKeepsWhatTheFederationRestsOn(e *framework.Env) {
	data := secretData{"key": []byte("value")}
	credentials := framework.UniqueName("credentials")
	m := e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget, "--credential-namespaces", credentials)
	e.Join(eu, host)

	e.Run("a labelled Namespace and an origin in it are neither written nor deleted", func(e *framework.Env) {
		a := e.StartAudit()
		namespace := newAutoFederatedNamespace(e, "with-copy")
		name := namespace.Name
		withCopy := profileSpec{
			SelfService: true,
			Manifests:   e.Manifests(framework.SettingsConfigMap, framework.DenyAllPolicy),
			Copies:      []v1alpha1.Copy{e.SetSecretOrigin(name, "regcred", data)},
		}
		origin := e.Object(host, name, "Secret/regcred")
		replica := e.Object(eu, name, "Secret/regcred")
		e.SetProfile("with-copy", withCopy)
		replica.AwaitField("type", "Opaque")
		e.AwaitSource(name, "Synced", 2, 2)
		onHost, copied := e.AddTeamObject(host, name), replica.Get()

		origin.Patch(`{"metadata":{"labels":{"atoll.dev/copy":null}}}`)
		e.AwaitSource(name, "MissingReference", 2, 2, "regcred")
		replica.WantUnchanged(copied)
		origin.Patch(`{"metadata":{"labels":{"atoll.dev/copy":"true"}}}`)
		e.AwaitSource(name, "Synced", 2, 2)
		original := origin.Get()

		e.SetProfile("with-copy", profileSpec{SelfService: true, Manifests: withCopy.Manifests})
		replica.AwaitGone()

		e.PatchSource(name, `{"spec":{"deselectPolicy":"Delete"}}`)
		e.AwaitSource(name, "Synced", 2, 2)
		e.PlaceOnlyIn(name, "eu")
		e.AwaitSource(name, "Synced", 1, 1)
		e.WantState(framework.Emptied, onHost)
		e.WantNamespaceUnchanged(host, namespace)
		origin.WantUnchanged(original)
		e.WantEqual("writes of Namespaces and Secrets on the host", 0, len(a.Requests(host, func(r localfleet.Request) bool {
			return r.IsWrite() && (r.Resource == "namespaces" || r.Resource == "secrets") &&
				!strings.HasPrefix(r.Namespace, v1alpha1.MemberNamespacePrefix)
		})))
	})

	created := func(name string) (onHost, inEU framework.TeamNamespace) {
		e.Federate(name, e.SampleSpec("Delete", ""))
		e.CleanUpHostNamespace(name)
		e.AwaitSource(name, "Synced", 2, 2)
		return e.AddTeamObject(host, name), e.AddTeamObject(eu, name)
	}
	ordinary, _ := created(framework.UniqueName("ordinary"))
	withOrigin, withOriginInEU := created(framework.UniqueName("origins"))
	withCredentials, withCredentialsInEU := created(credentials)
	own, _ := created(framework.UniqueName("own"))
	e.SetSecretOrigin(withOrigin.Name, "regcred", data)
	origin := e.Object(host, withOrigin.Name, "Secret/regcred")
	original := origin.Get()

	// The controller-manager moves into a namespace that it has created.
	m.Stop()
	if !e.IsPull() {
		for _, member := range []string{"eu", host.Name} {
			e.PatchMember(member, fmt.Sprintf(`{"spec":{"secretRef":{"namespace":%q}}}`, framework.SystemNamespace))
		}
	}
	e.ApplyChartRBAC(own.Name, credentials, framework.SystemNamespace)
	e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget, e.AsServiceAccount(own.Name,
		framework.ControllerName), "--namespace", own.Name, "--credential-namespaces", credentials+","+framework.SystemNamespace)
	for _, t := range []framework.TeamNamespace{ordinary, withOrigin, withCredentials, own} {
		e.DeleteSource(t.Name)
	}
	e.Run("an ordinary namespace is deleted, as in any member", func(e *framework.Env) {
		e.AwaitState(framework.Deleted, ordinary)
	})
	for what, t := range map[string]framework.TeamNamespace{
		"holds an origin": withOrigin, "is for credentials": withCredentials, "is the controller's own": own,
	} {
		e.Run("one that "+what+" loses only its contents", func(e *framework.Env) {
			e.AwaitState(framework.Emptied, t)
		})
	}
	e.Run("other members are not spared", func(e *framework.Env) {
		e.AwaitState(framework.Deleted, withOriginInEU)
		e.AwaitState(framework.Deleted, withCredentialsInEU)
	})
	origin.WantUnchanged(original)
}
