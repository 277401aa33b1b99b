package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster/agentaccess"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

// access is how a member can be reached: by credentials, or else not, for the reason in unusable.
type access struct {
	credentials *credentials.Credentials
	unusable    verdict
	// namespace is all that a Pull member has.
	namespace agentaccess.State
}

// secrets watches the namespaces in which credentials may be kept, and no others.
type secrets struct {
	client    corev1client.CoreV1Interface
	own       string
	policy    credentials.Policy
	informers map[string]cache.SharedIndexInformer
}

func newSecrets(client corev1client.CoreV1Interface, own string, options Options, changed func(key string)) (*secrets, error) {
	s := &secrets{client: client, own: own, policy: options.Policy, informers: map[string]cache.SharedIndexInformer{}}
	for _, namespace := range append([]string{own}, options.CredentialNamespaces...) {
		source := cache.NewListWatchFromClient(client.RESTClient(), "secrets", namespace, fields.Everything())
		informer := cache.NewTypedSharedIndexInformer[*corev1.Secret](cache.NewSharedIndexInformer(source, &corev1.Secret{}, 0, nil))
		if err := informer.SetTransform(keepCredentials); err != nil {
			return nil, err
		}
		if _, err := informer.AddTypedEventHandler(controller.OnChange[*corev1.Secret](changed)); err != nil {
			return nil, err
		}
		s.informers[namespace] = informer
	}
	return s, nil
}

// keepCredentials keeps whatever else the namespace's Secrets hold, such as Helm releases, out of memory.
func keepCredentials(obj any) (any, error) {
	if secret, ok := obj.(*corev1.Secret); ok {
		secret.ManagedFields, secret.Annotations = nil, nil
		maps.DeleteFunc(secret.Data, func(key string, _ []byte) bool { return !slices.Contains(credentials.Keys, key) })
	}
	return obj, nil
}

// start runs the informers until ctx ends, and returns the sign that the controller's own namespace is
// listed. Nobody waits for them to end: a reflector can sleep through a minute of backoff.
func (s *secrets) start(ctx context.Context) cache.DoneChecker {
	for _, informer := range s.informers {
		go informer.RunWithContext(ctx)
	}
	return s.informers[s.own].HasSyncedChecker()
}

func (s *secrets) nameFor(cluster *v1alpha1.Cluster) cache.ObjectName {
	ref := cmp.Or(cluster.Spec.SecretRef, &v1alpha1.SecretReference{})
	return cache.NewObjectName(cmp.Or(ref.Namespace, s.own), ref.Name)
}

// watches reports whether a change to the cluster's Secret would be seen. If not, access must be polled.
func (s *secrets) watches(cluster *v1alpha1.Cluster) bool {
	informer, allowed := s.informers[s.nameFor(cluster).Namespace]
	return !allowed || informer.HasSynced()
}

// access returns an error only if the host failed to say what the Secret holds.
func (s *secrets) access(ctx context.Context, cluster *v1alpha1.Cluster) (access, error) {
	name := s.nameFor(cluster)
	unusable := func(cause any) (access, error) {
		return access{unusable: notReady(v1alpha1.ReasonInvalidCredentials, "Secret %s: %v", name, cause)}, nil
	}
	informer, allowed := s.informers[name.Namespace]
	if !allowed {
		return unusable(fmt.Sprintf("its namespace is not in --credential-namespaces; move it to %s, or add the namespace", s.own))
	}

	secret, err := corev1listers.NewSecretLister(informer.GetIndexer()).Secrets(name.Namespace).Get(name.Name)
	if err != nil {
		// A cache that is empty or behind must not pass for a missing Secret.
		secret, err = s.client.Secrets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		return unusable("not found; create it, or correct spec.secretRef")
	case apierrors.IsForbidden(err):
		return unusable(err)
	case err != nil:
		return access{}, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	parsed, err := credentials.Parse(secret.Data, cluster.Spec.APIEndpoint, s.policy)
	if err != nil {
		return unusable(err)
	}
	return access{credentials: parsed}, nil
}
