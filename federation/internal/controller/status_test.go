package controller

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

var errConflict = apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("modified"))

// write is one call of a StatusWriter: the cached version, the host's response, and the expected outcome.
type write struct {
	cached, stored string
	err            error
	want           outcome
}

type outcome struct {
	Sent, Written bool
	Err           string
}

type stubClient struct {
	write
	manager string
}

func (c *stubClient) UpdateStatus(_ context.Context, _ *metav1.ObjectMeta, options metav1.UpdateOptions) (*metav1.ObjectMeta, error) {
	c.manager = options.FieldManager
	if c.err != nil {
		return nil, c.err
	}
	return &metav1.ObjectMeta{ResourceVersion: c.stored}, nil
}

func checkWrites(t *testing.T, writes []write) {
	t.Helper()
	var writer StatusWriter[*metav1.ObjectMeta]
	for i, w := range writes {
		client := &stubClient{write: w}
		written, err := writer.Write(t.Context(), client, &metav1.ObjectMeta{ResourceVersion: w.cached})
		got := outcome{Sent: client.manager == "atoll", Written: written}
		if err != nil {
			got.Err = err.Error()
		}
		if diff := cmp.Diff(w.want, got); diff != "" {
			t.Errorf("write %d (-want +got):\n%s", i+1, diff)
		}
	}
}

func TestStatusWriter(t *testing.T) {
	written, rejected := outcome{Sent: true, Written: true}, outcome{Sent: true}
	for name, writes := range map[string][]write{
		"nothing is sent until the cache has the last write": {
			{cached: "1", stored: "2", want: written},
			{cached: "1"},
			{cached: "2", stored: "3", want: written},
		},
		"a write that changed nothing doesn't block the next": {
			{cached: "1", stored: "1", want: written},
			{cached: "1", stored: "2", want: written},
		},
		"a conflict is left to the informer": {
			{cached: "1", err: errConflict, want: rejected},
			{cached: "2", stored: "3", want: written},
		},
		"a deletion is left to the informer": {
			{cached: "1", err: apierrors.NewNotFound(schema.GroupResource{}, "a"), want: rejected},
		},
		"another error is returned, and the write can be retried": {
			{cached: "1", err: errors.New("timeout"), want: outcome{Sent: true, Err: "writing status: timeout"}},
			{cached: "1", stored: "2", want: written},
		},
	} {
		t.Run(name, func(t *testing.T) { checkWrites(t, writes) })
	}
}

func TestEventType(t *testing.T) {
	for status, want := range map[metav1.ConditionStatus]string{"True": "Normal", "False": "Warning", "Unknown": "Warning"} {
		if got := model.EventType(&metav1.Condition{Status: status}); got != want {
			t.Errorf("EventType(%s) = %s, want %s", status, got, want)
		}
	}
}

func TestStatusWriterDoesNotResendAConflictingVersion(t *testing.T) {
	checkWrites(t, []write{
		{cached: "1", err: errConflict, want: outcome{Sent: true}},
		{cached: "1", err: errConflict},
	})
}
