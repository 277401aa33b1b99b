package check

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const (
	keeps, breaks = false, true

	retain         = v1alpha1.DeletionPolicyRetain
	deleteContents = v1alpha1.DeletionPolicyDeleteContents
	deleteAll      = v1alpha1.DeletionPolicyDelete
)

type stories map[string]struct {
	broken bool
	tell   func(*story)
}

func (all stories) judge(t *testing.T, rule Rule) {
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			c.tell(s)
			violations := All(s.Record).Violations
			if broken := slices.ContainsFunc(violations, func(v Violation) bool { return v.Rule == rule }); broken != c.broken {
				t.Errorf("%q is broken: %t, want %t. The violations are %q", rule, broken, c.broken, violations)
			}
		})
	}
}

func spoil(o *corev1.ConfigMap)   { o.Data["value"] = "drifted" }
func unlabel(o *corev1.ConfigMap) { o.Labels = nil }

func TestQuietRunPassesAndIsCounted(t *testing.T) {
	if r := All(newStory().Record); len(r.Violations) > 0 || r.Settled != 4 || r.Claims != 1 || r.Claimed != 4 {
		t.Errorf("got %+v, want no violation, and one claim for the 4 objects", r)
	}
}

func TestConvergence(t *testing.T) {
	stories{
		"an edit is delivered":       {keeps, func(s *story) { s.wishAnew(); s.apply("eu", "2"); s.claim() }},
		"an edit misses a member":    {breaks, func(s *story) { s.wishAnew(); s.claim() }},
		"the status is behind":       {breaks, func(s *story) { s.wishAnew(); s.apply("eu", "2") }},
		"drift stays":                {breaks, func(s *story) { s.drift(spoil) }},
		"a dropped object stays":     {breaks, func(s *story) { s.drop(); s.claim() }},
		"a member stays down":        {breaks, func(s *story) { s.report("eu", s.store, metav1.ConditionFalse) }},
		"a rebuilt member is empty":  {breaks, func(s *story) { s.rebuild(); s.report("eu", s.store, metav1.ConditionTrue) }},
		"a conflict is not reported": {breaks, func(s *story) { s.bystander("one") }},
		"a conflict is reported":     {keeps, func(s *story) { s.bystander("one"); s.status(1, v1alpha1.ReasonConflict) }},
		"a deleted source stays":     {breaks, func(s *story) { s.deleteSource() }},
		"Retain leaves all":          {keeps, func(s *story) { s.deselect(retain); s.claim() }},
		"a removal is forgotten after a conflict": {breaks, func(s *story) {
			s.edit(func(spec *spec) { spec.DeselectPolicy = deleteContents })
			s.status(s.source.Generation, v1alpha1.ReasonConflict)
			s.deselect(deleteContents)
			s.claim()
		}},
		"a removal is forgotten": {breaks, func(s *story) {
			s.edit(func(spec *spec) { spec.DeselectPolicy = deleteContents })
			s.claim()
			s.deselect(deleteContents)
			s.claim()
		}},
	}.judge(t, Converges)
}

