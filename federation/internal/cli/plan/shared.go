package plan

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Several sources may hold one copy, and each job is tried by itself. Everything in this file is pure.

// trial is what a member answered for a job.
type trial struct {
	steps    []delivery.Step
	problems []model.Problem
}

// letsGo reports whether a step only takes the job's source off the holders of a copy.
func (j job) letsGo(step delivery.Step) bool {
	return step.Action == actionUpdate && !j.after.Includes(step.Object)
}

// isKeptByOthers reports whether a step would delete a copy that another source goes on wishing.
func (j job) isKeptByOthers(step delivery.Step) bool {
	return step.Action == actionDelete && step.Object.GroupKind != manifest.Namespace &&
		slices.ContainsFunc(j.neighbours, func(other *bundle.Bundle) bool {
			return other.Source != j.after.Source && other.Includes(step.Object)
		})
}

// deleteWithLastHolder makes a deletion of the last step for a copy that all its holders let go. trials are by job,
// and nil for one that was not tried.
func deleteWithLastHolder(jobs []job, trials []*trial) {
	type object struct {
		namespace string
		manifest.Ref
	}
	type release struct {
		step  *delivery.Step
		waits int
	}
	releases := map[object][]release{}
	for i, j := range jobs {
		if trials[i] == nil {
			continue
		}
		for k, step := range trials[i].steps {
			if key := (object{j.after.Namespace, step.Object}); j.letsGo(step) {
				releases[key] = append(releases[key], release{&trials[i].steps[k], len(j.waitsFor)})
			}
		}
	}
	for _, all := range releases {
		last := slices.MaxFunc(all, func(a, b release) int { return a.waits - b.waits }).step
		live := delivery.Marked{Metadata: &metav1.PartialObjectMetadata{}}
		if json.Unmarshal(last.Before, live.Metadata) == nil && len(live.Holders()) == len(all) {
			last.Action, last.After = actionDelete, nil
		}
	}
}
