package plan

import (
	"fmt"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

// bundleOf has the Namespace team, and ConfigMaps by name with their content.
func bundleOf(t *testing.T, adopt bool, configMaps map[string]string) *bundle.Bundle {
	t.Helper()
	objects := []manifest.Object{{Ref: manifest.Ref{GroupKind: manifest.Namespace, Name: "team"}, Version: "v1"}}
	for name, content := range configMaps {
		objects = append(objects, manifest.Object{Ref: manifest.Ref{GroupKind: manifest.ConfigMap, Name: name}, Version: "v1", Content: map[string]any{"data": content}})
	}
	b, err := bundle.New(bundle.Header{Owner: bundle.Owner{Federation: "f", Source: "FederatedNamespace/team", Namespace: "team", Adopt: adopt}}, objects...)
	expect.Equal(t, "error", nil, err)
	return b
}

func TestEstimateHeedsWhatTheAgentHasReported(t *testing.T) {
	const nobodys, anothers = "it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over", `it belongs to the federation "other"`
	type reports = []v1alpha1.WorkProblem
	said := func(object, reason, message string) reports {
		return reports{{Object: object, Reason: reason, Message: message}}
	}
	before := bundleOf(t, false, map[string]string{"a": "1", "b": "1"})
	edited, adopting := bundleOf(t, false, map[string]string{"a": "2"}), bundleOf(t, true, map[string]string{"a": "1", "b": "1"})
	removal := bundle.NewRemoval(bundle.Header{Owner: before.Owner, Removal: bundle.ScopeNamespace})
	for name, c := range map[string]struct {
		after    *bundle.Bundle
		standby  bool
		reported reports
		want     []string
	}{
		"nothing":                    {edited, false, nil, []string{"update ConfigMap/a", "delete ConfigMap/b"}},
		"a standby deletes nothing":  {edited, true, nil, []string{"update ConfigMap/a"}},
		"a refusal may be mended":    {edited, false, said("ConfigMap/a", "ApplyFailed", "no"), []string{"update ConfigMap/a", "delete ConfigMap/b"}},
		"another's is not changed":   {edited, false, said("ConfigMap/a", "Conflict", nobodys), []string{"delete ConfigMap/b", "Conflict ConfigMap/a"}},
		"another's is not deleted":   {edited, false, said("ConfigMap/b", "Conflict", nobodys), []string{"update ConfigMap/a"}},
		"another's namespace":        {edited, false, said("Namespace/team", "Conflict", nobodys), []string{"Conflict Namespace/team"}},
		"a removal":                  {removal, false, nil, []string{"delete Namespace/team"}},
		"a removal of another's":     {removal, false, said("Namespace/team", "Conflict", nobodys), nil},
		"an adoption":                {adopting, false, said("ConfigMap/a", "Conflict", nobodys), []string{"adopt ConfigMap/a"}},
		"what can't be adopted":      {adopting, false, said("ConfigMap/a", "Conflict", anothers), []string{"Conflict ConfigMap/a"}},
		"an adopted namespace":       {adopting, false, said("Namespace/team", "Conflict", nobodys), []string{"adopt Namespace/team", "create ConfigMap/a", "create ConfigMap/b"}},
		"an update that waited":      {before, false, said("ConfigMap/a", "Paused", "the pause holds back its update"), []string{"update ConfigMap/a"}},
		"a deletion that waited":     {before, false, said("ConfigMap/c", "Paused", "it can't be deleted: the pause holds it back"), []string{"delete ConfigMap/c"}},
		"a creation that is dropped": {edited, false, said("ConfigMap/b", "Paused", "the pause holds back its creation"), []string{"update ConfigMap/a"}},
		"a namespace that waited":    {edited, false, said("Namespace/team", "Paused", "the pause holds back its creation"), []string{"create Namespace/team", "create ConfigMap/a"}},
	} {
		member := &v1alpha1.Cluster{Status: v1alpha1.ClusterStatus{Standby: c.standby}}
		p := new(options).estimate(member, job{before: before, after: c.after}, c.reported)
		var got []string
		for _, change := range p.Changes {
			expect.Equal(t, name+": estimated", true, change.Estimated)
			got = append(got, fmt.Sprint(change.Action, " ", change.Object))
		}
		for _, found := range p.Problems {
			got = append(got, found.Reason+" "+found.Object)
		}
		expect.Equal(t, name, c.want, got)
	}
}
