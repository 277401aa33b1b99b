package join

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// records are what the host holds that bears on one member's name.
type records struct {
	name, namespace, hostID string
	// cluster and secret have that name, whoever made them, or are nil.
	cluster *v1alpha1.Cluster
	secret  *corev1.Secret
	others  []v1alpha1.Cluster
}

// readRecords takes a host without Atoll for one without members. It refuses a namespace that is not the
// controller's, where a token would be misplaced, or missed.
func readRecords(ctx context.Context, env *cli.Env, host *cli.Host, name string) (r records, err error) {
	if r.hostID, err = host.ID(ctx); err != nil {
		return r, fmt.Errorf("reading kube-system, whose UID identifies the host: %w", host.Explain(err))
	}
	host.Locate(ctx)
	if err := host.CheckNamespace(ctx); err != nil {
		return r, err
	}
	r.name, r.namespace = name, env.Namespace
	clusters, err := host.Atoll.Clusters().List(ctx, metav1.ListOptions{})
	if cli.IgnoreNotFound(err) != nil {
		return r, fmt.Errorf("listing the members: %w", host.Explain(err))
	}
	for _, cluster := range clusters.Items {
		if cluster.Name == name {
			r.cluster = &cluster
		} else {
			r.others = append(r.others, cluster)
		}
	}
	if r.secret, err = cli.Find(ctx, host.Kube.CoreV1().Secrets(r.namespace).Get, name); err != nil {
		return r, fmt.Errorf("reading the Secret %s: %w", r.secretName(), host.Explain(err))
	}
	return r, nil
}

func (r records) secretName() cache.ObjectName {
	return cache.NewObjectName(r.namespace, r.name)
}

// madeSecret reports whether the Secret exists and is join's.
func (r records) madeSecret() bool {
	return r.secret != nil && made(r.secret)
}

func made(secret *corev1.Secret) bool {
	return secret.Labels[labelJoinedAs] == secret.Name && secret.Labels[markJoinedTo] != ""
}

// Secrets returns those that join has made in the controller's namespace.
func Secrets(ctx context.Context, host *cli.Host, namespace string) ([]corev1.Secret, error) {
	marked, err := host.Kube.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{LabelSelector: labelJoinedAs})
	if err != nil {
		return nil, fmt.Errorf("listing the members' Secrets: %w", host.Explain(err))
	}
	return slices.DeleteFunc(marked.Items, func(secret corev1.Secret) bool { return !made(&secret) }), nil
}

func (r records) madeCluster() bool {
	return r.cluster != nil && r.cluster.Annotations[markJoinedTo] != ""
}

func (r records) holdsToken() bool {
	return r.madeSecret() && r.secret.Annotations[AnnotationAccount] != ""
}

// account goes by the marks if it can, so that a host that was restored from a backup keeps its accounts.
func (r records) account() account {
	if r.madeSecret() {
		return account{r.name, r.secret.Labels[markJoinedTo]}
	}
	if r.madeCluster() {
		return account{r.name, r.cluster.Annotations[markJoinedTo]}
	}
	return account{r.name, r.hostID}
}

// clusterID is that of the member under this name, or empty if nothing tells.
func (r records) clusterID() string {
	switch {
	case r.cluster != nil && cli.IDOf(r.cluster) != "":
		return cli.IDOf(r.cluster)
	case r.madeSecret():
		return r.secret.Annotations[annotationClusterID]
	}
	return ""
}

// sharer returns the name of another Cluster that uses the Secret, if there is one.
func (r records) sharer() string {
	for _, other := range r.others {
		if cli.SecretOf(&other, r.namespace) == r.secretName() {
			return other.Name
		}
	}
	return ""
}

func (r records) isPull() bool {
	return r.cluster != nil && r.cluster.Spec.Mode == v1alpha1.ClusterModePull
}

// checkMode refuses to change the mode of a Cluster, as its CRD does.
func (r records) checkMode(wanted mode, program string) error {
	if r.cluster == nil || r.isPull() == wanted.isPull() {
		return nil
	}
	return fmt.Errorf("%s is a %s member, and a mode can't be changed: give --mode %s, or run %s unjoin %[1]s, which keeps what the member holds, and join again",
		r.name, r.cluster.Spec.Mode, strings.ToLower(string(r.cluster.Spec.Mode)), program)
}

// checkIdentity refuses a second cluster under one name, and a second name for one cluster.
func (r records) checkIdentity(id, program string) error {
	if r.cluster != nil && cli.IDOf(r.cluster) == id {
		return nil // if it has a duplicate already, the controller says which of them stands
	}
	for _, other := range r.others {
		if cli.IDOf(&other) == id {
			return fmt.Errorf("this cluster (ID %s) is already the member %s: keep that name, or run %s unjoin %[2]s first", id, other.Name, program)
		}
	}
	if r.cluster != nil && cli.IDOf(r.cluster) != "" {
		return fmt.Errorf("the name %s is taken by another cluster (ID %s; this one has %s): choose another, or if the member was rebuilt, run %s unjoin %[1]s and join again",
			r.name, cli.IDOf(r.cluster), id, program)
	}
	return nil
}

func (r records) errGoing() error {
	return fmt.Errorf("the Cluster %s is being deleted: wait until it is gone", r.name)
}

// checkOwnership refuses to write over what is somebody else's.
func (r records) checkOwnership(id, program string) error {
	if c := r.cluster; c != nil {
		switch {
		case c.DeletionTimestamp != nil:
			return r.errGoing()
		case !r.madeCluster():
			return fmt.Errorf("the host has a Cluster %s that join didn't make: to replace it, run %s unjoin %[1]s, which keeps what the member holds, and join again", r.name, program)
		case cli.SecretOf(c, r.namespace) != r.secretName():
			return fmt.Errorf("the Cluster %s uses the Secret %s, and join would make %s: check --atoll-namespace, or run %s unjoin %[1]s and join again",
				r.name, cli.SecretOf(c, r.namespace), r.secretName(), program)
		}
	}
	switch {
	case r.secret == nil:
	case !r.madeSecret():
		return fmt.Errorf("the host has a Secret %s that join didn't make: delete it, or join under another name", r.secretName())
	case r.sharer() != "" && r.secret.Annotations[annotationClusterID] != id:
		return fmt.Errorf("the member %s uses the Secret %s for another cluster: join under another name", r.sharer(), r.secretName())
	}
	return nil
}
