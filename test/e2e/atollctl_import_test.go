package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// importedResources are those of the default --namespace-kinds that the tests of import create, and the Namespace.
var importedResources = map[string]schema.GroupVersionResource{
	"Namespace":      {Version: "v1", Resource: "namespaces"},
	"ConfigMap":      {Version: "v1", Resource: "configmaps"},
	"LimitRange":     {Version: "v1", Resource: "limitranges"},
	"ResourceQuota":  {Version: "v1", Resource: "resourcequotas"},
	"Secret":         {Version: "v1", Resource: "secrets"},
	"ServiceAccount": {Version: "v1", Resource: "serviceaccounts"},
	"NetworkPolicy":  {Group: "networking.k8s.io", Version: "v1", Resource: "networkpolicies"},
	"RoleBinding":    {Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"},
}

// teamObjects returns what a team has in a member before Atoll comes. Each team has one of three quotas, which are twice as
// large in us. A few teams have an exception in eu.
func teamObjects(batch string, i int, member *testbed.Cluster) []string {
	pods := 10 << (i % 3)
	if member == us {
		pods *= 2
	} else if i%25 == 4 {
		pods = 99
	}
	fill := strings.NewReplacer("BATCH", batch, "NAME", fmt.Sprint(batch, "-", i), "MEMBER", member.Name,
		"PODS", fmt.Sprint(pods), "OWNER", fmt.Sprint("owner", i))
	return strings.Split(fill.Replace(`{kind: Namespace, metadata: {name: NAME, labels: {batch: BATCH, team: NAME, site: MEMBER}}}
{kind: ResourceQuota, metadata: {name: compute}, spec: {hard: {pods: "PODS"}}}
{kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, policyTypes: [Ingress, Egress]}}
{kind: RoleBinding, metadata: {name: owner}, roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: Group, name: OWNER}]}
{kind: RoleBinding, metadata: {name: ci}, roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: ci, namespace: NAME}]}`), "\n")
}

// createObjects creates objects in a namespace of a member, as a tool other than Atoll would.
func createObjects(e *framework.Env, c *testbed.Cluster, namespace string, manifests ...string) error {
	client := dynamic.NewForConfigOrDie(c.Config)
	for _, manifest := range manifests {
		var u unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(manifest), &u.Object); err != nil {
			return err
		}
		resource := importedResources[u.GetKind()]
		u.SetAPIVersion(resource.GroupVersion().String())
		if u.GetKind() != "Namespace" {
			u.SetNamespace(namespace)
		}
		if _, err := client.Resource(resource).Namespace(u.GetNamespace()).Create(e.Ctx, &u, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// createTeams creates the namespaces BATCH-0, BATCH-1 and so on in eu, and in us except for every tenth.
func createTeams(e *framework.Env, batch string, count int) {
	e.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		for _, c := range []*testbed.Cluster{eu, us} {
			if c == eu || i%10 != 5 {
				group.Go(func() error { return createObjects(e, c, fmt.Sprint(batch, "-", i), teamObjects(batch, i, c)...) })
			}
		}
	}
	e.NoError(group.Wait())
}

// batchObjects returns all that the members have in a batch of namespaces, without Atoll's labels and annotations and
// without what every write changes. It also returns how many of the objects Atoll has adopted.
func batchObjects(e *framework.Env, batch string) (objects stringMap, adopted int) {
	e.Helper()
	objects = stringMap{}
	isAtolls := func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.KeyPrefix) }
	for _, c := range []*testbed.Cluster{eu, us, ap} {
		for kind, resource := range importedResources {
			list, err := dynamic.NewForConfigOrDie(c.Config).Resource(resource).List(e.Ctx, metav1.ListOptions{})
			e.NoError(err)
			for _, u := range list.Items {
				labels, annotations := u.GetLabels(), u.GetAnnotations()
				if !strings.HasPrefix(u.GetNamespace()+u.GetName(), batch) {
					continue
				}
				if annotations[v1alpha1.AnnotationAdopted] == "true" {
					adopted++
				} else if u.GetName() == "default" || u.GetName() == "kube-root-ca.crt" {
					continue // the member may still be creating these
				}
				maps.DeleteFunc(labels, isAtolls)
				maps.DeleteFunc(annotations, isAtolls)
				key := fmt.Sprint(c.Name, " ", kind, " ", u.GetNamespace(), "/", u.GetName())
				u.Object["metadata"] = fmt.Sprint(u.GetUID(), labels, annotations, u.GetOwnerReferences())
				delete(u.Object, "status")
				objects[key] = e.ToJSON(u.Object)
			}
		}
	}
	return objects, adopted
}

