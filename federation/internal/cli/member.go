package cli

import (
	"cmp"
	"net/http"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

// IDOf returns the ID of the cluster that a Cluster stands for: its pin, else the last one seen, else nothing.
func IDOf(c *v1alpha1.Cluster) string {
	return cmp.Or(c.Spec.ClusterID, c.Status.ClusterID)
}

// SecretOf returns the name of the Secret that holds a member's credentials, given the controller's namespace.
func SecretOf(c *v1alpha1.Cluster, namespace string) cache.ObjectName {
	ref := cmp.Or(c.Spec.SecretRef, &v1alpha1.SecretReference{})
	return cache.NewObjectName(cmp.Or(ref.Namespace, namespace), ref.Name)
}

// MemberClient follows no redirect.
func MemberClient(config *rest.Config) (*http.Client, error) {
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: transport, Timeout: config.Timeout, CheckRedirect: credentials.RefuseRedirect}, nil
}
