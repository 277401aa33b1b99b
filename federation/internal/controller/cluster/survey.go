package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/version"

	"github.com/atoll-federation/atoll/util/text"
)

const (
	surveyTimeout = time.Minute
	nodePageSize  = 500
	// maxZones is the limit of status.zones in the schema.
	maxZones = 128
)

// survey is a look at the facts of a member that change slowly. A part that failed is left empty.
type survey struct {
	// id is the cluster that was looked at.
	id      string
	version string
	nodes   *topology
	// refusal is why the member forbids listing nodes, and failure why the listing failed otherwise.
	refusal, failure string
}

// topology sums up a member's nodes.
type topology struct {
	count   int32
	zones   sets.Set[string]
	regions map[string]int
}

func (c *connection) survey(ctx context.Context, id string) (survey, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()

	var info version.Info
	versionErr := c.get(ctx, c.http, "/version", &info)
	nodes, nodesErr := c.listNodes(ctx)
	s := survey{id: id, version: text.Line(info.GitVersion, maxFact), nodes: nodes}
	if apierrors.IsForbidden(nodesErr) {
		s.refusal, nodesErr = c.describe(nodesErr), nil
	} else if nodesErr != nil {
		s.failure = c.describe(nodesErr)
	}
	return s, errors.Join(versionErr, nodesErr)
}

func (c *connection) listNodes(ctx context.Context) (*topology, error) {
	nodes := c.client.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	t := newTopology()
	for options := (metav1.ListOptions{Limit: nodePageSize}); ; {
		page, err := nodes.List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("listing nodes: %w", err)
		}
		for i := range page.Items {
			t.add(page.Items[i].Labels)
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return t, nil
		}
	}
}

func newTopology() *topology {
	return &topology{zones: sets.New[string](), regions: map[string]int{}}
}

func (t *topology) add(labels map[string]string) {
	t.count++
	if zone := firstLabel(labels, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone); zone != "" {
		t.zones.Insert(zone)
	}
	if region := firstLabel(labels, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion); region != "" {
		t.regions[region]++
	}
}

func firstLabel(labels map[string]string, keys ...string) string {
	for _, key := range keys {
		if value := labels[key]; value != "" {
			return text.Line(value, validation.LabelValueMaxLength)
		}
	}
	return ""
}

func (t *topology) sortedZones() []string {
	return sets.List(t.zones)[:min(t.zones.Len(), maxZones)]
}

// region returns the commonest region, but keeps the previous one while any node carries it or none has
// a region: placements follow it, so scaling a node pool must not move them.
func (t *topology) region(previous string) string {
	if len(t.regions) == 0 || t.regions[previous] > 0 {
		return previous
	}
	// MaxFunc returns the first of equals, so a tie goes by name.
	return slices.MaxFunc(slices.Sorted(maps.Keys(t.regions)), func(a, b string) int { return t.regions[a] - t.regions[b] })
}
