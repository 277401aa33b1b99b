package e2e

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

	base := e.NewProfile(profileSpec{Manifests: e.Manifests(framework.Quota, framework.DenyAllPolicy)})
	tier := e.NewProfile(profileSpec{Manifests: e.Manifests(framework.QuotaYAML(50))})
	e.Succeeds(e.Kubectl(host, "", "annotate", "namespace", labelled, "atoll.dev/profiles="+base+","+tier, "owner=a@example.com"))
	e.Object(ap, labelled, "ResourceQuota/default").AwaitField("spec.hard", "map[pods:50]")
	e.Object(ap, labelled, "NetworkPolicy/deny").AwaitField("spec.policyTypes", "[Ingress]")
	e.WantEqual("annotation", "a@example.com", e.GetNamespace(ap, labelled).Annotations["owner"])
	e.AwaitSource(labelled, "Synced", 1, 1)
	wantNoSource(plain)

	// Without the label, the source is deleted and the member keeps everything.
	wantUnchanged := e.SnapshotObjects(ap, labelled, "ResourceQuota/default", "NetworkPolicy/deny")
	e.Succeeds(e.Kubectl(host, "", "label", "namespace", labelled, "atoll.dev/federate=false", "--overwrite"))
	e.Eventually("the source to go", func() error {
		_, err := e.Sources.Get(e.Ctx, labelled, metav1.GetOptions{})
		return framework.ErrorUnless(apierrors.IsNotFound(err), "reading it gave %v", err)
	})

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
