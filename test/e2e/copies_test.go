package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func (e *env) originNamespace() string {
	e.Helper()
	return e.hostNamespace("platform")
}

// hostNamespace creates a namespace on the host, whose Secrets and ConfigMaps go when the test ends.
func (e *env) hostNamespace(prefix string) string {
	e.Helper()
	name := e.createNamespace(host, metav1.ObjectMeta{Name: unique(prefix)}).Name
	e.Cleanup(func() {
		e.check(host.Client.CoreV1().Secrets(name).DeleteCollection(e.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		e.check(host.Client.CoreV1().ConfigMaps(name).DeleteCollection(e.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	return name
}

// setConfigMapOrigin is setOrigin for a ConfigMap.
func (e *env) setConfigMapOrigin(namespace, name string, data stringMap) v1alpha1.Copy {
	e.Helper()
	origin := corev1apply.ConfigMap(name, namespace).WithLabels(stringMap{"atoll.dev/copy": "true"}).WithData(data)
	e.succeeds(host.Client.CoreV1().ConfigMaps(namespace).Apply(e.ctx, origin, metav1.ApplyOptions{FieldManager: "e2e", Force: true}))
	return v1alpha1.Copy{Kind: "ConfigMap", Namespace: namespace, Name: name}
}

func inBase64(text string) string {
	return base64.StdEncoding.EncodeToString([]byte(text))
}

func testCopies(e *env) {
	e.start()
	e.join(eu, us)
	platform := e.originNamespace()
	token := func(value string) secretData { return secretData{"token": []byte(value)} }

	e.run("one edit rotates them everywhere", func(e *env) {
		copies := []v1alpha1.Copy{
			e.setOrigin(platform, "regcred", secretData{"token": []byte("one"), "old": {0xff, 0}}),
			e.setConfigMapOrigin(platform, "trust", stringMap{"ca": "one"}),
		}
		names := []string{
			e.federated(spec{Copies: copies, Manifests: e.manifests(quota)}, 2),
			e.federated(spec{Profiles: []string{e.newProfile(profileSpec{Copies: copies})}}, 2),
		}
		everywhere := func(object, data string) {
			e.Helper()
			for _, name := range names {
				e.object(eu, name, object).await("data", data)
				e.object(us, name, object).await("data", data)
			}
		}
		everywhere("Secret/regcred", "map[old:/wA= token:"+inBase64("one")+"]")
		everywhere("ConfigMap/trust", "map[ca:one]")

		a := e.audit()
		e.setOrigin(platform, "regcred", token("two"))
		everywhere("Secret/regcred", "map[token:"+inBase64("two")+"]")
		e.setConfigMapOrigin(platform, "trust", stringMap{"ca": "two"})
		everywhere("ConfigMap/trust", "map[ca:two]")
		for _, name := range names {
			e.wantEqual("writes", []string{"patch secrets regcred", "patch configmaps trust"}, a.writesInside(eu, name))
		}

		// Dropping the entry prunes that namespace's copies, and no others.
		e.patchSource(names[0], `{"spec":{"copies":null}}`)
		e.awaitSource(names[0], "Synced", 2, 2)
		for _, c := range []*testbed.Cluster{eu, us} {
			e.wantEqual("deletes", []string{"configmaps " + names[0] + "/trust", "secrets " + names[0] + "/regcred"}, a.deletes(c))
		}
	})

	for loss, lose := range map[string]func(object){
		"deleted":    func(o object) { o.e.check(o.api.Delete(e.ctx, o.name, metav1.DeleteOptions{})) },
		"unlabelled": func(o object) { o.patch(`{"metadata":{"labels":null},"data":{"token":"bmV3"}}`) },
	} {
		e.run("an origin is "+loss, func(e *env) {
			copies := []v1alpha1.Copy{e.setOrigin(platform, loss, token("one"))}
			name := e.federated(spec{Copies: copies, Manifests: e.manifests(quota, settings)}, 2)
			copied, a := e.object(eu, name, "Secret/"+loss), e.audit()
			before := copied.get()
			lose(e.object(host, platform, "Secret/"+loss))
			e.awaitSource(name, "MissingReference", 2, 2, "spec.copies[0]", platform+"/"+loss, "atoll.dev/copy=true")

			e.setManifests(name, quotaOfPods(20))
			e.awaitSource(name, "MissingReference", 2, 2)
			e.wantEqual("writes", []string{"patch resourcequotas default", "delete configmaps settings"}, a.writes(eu))

			e.setOrigin(platform, loss, token("two"))
			e.wantEqual("UID", before.GetUID(), copied.await("data.token", inBase64("two")).GetUID())
			e.awaitSource(name, "Synced", 2, 2)
		})
	}

	e.run("a mistyped name leaves the copy that it was to replace", func(e *env) {
		name := e.federated(spec{Copies: []v1alpha1.Copy{e.setOrigin(platform, "pull", token("one"))}}, 2)
		a := e.audit()
		e.patchSource(name, `{"spec":{"copies":[{"kind":"Secret","namespace":"`+platform+`","name":"pul"}]}}`)
		e.awaitSource(name, "MissingReference", 0, 2, "Secret/pull", "stays until", platform+"/pul ")
		a.wantNoWrites(eu, us)
	})

	e.run("what may not be copied holds up nothing else", func(e *env) {
		core := host.Client.CoreV1()
		e.succeeds(core.ServiceAccounts(platform).Create(e.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "robot"}}, metav1.CreateOptions{}))
		e.succeeds(core.Secrets(platform).Create(e.ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "private"}, Data: token("one")}, metav1.CreateOptions{}))
		e.succeeds(core.Secrets(platform).Create(e.ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "robot", Labels: stringMap{"atoll.dev/copy": "true"}, Annotations: stringMap{corev1.ServiceAccountNameKey: "robot"}},
			Type:       corev1.SecretTypeServiceAccountToken,
		}, metav1.CreateOptions{}))
		usable := e.setOrigin(platform, "usable", token("one"))

		for _, c := range []struct{ secret, reason, cause string }{
			{"private", "MissingReference", "with the label atoll.dev/copy=true"},
			{"robot", "Invalid", "service-account token"},
		} {
			name, a := unique("team"), e.audit()
			e.federate(name, spec{Manifests: e.manifests(editors), Copies: []v1alpha1.Copy{usable, {Kind: "Secret", Namespace: platform, Name: c.secret}}})
			e.awaitSource(name, c.reason, 2, 2, "spec.copies[1]", platform+"/"+c.secret, c.cause)
			e.wantEqual("writes", []string{"patch namespaces " + name, "patch secrets usable", "patch rolebindings editors"}, a.writesInside(eu, name))
		}
	})
}