func TestCausesOfDeletes(t *testing.T) {
	restore := func(spec *spec) { spec.Manifests = manifests("1") }
	stories{
		"wished":               {breaks, func(s *story) { s.remove() }},
		"asked for, in vain":   {breaks, func(s *story) { s.Writes = append(s.Writes, s.request("delete", "one")) }},
		"not in the audit log": {breaks, func(s *story) { s.vanish("one") }},
		"by the run itself":    {keeps, func(s *story) { s.DeletedByRun.Insert(s.objects["one"].UID); s.vanish("one") }},
		"dropped":              {keeps, func(s *story) { s.drop(); s.remove() }},
		"dropped only later":   {breaks, func(s *story) { s.remove(); s.drop() }},
		"dropped, unlabelled":  {breaks, func(s *story) { s.drift(unlabel); s.drop(); s.remove() }},
		"just put back":        {keeps, func(s *story) { s.drop(); s.edit(restore); s.remove() }},
		"put back long ago":    {breaks, func(s *story) { s.drop(); s.edit(restore); s.wait(2 * slack); s.remove() }},
		"put back while the member hung": {keeps, func(s *story) {
			s.drop()
			s.fault("eu", 2*slack)
			s.edit(restore)
			s.wait(2 * slack)
			s.remove()
		}},
		"put back behind a cut watch, and not read": {breaks, func(s *story) {
			s.fault(Host, time.Hour)
			s.edit(func(spec *spec) { spec.Manifests = nil })
			s.edit(restore)
			s.removeUnread()
		}},
		"a profile is missing": {breaks, func(s *story) {
			s.change(Host, &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: "base"}}, true)
			s.drop()
			s.remove()
		}},
		"an earlier source's": {breaks, func(s *story) {
			s.change(Host, &s.source, true)
			s.source.UID = "second"
			s.drop()
			s.remove()
		}},
		"deselected":                   {keeps, func(s *story) { s.deselect(deleteContents); s.wait(s.DeletionDelay); s.remove() }},
		"deselected, before the delay": {breaks, func(s *story) { s.deselect(deleteContents); s.remove() }},
		"deselected under Retain":      {breaks, func(s *story) { s.deselect(retain); s.wait(time.Hour); s.remove() }},
		"deselected again, before the delay": {breaks, func(s *story) {
			s.deselect(deleteContents)
			s.edit(func(spec *spec) { spec.Placement = nil })
			s.claim()
			s.wait(time.Hour)
			s.deselect(deleteContents)
			s.remove()
		}},
		"left behind, and then a new policy": {breaks, func(s *story) {
			s.deselect(retain)
			s.claim()
			s.deselect(deleteAll)
			s.wait(time.Hour)
			s.remove()
		}},
		"placed nowhere": {breaks, func(s *story) {
			s.edit(func(spec *spec) {
				spec.DeselectPolicy, spec.Placement = deleteAll, &v1alpha1.Placement{ClusterNames: []string{"nowhere"}}
			})
			s.wait(time.Hour)
			s.remove()
		}},
		"the namespace under DeleteContents": {breaks, func(s *story) { s.deselect(deleteContents); s.wait(time.Hour); s.removeNamespace() }},
		"the namespace under Delete":         {keeps, func(s *story) { s.bystander("other"); s.deselect(deleteAll); s.wait(time.Hour); s.removeNamespace() }},
		"source deleted under Retain":        {breaks, func(s *story) { s.deleteSource(); s.wait(time.Hour); s.remove() }},
		"source deleted": {keeps, func(s *story) {
			s.source.Spec.DeletionPolicy = deleteContents
			s.deleteSource()
			s.wait(time.Hour)
			s.remove()
		}},
		"evicted":                     {keeps, func(s *story) { s.report("eu", s.store, metav1.ConditionFalse); s.failOver(true) }},
		"evicted with no replacement": {breaks, func(s *story) { s.report("eu", s.store, metav1.ConditionFalse); s.failOver(false) }},
		"evicted though never down":   {breaks, func(s *story) { s.failOver(true) }},
		"evicted for an outage before its pick": {breaks, func(s *story) {
			s.report("eu", s.store, metav1.ConditionFalse)
			s.report("eu", s.store, metav1.ConditionTrue)
			s.failOver(true)
		}},
	}.judge(t, DeletesForCause)
}

