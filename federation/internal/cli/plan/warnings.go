package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// This file has the warnings about the sources themselves, which concern no single member.

// warnAboutWaits names the user's sources that wait for something already. The plan shows only what would change.
func (c *comparison) warnAboutWaits(given sets.Set[model.SourceRef]) {
	var waiting []string
	for _, s := range c.current.Fleet().Sources() {
		if given.Has(s.Ref) && slices.ContainsFunc(s.Waits, func(w report.Wait) bool { return w.Kind != report.WaitingApply }) {
			waiting = append(waiting, report.ShortName(s.Ref))
		}
	}
	if len(waiting) > 0 {
		c.cs.warn("earlier deletions or moves are still waiting or held, which explain shows: %s", text.List(waiting))
	}
}

// warnAboutPolicies warns about edits that delete nothing now, but let a later change delete more.
func (c *comparison) warnAboutPolicies() {
	sourcesByEdit := map[string][]string{}
	check := func(source model.SourceRef, field string, before, after v1alpha1.DeletionPolicy) {
		if removal.DeletesMore(after, before) {
			edit := field + " would become " + string(after)
			sourcesByEdit[edit] = append(sourcesByEdit[edit], report.DisplayName(source))
		}
	}
	for before, after := range c.lastingSources() {
		check(after.Ref, "deletionPolicy", before.DeletionPolicy, after.DeletionPolicy)
		if after.Ref.IsNamespace() {
			check(after.Ref, "deselectPolicy", before.DeselectPolicy, after.DeselectPolicy)
		}
	}
	for _, edit := range slices.Sorted(maps.Keys(sourcesByEdit)) {
		c.cs.warn("%s, which lets more be deleted from then on: %s", edit, text.List(sourcesByEdit[edit]))
	}
}

// warnAboutSpecs adds the warnings of the covered sources, the new ones of all others, and those of the given profiles. It
// adds each once, because a profile's warning is that of all its namespaces.
func (c *comparison) warnAboutSpecs(objects []*inputObject, covered sets.Set[model.SourceRef]) {
	sourcesByWarning := map[string][]string{}
	for _, source := range slices.Sorted(maps.Keys(c.after)) {
		for _, warning := range c.after[source].Warnings {
			if covered.Has(source) || !slices.Contains(c.before[source].Warnings, warning) {
				sourcesByWarning[warning] = append(sourcesByWarning[warning], string(source))
			}
		}
	}
	for _, warning := range slices.Sorted(maps.Keys(sourcesByWarning)) {
		c.cs.warn("%s: %s", text.List(sourcesByWarning[warning]), warning)
	}
	for _, object := range objects {
		if profile, ok := object.typed.(*v1alpha1.NamespaceProfile); ok {
			warning := variablesWarningOf(profile, c.proposed.Config)
			if warning != "" && sourcesByWarning[warning] == nil {
				c.cs.warn("%s", warning)
			}
		}
	}
}
