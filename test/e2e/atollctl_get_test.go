package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// memberKubeconfig merges kubeconfigs that have one context each, under new names. It returns the flag for the result.
func memberKubeconfig(e *framework.Env, contexts map[string][]byte) string {
	e.Helper()
	merged := clientcmdapi.NewConfig()
	for name, data := range contexts {
		one, err := clientcmd.Load(data)
		e.NoError(err)
		merged.Clusters[name] = one.Clusters[one.CurrentContext]
		merged.AuthInfos[name] = one.AuthInfos[one.CurrentContext]
		merged.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	data, err := clientcmd.Write(*merged)
	e.NoError(err)
	return "--member-kubeconfig=" + e.WriteFile("kubeconfig", data, 0o600)
}

// withPlugin is a KubeconfigEdit that makes a shell command the exec plugin.
func withPlugin(command string) framework.KubeconfigEdit {
	return func(_ *server, u *user) {
		*u = user{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "sh", Args: []string{"-c", command},
		}}
	}
}

// firstColumns returns the first fields of each line of standard output.
func firstColumns(r framework.Result, count int) (rows []string) {
	for line := range strings.Lines(r.Stdout) {
		fields := strings.Fields(line)
		rows = append(rows, strings.Join(fields[:min(count, len(fields))], " "))
	}
	return rows
}

