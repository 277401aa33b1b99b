package e2e

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestTheChartInstallsTheAgentAsJoinDoes(t *testing.T) {
	e := newEnv(t)
	e.start()
	name := unique("edge")
	release := []string{"--kube-context", us.Name, "--namespace", systemNamespace, "--set", "agent.enabled=true,agent.clusterName=" + name}

	e.run("the objects agree", func(e *env) {
		printed := e.atollctl("join", name, "--mode", "pull", "--member-context", us.Name, "--image", placeholderImage, "-o", "yaml").want(0).stdout
		joined := slices.DeleteFunc(e.decodeObjects(printed), func(o *unstructured.Unstructured) bool {
			return o.GetKind() == "Namespace" || o.GetKind() == "Secret"
		})
		rendered := e.helm("template", append(release, "--set", "podDisruptionBudget.enabled=false")...)
		e.wantEqual("the chart's objects", withoutMetadata(joined), withoutMetadata(e.decodeObjects(rendered)))
	})

	e.run("a release's account does the work", func(e *env) {
		kubeconfig := e.TempDir() + "/kubeconfig"
		e.atollctl("join", name, "--mode", "pull", "--member-context", us.Name, "--write-host-kubeconfig", kubeconfig).want(0)
		// A local process stands in for the pods.
		e.helm("install", append(release, "--create-namespace", "--set", "replicas=0")...)
		e.Cleanup(func() {
			e.helmOn(us, "uninstall", "atoll", "--namespace", systemNamespace)
			e.kubectlIn(us.Name, "-n", "kube-system", "delete", "lease", agentName(name), "--ignore-not-found")
		})
		e.launchAgent(us, name, []string{kubeconfig})
		e.awaitMember(name, "Healthy")
		e.object(us, e.federated(e.furnished("Retain", "Retain"), 1), "NetworkPolicy/deny").get()
	})
}

// withoutMetadata returns the rest of some objects by their kinds and names.
func withoutMetadata(objects []*unstructured.Unstructured) map[string]any {
	byName := map[string]any{}
	for _, o := range objects {
		byName[strings.Join([]string{o.GetKind(), o.GetNamespace(), o.GetName()}, "/")] = o.Object
		delete(o.Object, "metadata")
		delete(o.Object, "status")
	}
	return byName
}
