package localfleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// Change is one write to the storage of a cluster.
type Change struct {
	// Revision orders the changes of all clusters, since they share one etcd.
	Revision int64
	Cluster  string
	// Store is new each time the cluster is rebuilt.
	Store string
	// Path is the object's key in the store, such as configmaps/team-a/settings.
	Path string
	// Value is the object as the API server has encoded it; if it is Deleted, as it last was.
	Value   []byte
	Deleted bool
}

// etcdEvents is a message of a watch by etcd's JSON gateway.
type etcdEvents struct {
	Error  json.RawMessage
	Result struct {
		Canceled bool
		Events   []struct {
			Type   string
			KV     etcdPair
			PrevKV etcdPair `json:"prev_kv"`
		}
	}
}

type etcdPair struct {
	Key, Value []byte
	Revision   int64 `json:"mod_revision,string"`
}

// Follow calls handle for every change since the fleet's start, in order, until ctx ends or handle fails. It reads
// etcd, so a hung or a killed API server leaves no gap. Call it within five minutes of Start, before the history is
// compacted.
func (f *Fleet) Follow(ctx context.Context, handle func(Change) error) error {
	body, err := json.Marshal(map[string]any{"create_request": map[string]any{
		"key": []byte("/"), "range_end": []byte{'/' + 1}, "start_revision": 1, "prev_kv": true,
	}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.etcdURL+"/v3/watch", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("watching etcd: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	for decoder := json.NewDecoder(response.Body); ; {
		var message etcdEvents
		if err := decoder.Decode(&message); err != nil {
			return fmt.Errorf("watching etcd: %w", err)
		}
		if message.Error != nil || message.Result.Canceled {
			return fmt.Errorf("etcd has ended the watch, or has compacted its history: %s", message.Error)
		}
		for _, event := range message.Result.Events {
			change := Change{Revision: event.KV.Revision, Value: event.KV.Value, Deleted: event.Type == "DELETE"}
			if change.Deleted {
				change.Value = event.PrevKV.Value
			}
			var rest string
			change.Cluster, rest, _ = strings.Cut(string(event.KV.Key[1:]), "/")
			change.Store, change.Path, _ = strings.Cut(rest, "/")
			if err := handle(change); err != nil {
				return err
			}
		}
	}
}
