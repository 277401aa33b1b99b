package e2e

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// deleteFromHostAtTheEnd keeps a namespace and its origins from later tests.
func (e *env) deleteFromHostAtTheEnd(name string) {
	e.Cleanup(func() {
		e.check(host.Client.CoreV1().Secrets(name).DeleteCollection(e.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		if err := host.Client.CoreV1().Namespaces().Delete(e.ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			e.check(err)
		}
	})
}

// labelledOnHost creates a host Namespace that asks to be federated with a profile.
func (e *env) labelledOnHost(profile string) *corev1.Namespace {
	e.Helper()
	namespace := e.createNamespace(host, metav1.ObjectMeta{
		Name: unique("labelled"), Labels: stringMap{"atoll.dev/federate": "true"}, Annotations: stringMap{"atoll.dev/profiles": profile},
	})
	e.deleteFromHostAtTheEnd(namespace.Name)
	return namespace
}

func testHostKeepsWhatTheFederationRestsOn(e *env) {
	data := secretData{"key": []byte("value")}
	credentials := unique("credentials")
	m := e.start(noDelay, noCrowd, "--credential-namespaces", credentials)
	e.join(eu, host)

	e.run("a labelled Namespace and an origin in it are neither written nor deleted", func(e *env) {
		a := e.audit()
		namespace := e.labelledOnHost("with-copy")
		name := namespace.Name
		withCopy := profileSpec{Manifests: e.manifests(settings, denyAll), Copies: []v1alpha1.Copy{e.setOrigin(name, "regcred", data)}}
		origin, replica := e.object(host, name, "Secret/regcred"), e.object(eu, name, "Secret/regcred")
		e.setProfile("with-copy", withCopy)
		e.awaitSource(name, "Synced", 2, 2)
		onHost, copied := e.moveIn(host, name), replica.get()

		origin.patch(`{"metadata":{"labels":{"atoll.dev/copy":null}}}`)
		e.awaitSource(name, "MissingReference", 2, 2, "regcred")
		replica.wantUntouched(copied)
		origin.patch(`{"metadata":{"labels":{"atoll.dev/copy":"true"}}}`)
		e.awaitSource(name, "Synced", 2, 2)
		original := origin.get()

		e.setProfile("with-copy", profileSpec{Manifests: withCopy.Manifests})
		replica.awaitGone()

		e.patchSource(name, `{"spec":{"deselectPolicy":"Delete"}}`)
		e.awaitSource(name, "Synced", 2, 2)
		e.placeOnlyIn(name, "eu")
		e.awaitSource(name, "Synced", 1, 1)
		e.wantFate(emptied, onHost)
		e.wantUntouched(host, namespace)
		origin.wantUntouched(original)
		e.wantEqual("writes of Namespaces and Secrets on the host", 0, len(a.requests(host, func(r localfleet.Request) bool {
			return r.IsWrite() && (r.Resource == "namespaces" || r.Resource == "secrets") && !strings.HasPrefix(r.Namespace, v1alpha1.MemberNamespacePrefix)
		})))
	})

	created := func(name string) (onHost, inEU tenancy) {
		e.federate(name, e.furnished("Delete", ""))
		e.deleteFromHostAtTheEnd(name)
		e.awaitSource(name, "Synced", 2, 2)
		return e.moveIn(host, name), e.moveIn(eu, name)
	}
	ordinary, _ := created(unique("ordinary"))
	withOrigin, withOriginInEU := created(unique("origins"))
	withCredentials, withCredentialsInEU := created(credentials)
	own, _ := created(unique("own"))
	e.setOrigin(withOrigin.name, "regcred", data)
	origin := e.object(host, withOrigin.name, "Secret/regcred")
	original := origin.get()

	// The controller-manager moves into a namespace that it has created.
	m.stop()
	if e.pull == nil {
		for _, member := range []string{"eu", host.Name} {
			e.patchMember(member, fmt.Sprintf(`{"spec":{"secretRef":{"namespace":%q}}}`, systemNamespace))
		}
	}
	e.grantAsChart(own.name, credentials, systemNamespace)
	e.start(noDelay, noCrowd, e.asAccount(own.name, controllerName), "--namespace", own.name, "--credential-namespaces", credentials+","+systemNamespace)
	for _, t := range []tenancy{ordinary, withOrigin, withCredentials, own} {
		e.requestDeletion(t.name)
	}
	e.run("an ordinary namespace is deleted, as in any member", func(e *env) {
		e.awaitFate(razed, ordinary)
	})
	for what, t := range map[string]tenancy{"holds an origin": withOrigin, "is for credentials": withCredentials, "is the controller's own": own} {
		e.run("one that "+what+" loses only its contents", func(e *env) {
			e.awaitFate(emptied, t)
		})
	}
	e.run("other members are not spared", func(e *env) {
		e.awaitFate(razed, withOriginInEU)
		e.awaitFate(razed, withCredentialsInEU)
	})
	origin.wantUntouched(original)
}