func TestBystanders(t *testing.T) {
	stories{
		"left alone":              {keeps, func(s *story) { s.bystander("other") }},
		"written, to no effect":   {breaks, func(s *story) { s.bystander("other"); s.Writes = append(s.Writes, s.request("patch", "other")) }},
		"a namesake is found":     {keeps, func(s *story) { s.bystander("one"); s.Writes = append(s.Writes, s.request("patch", "one")) }},
		"a namesake is taken":     {breaks, func(s *story) { s.bystander("one"); s.apply("eu", "1") }},
		"a namesake is touched":   {breaks, func(s *story) { s.bystander("one"); s.change("eu", s.objects["one"], false) }},
		"a namesake is deleted":   {breaks, func(s *story) { s.bystander("one"); s.drop(); s.remove() }},
		"gone with its namespace": {keeps, func(s *story) { s.bystander("other"); s.removeNamespace() }},
		"its namespace is filled": {breaks, func(s *story) {
			s.rebuild()
			s.change("eu", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", UID: "theirs", Annotations: map[string]string{BystanderAnnotation: "true"}}}, false)
			s.apply("eu", "1")
		}},
	}.judge(t, SparesOthers)
}

func TestClaims(t *testing.T) {
	labelProfile := func(s *story) {
		s.change(Host, &v1alpha1.NamespaceProfile{
			ObjectMeta: metav1.ObjectMeta{Name: "base"}, Spec: v1alpha1.NamespaceProfileSpec{Labels: map[string]string{"new": "label"}},
		}, false)
	}
	stories{
		"after the write":            {keeps, func(s *story) { s.wishAnew(); s.apply("eu", "2"); s.claim() }},
		"one step before the write":  {breaks, func(s *story) { s.wishAnew(); s.claim(); s.apply("eu", "2") }},
		"before the pruning":         {breaks, func(s *story) { s.drop(); s.claim(); s.remove() }},
		"a member that is down":      {keeps, func(s *story) { s.fault("eu", time.Hour); s.wait(time.Minute); s.claim() }},
		"and has missed an edit":     {breaks, func(s *story) { s.fault("eu", time.Hour); s.wishAnew(); s.claim() }},
		"an old write came last":     {breaks, func(s *story) { s.wishAnew(); s.apply("eu", "2"); s.apply("eu", "1"); s.claim() }},
		"the next edit is under way": {keeps, func(s *story) { s.wishAnew(); s.status(1, v1alpha1.ReasonSynced) }},
		"drift of a moment ago":      {keeps, func(s *story) { s.drift(spoil); s.claim() }},
		"drift of long ago":          {breaks, func(s *story) { s.drift(spoil); s.wait(2 * slack); s.claim() }},
		"drift behind a fault":       {keeps, func(s *story) { s.fault("eu", time.Hour); s.drift(spoil); s.wait(time.Hour); s.claim() }},
		"drift, and another's fault": {breaks, func(s *story) { s.fault("us", time.Hour); s.drift(spoil); s.wait(time.Hour); s.claim() }},
		"drift of an old version":    {breaks, func(s *story) { s.wishAnew(); s.drift(spoil); s.claim() }},
		"a conflict that was known": {breaks, func(s *story) {
			s.bystander("one")
			s.status(1, v1alpha1.ReasonConflict, v1alpha1.Problem{Cluster: "eu", Object: "ConfigMap/one", Reason: v1alpha1.ReasonConflict})
			s.claim()
		}},
		"a rebuild that is unseen": {keeps, func(s *story) { s.rebuild(); s.wait(time.Hour); s.claim() }},
		"a rebuild that is reported": {breaks, func(s *story) {
			s.rebuild()
			s.report("eu", s.store, metav1.ConditionTrue)
			s.wait(2 * slack)
			s.claim()
		}},
		"a profile of a moment ago":    {keeps, func(s *story) { labelProfile(s); s.claim() }},
		"a profile that is long stale": {breaks, func(s *story) { labelProfile(s); s.wait(2 * slack); s.claim() }},
	}.judge(t, TellsTheTruth)
}

func TestUnsentWrites(t *testing.T) {
	lose := func(s *story) {
		s.wishAnew()
		s.Unsent = append(s.Unsent, s.request("patch", "one"))
	}
	stories{
		"retried":                  {keeps, func(s *story) { lose(s); s.apply("eu", "2"); s.claim() }},
		"forgotten":                {breaks, lose},
		"counted, and then resent": {breaks, func(s *story) { lose(s); s.claim(); s.apply("eu", "2") }},
		"no longer needed":         {keeps, func(s *story) { lose(s); s.deselect(retain); s.claim() }},
	}.judge(t, RetriesWrites)
}
