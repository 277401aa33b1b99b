package wrap

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/text"
)

// checkNamespace refuses one in which no workload can run. It passes the empty name.
func checkNamespace(name string) error {
	switch faults := validation.IsDNS1123Label(name); {
	case name == "":
	case len(faults) > 0:
		return fmt.Errorf("%q can't be the name of a namespace: %s", name, faults[0])
	case render.IsReservedNamespace(name):
		return fmt.Errorf("the namespace %s can't be federated, so no workload can run in it", name)
	}
	return nil
}

// namespaceOf returns the workload's namespace, or nothing. It never takes the context's, so that the output is
// the same on every machine.
func (o *options) namespaceOf(objects []input.Object) (string, error) {
	if o.namespace != "" {
		return o.namespace, nil
	}
	named := sets.New[string]()
	for _, object := range objects {
		if namespace := object.GetNamespace(); namespace != "" && !manifest.IsClusterScoped(object.GroupVersionKind().GroupKind()) {
			named.Insert(namespace)
		}
	}
	if named.Len() > 1 {
		return "", fmt.Errorf("the manifests name the namespaces %s, and a workload has one: choose it with --namespace", text.List(sets.List(named)))
	}
	namespace, _ := named.PopAny()
	if err := checkNamespace(namespace); err != nil {
		return "", fmt.Errorf("%w; render the manifests for another, as with helm template --namespace, or move them there with --namespace and --from-namespace", err)
	}
	return namespace, nil
}
