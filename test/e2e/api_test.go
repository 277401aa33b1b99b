package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func TestSchemaRefuses(t *testing.T) {
	e := newEnv(t)
	const secretRef = "secretRef: {name: eu}"
	for _, c := range []struct{ kind, name, spec, cause string }{
		{"Cluster", strings.Repeat("a", 51), secretRef, "at most 50"},
		{"Cluster", "eu.west", secretRef, "DNS label"},
		{"Cluster", "no-secret", "", "needs secretRef"},
		{"Cluster", "http", secretRef + ", apiEndpoint: 'http://example.com'", "https://host"},
		{"Cluster", "password", secretRef + ", apiEndpoint: 'https://me:secret@example.com'", "no user"},
		{"Cluster", "mode", secretRef + ", mode: Sideways", "Unsupported value"},
		{"FederatedNamespace", "default", "", "can't be federated"},
		{"FederatedNamespace", "kube-public", "", "can't be federated"},
		{"FederatedNamespace", "atoll-member-eu", "", "can't be federated"},
		{"FederatedNamespace", "team.a", "", "DNS label"},
		{"FederatedNamespace", strings.Repeat("a", 64), "", "at most 63"},
		{"FederatedNamespace", "no-names", "placement: {clusterNames: []}", "at least 1"},
		{"FederatedNamespace", "no-regions", "placement: {regions: []}", "at least 1"},
		{"FederatedNamespace", "policy", "conflictPolicy: Overwrite", "Unsupported value"},
	} {
		manifest := fmt.Sprintf("{apiVersion: federation.atoll.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}", c.kind, c.name, c.spec)
		if _, err := e.kubectl(host, "---\n"+manifest, "create", "-f", "-"); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s %s: got %v, want a refusal that mentions %q", c.kind, c.name, err, c.cause)
		}
	}
}

func TestGoClientKeepsFalseAndEmpty(t *testing.T) {
	e := newEnv(t)
	suspended, err := clusters.Create(e.ctx, &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: "eu"},
		Spec:       v1alpha1.ClusterSpec{SecretRef: &v1alpha1.SecretReference{Name: "eu"}, Accepted: new(false)},
	}, metav1.CreateOptions{})
	e.check(err)
	e.wantEqual("spec", v1alpha1.ClusterSpec{Mode: "Push", SecretRef: &v1alpha1.SecretReference{Name: "eu"}, Accepted: new(false)}, suspended.Spec)

	source := &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}, Spec: spec{Placement: &v1alpha1.Placement{ClusterNames: []string{}}}}
	if _, err := sources.Create(e.ctx, source, metav1.CreateOptions{}); err == nil {
		t.Error("an empty clusterNames was taken for every member")
	}
}

// TestExamples follows the README, with no more rights on either side than the examples give.
func TestExamples(t *testing.T) {
	e := newEnv(t)
	example := func(name string) string {
		data, err := os.ReadFile(filepath.Join(repoRoot, "deploy", "examples", name))
		e.check(err)
		return string(data)
	}
	e.apply(host, example("host-access.yaml"))
	hostToken, err := e.kubectl(host, "", "-n", systemNamespace, "create", "token", "atoll-controller-manager")
	e.check(err)
	kubeconfig := e.kubeconfig(host, func(_ *server, u *user) { u.Token = strings.TrimSpace(hostToken) })
	m := e.start("--kubeconfig", e.writeFile("kubeconfig", kubeconfig, 0o600))

	e.apply(eu, example("member-access.yaml"))
	e.succeeds(e.kubectl(eu, "", "-n", "kube-system", "wait", "secret/atoll-token", "--for=jsonpath={.data.token}"))
	secret, err := eu.Client.CoreV1().Secrets("kube-system").Get(e.ctx, "atoll-token", metav1.GetOptions{})
	e.check(err)
	e.register("eu", eu.Endpoint, secret.Data)
	e.awaitTopology("eu", `0 nodes in "" []`)
	e.awaitEvent(e.awaitMember("eu", "Healthy"), "Normal", "Healthy")
	e.apply(host, example("namespace.yaml"))
	e.awaitSource("team-a", "Synced", 1, 1)
	e.awaitLabels(eu, "team-a", stringMap{"team": "a", "pod-security.kubernetes.io/enforce": "restricted"})

	for name, want := range map[string]string{
		"members": `^NAME +READY +REASON +MODE +VERSION +REGION +NODES +AGE\neu +True +Healthy +Push +v1\.\S+ +0 `,
		"fedns":   `^NAME +SYNCED +REASON +PLACED +IN-SYNC +AGE\nteam-a +True +Synced +1 +1 `,
		"atoll":   `(?s)cluster.federation.atoll.dev/eu .*federatednamespace.federation.atoll.dev/team-a `,
	} {
		table, err := e.kubectl(host, "", "get", name)
		if err != nil || !regexp.MustCompile(want).MatchString(table) {
			t.Errorf("kubectl get %s: %v\n%s", name, err, table)
		}
	}
	m.stop()
	if strings.Contains(m.Log(), "forbidden") {
		t.Error("the controller-manager lacked a right")
	}
}