// wantOnlyAdoptions checks that the plan of import's output has a number of adoptions and nothing else, and that applying the
// output then changes no object.
func wantOnlyAdoptions(e *framework.Env, batch, output string, adoptions int) {
	e.Helper()
	before, _ := batchObjects(e, batch)
	began := time.Now()
	var p planned
	e.AtollctlWithStdin(output, "plan", "-f", "-", "-o", "json", "--member-timeout=1m").Want(1).Decode(&p)
	e.Logf("plan took %s", time.Since(began))
	actions := map[string]int{}
	for _, c := range p.Changes {
		if c.Member != "" {
			actions[c.Action+c.Diff]++
		}
	}
	e.WantEqual("the planned changes in the members", map[string]int{"adopt": adoptions}, actions)
	e.WantEqual("the planned problems", 0, len(p.Problems))

	began = time.Now()
	e.Succeeds(e.Kubectl(host, output, "apply", "-f", "-"))
	sources, err := e.Sources.List(e.Ctx, metav1.ListOptions{})
	e.NoError(err)
	for _, source := range sources.Items {
		e.AwaitSourceReason(source.Name, "Synced")
	}
	e.Logf("applying and adopting took %s", time.Since(began))
	after, adopted := batchObjects(e, batch)
	e.WantEqual("the objects in the members", before, after)
	e.WantEqual("adopted objects", adoptions, adopted)
}

func TestImport(t *testing.T) {
	e := framework.NewEnv(t)
	batch := framework.UniqueName("import")
	e.StartManager("--federation-name=" + batch)
	g := e.NewGateway(us)
	e.Join(eu, ap)
	e.JoinThrough(g)
	createTeams(e, batch, 6)
	first := batch + "-0"
	owner := e.GetNamespace(eu, first)
	e.NoError(createObjects(e, eu, first,
		`{kind: ConfigMap, metadata: {name: app, labels: {app.kubernetes.io/managed-by: Helm}}, data: {a: "${cluster.name} $${x}", b: "1"}}`,
		`{kind: LimitRange, metadata: {name: limits}, spec: {limits: [{type: Container, max: {cpu: 2000m}}]}}`,
		`{kind: Secret, metadata: {name: password}, stringData: {password: hunter2}}`,
		fmt.Sprintf(`{kind: ConfigMap, metadata: {name: made, ownerReferences: [{apiVersion: v1, kind: Namespace, name: %s, uid: %s}]}}`,
			first, owner.UID)))
	e.NoError(createObjects(e, us, first,
		`{kind: ConfigMap, metadata: {name: app}, data: {a: "${namespace.name}\n"}}`,
		`{kind: LimitRange, metadata: {name: limits}, spec: {limits: [{type: Container, max: {cpu: "4"}}]}}`,
		`{kind: ServiceAccount, metadata: {name: ci}, secrets: [{name: ci-token-x7k2p}, {name: key}],
			imagePullSecrets: [{name: registry}, {name: ci-dockercfg-x7k2p}]}`))
	e.Object(eu, first, "ServiceAccount/default").AwaitField("metadata.name", "default")
	selected := []string{"import", "-l", "batch=" + batch}

	e.Atollctl("import", "--member=").Want(2, "--member has an empty value")
	e.Atollctl("import", "--member=ue").Want(1, "member/ue")
	e.Atollctl("import", first, "no-such-team").Want(1, "none of the chosen members", "no-such-team")
	e.Atollctl("import", first, "--member-context=us=eu").Want(1, "member us: the server is cluster")
	e.Atollctl("import", first, "--member=us").Want(0, "clusterNames: [us]").WantNot("[eu")
	g.Intercept(framework.FailRequests(func(r *http.Request) bool {
		return strings.HasPrefix(r.UserAgent(), "atollctl") && strings.HasSuffix(r.URL.Path, "/rolebindings")
	}))
	failed := e.Atollctl(selected...).Want(1, "member us: its objects of kind RoleBinding")
	e.WantEqual("the output after a failed list", "", failed.Stdout)
	g.Intercept(framework.FailRequests(func(*http.Request) bool { return false }))

	a := e.StartAudit()
	result := e.Atollctl(selected...).
		Want(0, "FederatedNamespaces: 6, NamespaceProfiles: 3", "patch:", "set:", "remove:", "omit:", "ConfigMap/made in "+first,
			"ServiceAccount/default", "app.kubernetes.io/managed-by").
		WantNot("password", "hunter2", "x7k2p")
	a.WantNoWrites(eu, us, ap)
	e.WantEqual("a second output", result.Stdout, e.Atollctl(selected...).Want(0).Stdout)

	wantOnlyAdoptions(e, batch, result.Stdout, 11*5+5)
	e.Atollctl(selected...).Want(1, "have a FederatedNamespace already", "no namespace to import")
}

func TestImportOf600Namespaces(t *testing.T) {
	e := framework.NewEnv(t)
	batch := framework.UniqueName("import")
	e.StartManager("--federation-name="+batch, "--cluster-health-timeout=1m")
	e.Join(eu, us, ap)
	createTeams(e, batch, 600)

	a, began := e.StartAudit(), time.Now()
	result := e.Atollctl("import", "-l", "batch="+batch, "--member-timeout=1m").
		Want(0, "FederatedNamespaces: 600, NamespaceProfiles: 4.")
	e.Logf("import took %s, and printed %d KiB:\n%s", time.Since(began), len(result.Stdout)>>10, result.Stderr)
	lists := a.Requests(eu, func(r localfleet.Request) bool { return r.Resource == "rolebindings" })
	e.NoError(framework.ErrorUnless(len(lists) >= 3 && len(lists) < 10, "1200 RoleBindings took %d requests", len(lists)))

	wantOnlyAdoptions(e, batch, result.Stdout, (600+540)*5)
}
