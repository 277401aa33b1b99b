package localfleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// InstallCRDs applies the checkout's deploy/crds/*.yaml to the host. It returns
// once each CRD is established and in discovery.
func (f *Fleet) InstallCRDs(ctx context.Context) error {
	root, err := RepoRoot()
	if err != nil {
		return err
	}
	dir := filepath.Join(root, "deploy", "crds")
	if err := f.Host.installCRDs(ctx, dir); err != nil {
		return fmt.Errorf("installing the CRDs of %s: %w", dir, err)
	}
	return nil
}

func (c *Cluster) installCRDs(ctx context.Context, dir string) error {
	crds, err := readManifests(dir)
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.apiServer == nil {
		return fmt.Errorf("cluster %s is not running: restart it first", c.Name)
	}
	var resources []schema.GroupVersionResource
	for _, crd := range crds {
		applied, err := client.Resource(crdResource).
			Apply(ctx, crd.GetName(), crd, metav1.ApplyOptions{FieldManager: "localfleet", Force: true})
		if err != nil {
			return fmt.Errorf("applying %s: %w", crd.GetName(), err)
		}
		resources = append(resources, servedResources(applied)...)
	}
	// Discovery lists only established CRDs.
	if err := await(ctx, c.apiServer, func(ctx context.Context) error { return c.checkDiscovery(ctx, resources) }); err != nil {
		return err
	}
	// A running garbage collector would take up to 30 s to notice the new kinds.
	return c.startControllerManager(ctx)
}

func readManifests(dir string) ([]*unstructured.Unstructured, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".yaml" {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
			var object map[string]any
			if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", entry.Name(), err)
			}
			if len(object) > 0 {
				objects = append(objects, &unstructured.Unstructured{Object: object})
			}
		}
	}
	if len(objects) == 0 {
		return nil, errors.New("no .yaml file there holds an object")
	}
	return objects, nil
}

// servedResources returns a resource for each served version of a CRD that the API server has validated.
func servedResources(crd *unstructured.Unstructured) []schema.GroupVersionResource {
	resource := schema.ParseGroupResource(crd.GetName())
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	var served []schema.GroupVersionResource
	for _, v := range versions {
		if version, _ := v.(map[string]any); version["served"] == true {
			served = append(served, resource.WithVersion(fmt.Sprint(version["name"])))
		}
	}
	return served
}

// checkDiscovery checks both aggregated discovery and that of each group version, because clients use either and the
// API server updates them one after the other.
func (c *Cluster) checkDiscovery(ctx context.Context, resources []schema.GroupVersionResource) error {
	client := c.Client.Discovery()
	_, aggregated, err := client.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	for _, resource := range resources {
		own, err := client.ServerResourcesForGroupVersionWithContext(ctx, resource.GroupVersion().String())
		if err != nil {
			return fmt.Errorf("discovering %s: %w", resource.GroupVersion(), err)
		}
		lists := func(list *metav1.APIResourceList) bool {
			return list.GroupVersion == resource.GroupVersion().String() &&
				slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
		}
		if !lists(own) || !slices.ContainsFunc(aggregated, lists) {
			return fmt.Errorf("CRD %s is not in discovery: see its conditions", resource.GroupResource())
		}
	}
	return nil
}
