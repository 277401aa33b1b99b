package controller

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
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

func cluster(version, region string) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: version, Generation: 1},
		Status:     v1alpha1.ClusterStatus{Region: region},
	}
}

type stubClient struct {
	write
	manager string
}

func (c *stubClient) UpdateStatus(
	_ context.Context, obj *v1alpha1.Cluster, options metav1.UpdateOptions,
) (*v1alpha1.Cluster, error) {
	c.manager = options.FieldManager
	if c.err != nil {
		return nil, c.err
	}
	return cluster(c.stored, obj.Status.Region), nil
}

func checkWrites(t *testing.T, writes []write) {
	t.Helper()
	var writer StatusWriter[*v1alpha1.Cluster]
	for i, w := range writes {
		client := &stubClient{write: w}
		written, err := writer.Write(t.Context(), client, cluster(w.cached, ""))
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

func TestStatusWriterDelaysOnlyWhatAnotherProcessKeepsUndoing(t *testing.T) {
	var writer StatusWriter[*v1alpha1.Cluster]
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	stored, writes := cluster("first", ""), 0
	// write stores a status that is new each time, unless it must wait.
	writeNew := func() time.Duration {
		if delay := writer.Delay(stored, now); delay > 0 {
			return delay
		}
		writes++
		next := strconv.Itoa(writes)
		client := &stubClient{write: write{stored: next}}
		if written, err := writer.Write(t.Context(), client, cluster(stored.ResourceVersion, next)); !written {
			t.Fatalf("write %d failed: %v", writes, err)
		}
		stored = cluster(next, next)
		return 0
	}

	for range 100 {
		writeNew()
	}
	if writes != 100 {
		t.Fatalf("%d of 100 changes were written", writes)
	}
	for range 100 {
		stored.Status.Region = "another process's"
		writeNew()
		writeNew() // a write that follows the writer's own doesn't end the backoff
	}
	if delay := writeNew(); writes != 112 || delay != time.Second {
		t.Errorf("got %d writes and then the delay %s, want 112 and 1s", writes, delay)
	}
	stored.Generation++
	if delay := writeNew(); delay != 0 {
		t.Errorf("the status of a new generation waits %s", delay)
	}
}
