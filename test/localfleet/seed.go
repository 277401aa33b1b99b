package localfleet

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// transactionSize is the most operations that etcd takes at once.
const transactionSize = 128

// SeedConfigMaps puts empty ConfigMaps into the namespace default. They go straight into etcd, at a fraction of the
// cost of requests, and the API server lists and watches them like any others.
func (c *Cluster) SeedConfigMaps(ctx context.Context, names []string) error {
	c.mu.Lock()
	folder := path.Join(c.etcdPrefix, "configmaps", metav1.NamespaceDefault)
	c.mu.Unlock()
	for chunk := range slices.Chunk(names, transactionSize) {
		values := map[string][]byte{}
		for _, name := range chunk {
			value, err := json.Marshal(corev1.ConfigMap{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
				ObjectMeta: metav1.ObjectMeta{
					Name: name, Namespace: metav1.NamespaceDefault, UID: uuid.NewUUID(), CreationTimestamp: metav1.Now(),
				},
			})
			if err != nil {
				return err
			}
			values[path.Join(folder, name)] = value
		}
		if err := c.fleet.put(ctx, values); err != nil {
			return fmt.Errorf("cluster %s: seeding ConfigMaps: %w", c.Name, err)
		}
	}
	return nil
}

// put writes keys in one transaction, by etcd's JSON gateway.
func (f *Fleet) put(ctx context.Context, values map[string][]byte) error {
	var operations []any
	for key, value := range values {
		operations = append(operations, map[string]any{"request_put": map[string][]byte{"key": []byte(key), "value": value}})
	}
	return f.transact(ctx, operations, &struct{}{})
}