// quotingPolicy answers every Secret and ConfigMap in one namespace with its data.
func quotingPolicy(namespace, action string) string {
	return fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets, configmaps]}]
  validations: [{expression: "false", messageExpression: "'too weak: ' + string(object.data.token)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [%[2]s]}`, namespace, action)
}

func testCopiedDataIsShownNowhere(e *env) {
	name, platform := unique("team"), e.originNamespace()
	e.apply(eu, quotingPolicy(name, "Warn"))
	e.apply(us, quotingPolicy(name, "Deny"))
	m := e.start("-v=10")
	e.join(eu, us)
	e.federate(name, spec{})
	e.awaitSource(name, "Synced", 2, 2)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.eventually("the policy to quote data", func() error {
			_, err := e.kubectl(c, "", "create", "-n", name, "secret", "generic", "probe", "--from-literal=token=probe", "--dry-run=server", "--warnings-as-errors")
			return unless(strings.Contains(fmt.Sprint(err), "too weak: "+inBase64("probe")), "the answer is %v", err)
		})
	}

	// kubectl apply repeats the data in an annotation of the origin.
	secret, setting := rand.String(24), rand.String(24)
	e.succeeds(e.kubectl(host, fmt.Sprintf(`---
{apiVersion: v1, kind: Secret, metadata: {name: db, labels: {atoll.dev/copy: "true"}}, stringData: {token: %q}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: db, labels: {atoll.dev/copy: "true"}}, data: {token: %q}}`, secret, setting), "apply", "-n", platform, "-f", "-"))
	copies := spec{Copies: []v1alpha1.Copy{{Kind: "Secret", Namespace: platform, Name: "db"}, {Kind: "ConfigMap", Namespace: platform, Name: "db"}}}
	other := e.federated(copies, 2)
	e.replaceSpec(name, copies)
	source := e.awaitSource(name, "ApplyFailed", 1, 2, "us Secret/db", "withheld")
	e.wantEqual("problems", 2, len(source.Status.Problems))
	e.awaitEvent(source, "Warning", "ApplyFailed")

	onHost, err := e.kubectl(host, "", "get", "atoll,events", "--all-namespaces", "-o", "yaml")
	e.check(err)
	places := stringMap{"a status, a Work or an event": onHost}
	for _, p := range m.programs() {
		places["the metrics of "+p.title], err = p.get("/metrics")
		e.check(err)
	}
	m.stop()
	for _, p := range m.programs() {
		places["the log of "+p.title] = p.Log()
	}
	for object, data := range map[string]string{"Secret/db": inBase64(secret), "ConfigMap/db": setting} {
		here, there := e.object(eu, name, object).await("data.token", data), e.object(eu, other, object).await("data.token", data)
		places["the metadata of "+object] = fmt.Sprint(here.Object["metadata"])
		if digest := here.GetAnnotations()["atoll.dev/digest"]; digest == there.GetAnnotations()["atoll.dev/digest"] {
			e.Errorf("two sources' copies of %s have the digest %q, so it has no salt", object, digest)
		}
	}
	for _, data := range []string{secret, inBase64(secret), setting, inBase64(setting)} {
		hash := sha256.Sum256([]byte(data))
		for place, text := range places {
			// The start of the hash finds a shortened one too.
			if strings.Contains(text, data) || strings.Contains(text, hex.EncodeToString(hash[:8])) {
				e.Errorf("%s or its hash is in %s", data, place)
			}
		}
	}
}
