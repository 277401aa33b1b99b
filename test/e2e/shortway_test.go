package e2e

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func testShortWay(e *env) {
	m := e.startAlone()
	e.join(ap)
	onHost := func(prefix string, labels stringMap) string {
		return e.createNamespace(host, metav1.ObjectMeta{Name: unique(prefix), Labels: labels}).Name
	}
	labels := stringMap{"team": "a", "argocd.argoproj.io/instance": "teams", "billing.example.com/code": "7"}
	labelled, plain, optedOut := onHost("team", labels), onHost("plain", labels), onHost("private", stringMap{"atoll.dev/federate": "false"})
	platforms := onHost("openshift", nil)
	wantNoSource := func(name string) {
		e.Helper()
		if _, err := sources.Get(e.ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			e.Errorf("reading source %s: got %v, want it not found", name, err)
		}
	}

	e.succeeds(e.kubectl(host, "", "label", "namespace", labelled, "atoll.dev/federate=true"))
	e.awaitLabels(ap, labelled, stringMap{"team": "a", "billing.example.com/code": "7"})

	base, tier := e.newProfile(profileSpec{Manifests: e.manifests(quota, denyAll)}), e.newProfile(profileSpec{Manifests: e.manifests(quotaOfPods(50))})
	e.succeeds(e.kubectl(host, "", "annotate", "namespace", labelled, "atoll.dev/profiles="+base+","+tier, "owner=a@example.com"))
	e.object(ap, labelled, "ResourceQuota/default").await("spec.hard", "map[pods:50]")
	e.object(ap, labelled, "NetworkPolicy/deny").await("spec.policyTypes", "[Ingress]")
	e.wantEqual("annotation", "a@example.com", e.namespace(ap, labelled).Annotations["owner"])
	e.awaitSource(labelled, "Synced", 1, 1)
	wantNoSource(plain)

	// Without the label the source goes, and the member keeps everything.
	wantUntouched := e.remember(ap, labelled, "ResourceQuota/default", "NetworkPolicy/deny")
	e.succeeds(e.kubectl(host, "", "label", "namespace", labelled, "atoll.dev/federate=false", "--overwrite"))
	e.eventually("the source to go", func() error {
		_, err := sources.Get(e.ctx, labelled, metav1.GetOptions{})
		return unless(apierrors.IsNotFound(err), "reading it gave %v", err)
	})

	m.Kill()
	e.startAlone("--federate-all-namespaces", "--ignored-metadata-prefixes=billing.example.com/")
	e.awaitLabels(ap, plain, stringMap{"team": "a", "argocd.argoproj.io/instance": "teams"})
	e.awaitLabels(ap, onHost("later", nil), nil)
	for _, name := range []string{labelled, optedOut, platforms, systemNamespace, metav1.NamespaceDefault, "atoll-member-ap"} {
		wantNoSource(name)
	}
	wantUntouched(e)
}
