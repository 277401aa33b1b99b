package orphans

import (
	"errors"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestJudgeObjectsOfWorkloads(t *testing.T) {
	const (
		doubt = "doubtful"
		web   = "FederatedWorkload/team/web"
		gone  = "FederatedWorkload/team/gone"
	)
	with := func(object delivery.Marked, annotation, value string) delivery.Marked {
		object.Metadata.Annotations[annotation] = value
		return object
	}
	in := func(member string, overlays ...string) v1alpha1.FederatedWorkload {
		return scene.Workload("team/web", "Scheduled", []string{member + " Healthy 1/1"}, append(overlays, `spec: {scheduling: {clusterCount: 1}}`)...)
	}
	leaving := func(state, mode string) v1alpha1.FederatedWorkload {
		return in("us", scene.Eviction("eu", "reason: Manual, state: "+state+", purgeMode: "+mode))
	}
	current := func() delivery.Marked { return configMap(web, "team/web") }
	marked, lost := with(current(), v1alpha1.AnnotationEvicted, "true"), in("eu")
	lost.Status = v1alpha1.FederatedWorkloadStatus{}
	lost.Spec.Placement = &v1alpha1.Placement{ClusterNames: []string{"us", "eu"}}
	for name, c := range map[string]struct {
		object   delivery.Marked
		workload v1alpha1.FederatedWorkload
		unlisted bool
		want     string
	}{
		"wished":                          {current(), in("eu"), false, ""},
		"being replaced":                  {current(), leaving("Replacing", "Gracefully"), false, ""},
		"being purged":                    {current(), leaving("Purging", "Gracefully"), false, ""},
		"being marked":                    {marked, leaving("Marking", "Never"), false, ""},
		"kept":                            {marked, leaving("Kept", "Never"), false, evicted},
		"kept, and long forgotten":        {marked, in("us"), false, evicted},
		"retained in a member":            {current(), in("us"), false, notPlaced},
		"retained after a deletion":       {configMap(gone, "old"), in("eu"), false, sourceGone},
		"shared with one that wishes it":  {with(configMap(gone, "old"), v1alpha1.AnnotationSharedWith, web+"=team/web"), in("eu"), false, ""},
		"shared with one that has left":   {with(configMap(gone, "old"), v1alpha1.AnnotationSharedWith, web+"=team/web"), in("us"), false, sourceGone},
		"of one whose status is lost":     {current(), lost, false, doubt},
		"of one that is invalid":          {current(), in("us", `spec: {manifests: [{apiVersion: v1, kind: Node, metadata: {name: a}}]}`), false, doubt},
		"of one that can't be listed":     {configMap(gone, "old"), in("eu"), true, doubt},
		"shared with one that may be any": {with(configMap("FederatedNamespace/gone", "old"), v1alpha1.AnnotationSharedWith, gone+"=old"), in("eu"), true, doubt},
	} {
		snapshot := scene.Of([]v1alpha1.Cluster{scene.Member("eu", "Healthy"), scene.Member("us", "Healthy")}, scene.Source("team", "Synced", 2, 2))
		snapshot.Workloads, snapshot.Controller.FederationName = []v1alpha1.FederatedWorkload{c.workload}, "f"
		s, err := inspect.FromSnapshot(snapshot, nil)
		expect.Equal(t, "error", nil, err)
		if c.unlisted {
			s.Workloads, s.WorkloadsError = nil, errors.New("forbidden")
		}
		got, doubtful := know(s).judge(c.object, s.Clusters["eu"])
		if doubtful {
			got += doubt
		}
		expect.Equal(t, name, c.want, got)
	}
}
