package batch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// fieldManager differs from the one that sets a Cluster's labels. Package report takes any write by that one for a
// change of the labels, and would doubt every status after a pause.
const fieldManager = cli.FieldManager + "-steer"

// Client reads and patches objects on the host by their references. Its errors name the object.
type Client struct {
	Env  *cli.Env
	Host *cli.Host
}

// Connect returns a client for the host.
func Connect(ctx context.Context, env *cli.Env) (Client, error) {
	host, err := env.Host(ctx)
	return Client{Env: env, Host: host}, err
}

// Fields is an object in a merge patch. A nil value removes its field.
type Fields = map[string]any

// Patch applies a merge patch to a member, a profile or a source of any kind.
func (c Client) Patch(ctx context.Context, r ref.Ref, patch Fields) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	api := c.Host.Atoll
	options := metav1.PatchOptions{FieldManager: fieldManager}
	switch r.Kind {
	case ref.Member:
		_, err = api.Clusters().Patch(ctx, r.Name, types.MergePatchType, data, options)
	case ref.Profile:
		_, err = api.NamespaceProfiles().Patch(ctx, r.Name, types.MergePatchType, data, options)
	case ref.Workload:
		_, err = api.FederatedWorkloads(r.Namespace).Patch(ctx, r.Name, types.MergePatchType, data, options)
	case ref.Addon:
		_, err = api.FederatedAddons().Patch(ctx, r.Name, types.MergePatchType, data, options)
	default:
		_, err = api.FederatedNamespaces().Patch(ctx, r.Name, types.MergePatchType, data, options)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r, c.Host.Explain(err))
	}
	return nil
}

// GetCluster reads a member's Cluster.
func (c Client) GetCluster(ctx context.Context, r ref.Ref) (*v1alpha1.Cluster, error) {
	cluster, err := c.Host.Atoll.Clusters().Get(ctx, r.Name, metav1.GetOptions{})
	return cluster, c.ReadError(ctx, r, err)
}

// GetWorkload reads a FederatedWorkload.
func (c Client) GetWorkload(ctx context.Context, r ref.Ref) (*v1alpha1.FederatedWorkload, error) {
	workload, err := c.Host.Atoll.FederatedWorkloads(r.Namespace).Get(ctx, r.Name, metav1.GetOptions{})
	return workload, c.ReadError(ctx, r, err)
}

// GetSource reads a source of any kind. Unlike the other methods, it returns the API server's own error, so that the
// caller can tell NotFound from the rest.
func (c Client) GetSource(ctx context.Context, r ref.Ref) (plan.Source, error) {
	api := c.Host.Atoll
	switch r.Kind {
	case ref.Workload:
		return getSource(ctx, api.FederatedWorkloads(r.Namespace).Get, r.Name, plan.WorkloadSource)
	case ref.Addon:
		return getSource(ctx, api.FederatedAddons().Get, r.Name, plan.AddonSource)
	default:
		return getSource(ctx, api.FederatedNamespaces().Get, r.Name, plan.NamespaceSource)
	}
}

func getSource[T any](
	ctx context.Context, get func(context.Context, string, metav1.GetOptions) (T, error), name string, convert func(T) plan.Source,
) (plan.Source, error) {
	object, err := get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return plan.Source{}, err
	}
	return convert(object), nil
}

// ReadError words the error from reading an object, and returns nil for nil. For NotFound it suggests similar names.
func (c Client) ReadError(ctx context.Context, r ref.Ref, err error) error {
	if err == nil {
		return nil
	}
	if !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s: %w", r, c.Host.Explain(err))
	}
	if r.Kind == ref.Source && slices.Contains(c.Env.Names(ctx, cli.FederatedAddons), r.Name) {
		return r.NotFoundButAddon()
	}
	names := c.Env.NamesIn(ctx, r.Kind.Resource(), r.Namespace)
	if len(names) == 0 && r.Kind == ref.Workload {
		return fmt.Errorf("the host has no %s", r)
	}
	return r.NotFound(names)
}
