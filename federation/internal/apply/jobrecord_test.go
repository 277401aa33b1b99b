package apply

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestJobOfAnAddonLeavesTheRecordIfDeletedUnfinished(t *testing.T) {
	owner := bundle.Owner{Federation: "fed", Source: model.AddonRef("ingress"), SourceUID: "source-1"}
	b := newBundle(t, owner, manifest.Object{Ref: manifest.RefTo(manifest.Job, "ingress/setup"), Version: "v1"})
	record := jobRecord{"ingress/setup": {Digest: b.Objects[0].Annotations[bundle.AnnotationDigest], SourceUID: owner.SourceUID}}

	a := attempt{Request: Request{Bundle: b, JobRuns: func() []v1alpha1.JobRun { return nil }}}
	a.updateJobRecord(record)
	expect.Equal(t, "the record", jobRecord{}, record)
}