func gadgetCRD(column string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: gadgets.get.example.com},
  spec: {group: get.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets, shortNames: [gad]}, versions: [{
    name: v1, served: true, storage: true, additionalPrinterColumns: [{name: %s, type: string, jsonPath: .value}],
    schema: {openAPIV3Schema: {type: object, properties: {value: {type: string}}}}}]}}`, column)
}

func TestGet(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager()
	e.Join(eu, us, ap)
	e.SetMemberLabel("env", "prod", "eu", "us")
	namespace := framework.UniqueName("get")
	for _, c := range []*testbed.Cluster{eu, us, ap} {
		e.CreateNamespace(c, metav1.ObjectMeta{Name: namespace})
		e.Succeeds(e.Kubectl(c, fmt.Sprintf(`{apiVersion: v1, kind: List, items: [
  {apiVersion: v1, kind: ConfigMap, metadata: {name: common, labels: {test: %s}}, data: {value: %s}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: only-%[2]s, labels: {test: %[1]s}}}]}`, namespace, c.Name),
			"create", "-n", namespace, "-f", "-"))
	}
	get := func(e *framework.Env, args ...string) framework.Result {
		return e.Atollctl(append([]string{"get", "-n", namespace}, args...)...)
	}

	e.Run("tables", func(e *framework.Env) {
		e.WantEqual("rows", []string{"MEMBER NAME", "ap common", "ap only-ap", "eu common", "eu only-eu", "us common", "us only-us"},
			firstColumns(get(e, "cm", "-l", "test").Want(0), 2))
		e.WantEqual("rows", []string{"eu " + namespace + " common", "us " + namespace + " common"},
			firstColumns(get(e, "ConfigMap", "-A", "-l", "test="+namespace, "--field-selector", "metadata.name=common",
				"--member-selector", "env=prod", "--no-headers").Want(0), 3))
		e.WantEqual("rows", []string{"MEMBER NAME", "eu configmap/common", "", "MEMBER NAME", "eu namespace/default"},
			firstColumns(get(e, "configmaps.v1./common", "ns/default", "--member", "eu").Want(0), 2))
		e.Atollctl("get", "svc").Want(0, "kubernetes").WantNot("SELECTOR")
		e.Atollctl("get", "all", "-o", "wide").Want(0, "service/kubernetes", "SELECTOR")
		get(e, "deployments.apps").Want(0, "No objects found in the namespace "+namespace)
	})

	e.Run("JSON names the member", func(e *framework.Env) {
		var list struct {
			Items []struct {
				Kind     string
				Metadata metav1.ObjectMeta
				Data     stringMap
			}
		}
		get(e, "cm", "common", "-o", "json").Want(0).Decode(&list)
		var got []string
		for _, item := range list.Items {
			got = append(got, item.Kind+" "+item.Metadata.Annotations["atoll.dev/member"]+" "+item.Data["value"])
		}
		e.WantEqual("items", []string{"ConfigMap ap ap", "ConfigMap eu eu", "ConfigMap us us"}, got)
	})

	e.Run("what some or all members lack", func(e *framework.Env) {
		get(e, "cm", "only-eu", "only-us", "-o", "name").
			Want(0, "eu configmap/only-eu\nus configmap/only-us\n", "no cm/only-eu in ap, us")
		get(e, "cm", "common", "none").Want(1, "common", "no member has cm/none in the namespace "+namespace)
		get(e, "cm", "none", "--ignore-not-found").Want(0).WantNot("none")
		get(e, "nonsense").Want(1, `no member serves the kind "nonsense"`)
		get(e, "cm", "--member", "eu,uss").Want(1, "the host has no member/uss")
		get(e, "cm", "--member-selector", "env=none").Want(1, "no member matches")
		get(e, "cm", "-o", "jsonpath={").Want(2, "-o jsonpath")
	})

	e.Run("a custom kind that differs between members", func(e *framework.Env) {
		for c, column := range map[*testbed.Cluster]string{eu: "Size", us: "Color"} {
			e.Apply(c, gadgetCRD(column))
			e.AwaitServed(c, "get.example.com/v1", "gadgets")
			e.Succeeds(e.Kubectl(c, `{apiVersion: get.example.com/v1, kind: Gadget, metadata: {name: g}, value: "x\e[2J"}`,
				"create", "-n", namespace, "-f", "-"))
		}
		result := get(e, "gad").Want(0, "not served in ap").WantNot("\x1b")
		e.WantEqual("rows", []string{"MEMBER NAME SIZE COLOR", "eu g x [2J <none>", "us g <none> x [2J"}, firstColumns(result, 5))
		get(e, "Gadget.get.example.com", "g", "-o", "name").Want(0, "us gadget.get.example.com/g")
	})

	e.Run("completion", func(e *framework.Env) {
		e.Atollctl("__complete", "get", "deploy").Want(0, "deployments.apps\n").WantNot("pods")
		e.Atollctl("__complete", "get", "-n", namespace, "cm", "only").Want(0, "only-ap\nonly-eu\nonly-us\n")
		e.Atollctl("__complete", "get", "--member-context", "eu=").Want(0, "eu=host\n")
	})

	e.Run("which contexts are used", func(e *framework.Env) {
		var requests atomic.Int32
		unrelated := e.NewGateway(ap)
		unrelated.Intercept(func(http.ResponseWriter, *http.Request) bool {
			requests.Add(1)
			return false
		})
		ran := filepath.Join(e.TempDir(), "ran")
		elsewhere := e.NewGateway(eu).Route
		contexts := memberKubeconfig(e, map[string][]byte{
			"eu":         e.Kubeconfig(us),
			"kind-eu":    e.Kubeconfig(eu, elsewhere),
			"by-address": e.Kubeconfig(us),
			"prod-ap":    e.Kubeconfig(ap, unrelated.Route),
			"plugin":     e.Kubeconfig(ap, unrelated.Route, withPlugin("touch "+ran)),
		})
		values := []string{"cm", "common", "-o", "custom-columns=V:.data.value", "--no-headers", contexts}
		result := get(e, values...).Want(3, "member ap: no context matches it", "1 of 3 members")
		e.WantEqual("rows", []string{"eu eu", "us us"}, firstColumns(result, 2))
		e.WantEqual("requests through other contexts", int32(0), requests.Load())
		_, err := os.Stat(ran)
		e.WantEqual("the plugin has not run", true, os.IsNotExist(err))

		get(e, append(values, "--member-context", "ap=prod-ap")...).Want(0, "ap   ap")
		get(e, append(values, "--member", "ap", "--member-context", "ap=kind-eu")...).Want(1, "it is the cluster "+e.ClusterID(eu))
		get(e, append(values, "--member-context", "ap=none")...).Want(2, `no context "none"`)
	})

	e.Run("pages", func(e *framework.Env) {
		g := e.NewGateway(eu)
		g.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=500", "limit=1", 1)
			return false
		})
		contexts := memberKubeconfig(e, map[string][]byte{"eu": e.KubeconfigThrough(g)})
		for _, format := range []string{"name", "wide"} {
			get(e, "cm", "--member", "eu", "-o", format, contexts).Want(0, "common", "only-eu")
		}

		g.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			isList := strings.HasSuffix(r.URL.Path, "/configmaps")
			if isList {
				fmt.Fprint(w, `{"metadata":{"continue":"more"},"items":[{"metadata":{"name":"endless"}}]}`)
			}
			return isList
		})
		get(e, "cm", "--member", "eu", "--request-timeout=3s", contexts).
			Want(1, "within 3s (--request-timeout)").WantNot("endless")
	})

	e.Run("members that hang", func(e *framework.Env) {
		hangsAfterID := e.NewGateway(us)
		hangsAfterID.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/configmaps") {
				<-r.Context().Done()
			}
			return false
		})
		// The plugin ends when its parent does.
		hangs := withPlugin("while kill -0 $PPID 2>/dev/null; do sleep 0.2; done")
		contexts := memberKubeconfig(e, map[string][]byte{
			"eu": e.Kubeconfig(eu), "us": e.KubeconfigThrough(hangsAfterID), "ap": e.Kubeconfig(ap, hangs),
		})
		patient := e.StartAtollctl("get", "cm", "-n", namespace, contexts, "--member-timeout=1h", "--request-timeout=1h")
		get(e, "cm", contexts, "-o", "name", "--member-timeout=3s").
			Want(3, "eu configmap/only-eu", "member us: no response within 3s", "member ap: context ap: no response within 3s")
		patient.Await("only-eu")
		patient.Interrupt().Want(130)

		contexts = memberKubeconfig(e, map[string][]byte{"ap": e.Kubeconfig(ap, hangs), "kind-ap": e.Kubeconfig(ap)})
		get(e, "cm", "--member", "ap", contexts, "--member-timeout=3s").Want(0, "only-ap")
	})
}
