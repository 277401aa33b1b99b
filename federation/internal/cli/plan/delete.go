package plan

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
)

var errNotDeletable = errors.New("--delete takes only FederatedWorkloads, Secrets and ConfigMaps")

// findToDelete stands in for a dry run of kubectl delete, which a read-only client doesn't send.
func (g *given) findToDelete(ctx context.Context, client dynamic.ResourceInterface) error {
	if !g.namespaced {
		return errNotDeletable
	}
	g.toDelete, g.action = true, actionDelete
	_, err := client.Get(ctx, g.GetName(), metav1.GetOptions{})
	if err != nil {
		g.action = actionNone
	}
	return cli.IgnoreNotFound(err)
}

// deleteFrom does what the host's API server would: a workload with a finalizer stays, and is marked.
func (g *given) deleteFrom(s *inspect.State) {
	switch key := inspect.Key(g); g.typed.(type) {
	case *corev1.Secret:
		delete(s.Secrets, key)
	case *corev1.ConfigMap:
		delete(s.ConfigMaps, key)
	case *v1alpha1.FederatedWorkload:
		switch w := s.Workloads[key].DeepCopy(); {
		case w == nil || len(w.Finalizers) == 0:
			delete(s.Workloads, key)
		case w.DeletionTimestamp == nil:
			w.DeletionTimestamp, w.Generation, s.Workloads[key] = new(metav1.NewTime(s.Now)), w.Generation+1, w
		}
	}
}
