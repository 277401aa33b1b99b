package manifest

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A controller in the member fills in some fields. A manifest often has a placeholder for such a field. If Atoll applied that,
// the two would overwrite each other without end.

// caBundleParents has, by kind, the path to the objects that have a caBundle.
var caBundleParents = map[schema.GroupKind][]string{
	{Group: admissionregistrationv1.GroupName, Kind: "MutatingWebhookConfiguration"}:   {"webhooks", "*", "clientConfig"},
	{Group: admissionregistrationv1.GroupName, Kind: "ValidatingWebhookConfiguration"}: {"webhooks", "*", "clientConfig"},
	CRD:        {"spec", "conversion", "webhook", "clientConfig"},
	APIService: {"spec"},
}

// injectionAnnotations ask cert-manager or OpenShift to set the CA bundles of an object.
var injectionAnnotations = []string{
	"cert-manager.io/inject-ca-from",
	"cert-manager.io/inject-ca-from-secret",
	"cert-manager.io/inject-apiserver-ca",
	"service.beta.openshift.io/inject-cabundle",
}

// WithoutInjectedFields returns the object without the rules of an aggregated ClusterRole, and without a CA bundle that is
// injected or has no certificate.
func (o Object) WithoutInjectedFields() Object {
	if o.GroupKind == ClusterRole && o.Content["aggregationRule"] != nil {
		o.Content = maps.Clone(o.Content)
		delete(o.Content, "rules")
	}
	path, hasCABundles := caBundleParents[o.GroupKind]
	if !hasCABundles {
		return o
	}
	isInjected := slices.ContainsFunc(injectionAnnotations, func(key string) bool {
		return o.Annotations[key] != "" && o.Annotations[key] != "false"
	})
	isLeftToMember := func(parent map[string]any) bool {
		value, found := parent["caBundle"]
		encoded, _ := value.(string)
		bundle, _ := base64.StdEncoding.DecodeString(encoded) // what isn't base64 has no certificate
		return found && (isInjected || !bytes.Contains(bundle, []byte("-----BEGIN")))
	}

	// A CustomResourceDefinition is large, so the members share it unless it has to change.
	var changes bool
	walk(o.Content, path, func(parent map[string]any) { changes = changes || isLeftToMember(parent) })
	if !changes {
		return o
	}
	o.Content = runtime.DeepCopyJSON(o.Content)
	walk(o.Content, path, func(parent map[string]any) {
		if isLeftToMember(parent) {
			delete(parent, "caBundle")
		}
	})
	return o
}
