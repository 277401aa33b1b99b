package delivery

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

func TestChangedRoleRefIsRecreatedAfterADryRun(t *testing.T) {
	r := newRig(t)
	r.sync(binding("view"))
	r.deliver(r.bundle(binding("edit")))
	r.wantWrites("apply rolebindings/it", "dry-run rolebindings", "delete rolebindings/it", "apply rolebindings/it")
	r.awaitField(binding(""), "edit", "roleRef", "name")
}

func TestRecreatedSourceChangesTheRoleRef(t *testing.T) {
	r := newRig(t)
	r.sync(binding("edit"))
	r.SourceUID = "source-2"
	r.deliver(r.bundle(binding("view")))
	r.awaitField(binding(""), "view", "roleRef", "name")
}

func TestAdoptingDeletesNoRoleBinding(t *testing.T) {
	r := newRig(t)
	r.sync()
	_, err := server.Client.RbacV1().RoleBindings(r.Namespace).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "it"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
	}, metav1.CreateOptions{})
	check(t, err)
	r.Adopt = true
	r.deliver(r.bundle(binding("view")), "RoleBinding/it ApplyFailed")
	r.wantDeletes()
}

func TestRoleBindingsThatAreNotRecreated(t *testing.T) {
	for _, c := range []struct {
		name, role, reason string
		arrange            func(*rig)
	}{
		{"the new one is invalid", "not/a/name", "ApplyFailed", func(*rig) {}},
		{"the new one is forbidden", "edit", "ApplyFailed", func(r *rig) { r.wire.fail(http.StatusForbidden, "dry-run rolebindings") }},
		{"the host doesn't confirm", "edit", "Progressing", func(r *rig) { r.host.onConfirm(func() error { return errors.New("outdated") }) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.sync(binding("view"))
			c.arrange(r)
			r.deliver(r.bundle(binding(c.role)), "RoleBinding/it "+c.reason)
			r.wantDeletes()
		})
	}
}

func TestOtherRefusedChangesDeleteNothing(t *testing.T) {
	r := newRig(t)
	r.sync(object("Secret/it", "type: Opaque"), object("ConfigMap/it", "{immutable: true, data: {a: b}}"), binding("view"))
	r.deliver(r.bundle(
		object("Secret/it", "type: example.com/other"),
		object("ConfigMap/it", "{immutable: true, data: {a: c}}"),
		object("RoleBinding/it", "{roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: Robot, name: a}]}"),
	), "Secret/it ApplyFailed", "ConfigMap/it ApplyFailed", "RoleBinding/it ApplyFailed")
	wantStrings(t, "requests", r.wire.take("dry-run", "delete"))
}

// quoteData has the member refuse, in the rig's namespace, whatever is done to Secrets and ConfigMaps, with
// their data as the message.
func (r *rig) quoteData() {
	r.t.Helper()
	install(r.t, "validatingadmissionpolicies.v1.admissionregistration.k8s.io", `
kind: ValidatingAdmissionPolicy
metadata: {name: `+r.Namespace+`}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+r.Namespace+`}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE, UPDATE, DELETE]}]
  validations:
  - expression: "false"
    messageExpression: "'it holds ' + string((object == null ? oldObject : object).data.key)"`)
	install(r.t, "validatingadmissionpolicybindings.v1.admissionregistration.k8s.io", `
kind: ValidatingAdmissionPolicyBinding
metadata: {name: `+r.Namespace+`}
spec: {policyName: `+r.Namespace+`, validationActions: [Deny]}`)
	eventually(r.t, func() error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Data: map[string]string{"key": "probe"}}
		_, err := server.Client.CoreV1().ConfigMaps(r.Namespace).Create(r.t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !strings.Contains(fmt.Sprint(err), "it holds probe") {
			return errors.Join(errors.New("the policy is not in force"), err)
		}
		return nil
	})
}

func TestRefusalOfACopyQuotesNoData(t *testing.T) {
	copyOf := func(ref, value string) manifest.Object {
		if strings.HasPrefix(ref, "Secret/") {
			value = base64.StdEncoding.EncodeToString([]byte(value))
		}
		o := object(ref, "data: {key: "+value+"}")
		o.Origin = "platform/" + o.Name
		return o
	}
	r := newRig(t)
	r.sync(copyOf("Secret/changed", "old"), copyOf("Secret/dropped", "hunter2"), copyOf("ConfigMap/dropped", "hunter2"))
	r.quoteData()

	results := []model.Result{
		r.deliver(r.bundle(copyOf("Secret/changed", "hunter2")), "Secret/changed ApplyFailed", "ConfigMap/dropped ApplyFailed", "Secret/dropped ApplyFailed"),
		r.deliver(r.removal(bundle.ScopeContents), "ConfigMap/dropped ApplyFailed"),
	}
	r.Protected = []manifest.Ref{copyOf("Secret/changed", "").Ref, copyOf("Secret/dropped", "").Ref, copyOf("ConfigMap/dropped", "").Ref}
	results = append(results, r.deliver(r.bundle(copyOf("Secret/new", "hunter2"), copyOf("ConfigMap/new", "hunter2")), "Secret/new ApplyFailed", "ConfigMap/new ApplyFailed"))
	for _, result := range results {
		for _, p := range result.Problems {
			if strings.Contains(p.Message, "it holds") || !strings.Contains(p.Message, "the member answered 422") {
				t.Errorf("%s has the message %q", p.Object, p.Message)
			}
		}
	}

	result := r.deliver(r.bundle(configMap("manifest")), "ConfigMap/manifest ApplyFailed")
	if message := result.Problems[0].Message; !strings.Contains(message, "it holds value") {
		t.Errorf("a manifest's refusal lacks the member's words: %q", message)
	}
}
