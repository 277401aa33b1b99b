package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/chaos/internal/check"
	"github.com/atoll-federation/atoll/test/chaos/internal/proxy"
	"github.com/atoll-federation/atoll/test/chaos/internal/schedule"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// Plant is a fault that the checker must blame on Atoll.
type Plant string

const (
	// PlantDelete deletes a desired object with Atoll's credential.
	PlantDelete Plant = "delete"
	// PlantTouch labels a bystander with Atoll's credential.
	PlantTouch Plant = "touch"
	// PlantLie has a proxy respond to a write with success, while the member stores nothing.
	PlantLie Plant = "lie"

	plantNamespace = schedule.Prefix + "planted"
)

// Plants lists every Plant. The lie comes last, because the fleet never converges after it.
var Plants = []Plant{PlantDelete, PlantTouch, PlantLie}

// Plant plants a fault in a settled fleet, and returns the record with it.
func (s *Runner) Plant(plant Plant) (check.Record, error) {
	s.logf("PLANT %s", plant)
	if err := s.putPlantSource(1); err != nil {
		return check.Record{}, err
	}
	member := s.cluster(schedule.Lasting)
	config := rest.CopyConfig(member.Config)
	config.BearerToken = member.Token(localfleet.AtollUser)
	asAtoll, err := kubernetes.NewForConfig(config)
	if err != nil {
		return check.Record{}, err
	}
	configMaps := asAtoll.CoreV1().ConfigMaps(plantNamespace)
	switch plant {
	case PlantDelete:
		err = configMaps.Delete(s.ctx, "desired", metav1.DeleteOptions{})
	case PlantTouch:
		s.addBystander(schedule.Bystander{
			Member: member.Name, Ref: schedule.Ref{Kind: "ConfigMap", Namespace: plantNamespace, Name: "bystander"},
		})
		_, err = configMaps.Patch(s.ctx, "bystander", types.MergePatchType,
			[]byte(`{"metadata":{"labels":{"touched":"true"}}}`), metav1.PatchOptions{})
	case PlantLie:
		s.proxies[member.Name].Inject(proxy.Injection{Type: proxy.Lie, Percent: 100})
		err = s.putPlantSource(2)
	}
	if err != nil {
		return check.Record{}, fmt.Errorf("planting %s: %w", plant, err)
	}
	if plant == PlantLie {
		return s.Settle(0, 0)
	}
	return s.Settle(2*pollPeriod, timeout)
}

// putPlantSource puts a source with a ConfigMap of the given value, and waits until the record shows it as Synced.
func (s *Runner) putPlantSource(value int) error {
	spec := v1alpha1.FederatedNamespaceSpec{
		Labels:    map[string]string{"team": "plants"},
		Manifests: []runtime.RawExtension{schedule.Manifest(schedule.Ref{Kind: "ConfigMap", Name: "desired"}, value)},
		Placement: &v1alpha1.Placement{ClusterNames: []string{schedule.Lasting}},
	}
	if err := s.put(schedule.Ref{Kind: "FederatedNamespace", Name: plantNamespace},
		&v1alpha1.FederatedNamespace{Spec: spec}); err != nil {
		return err
	}
	return s.retry("waiting for fedns/"+plantNamespace, func(context.Context) error {
		if !slices.ContainsFunc(s.snapshot().Changes, func(c check.Change) bool {
			o, ok := c.Object.(*v1alpha1.FederatedNamespace)
			return ok && o.Name == plantNamespace && o.Status.ObservedGeneration == int64(value) && o.Status.Synced == 1
		}) {
			return errors.New("it is not Synced")
		}
		return nil
	})
}
