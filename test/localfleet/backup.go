package localfleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// Backup is a copy of some of a cluster's objects, as etcd stored them.
type Backup struct {
	// Revision is that of the last Change that the backup includes.
	Revision int64

	paths  []string
	values map[string][]byte
}

type etcdHeader struct {
	Revision int64 `json:"revision,string"`
}

// BackUp copies the objects whose Change.Path begins with one of some paths. It works while the cluster is down.
func (c *Cluster) BackUp(ctx context.Context, paths ...string) (Backup, error) {
	c.mu.Lock()
	store := c.etcdPrefix + "/"
	c.mu.Unlock()
	var ranges []any
	for _, path := range paths {
		prefix := store + strings.TrimSuffix(path, "/")
		ranges = append(ranges, map[string]any{
			"request_range": map[string]any{"key": []byte(prefix + "/"), "range_end": []byte(prefix + string('/'+1))},
		})
	}
	var response struct {
		Header    etcdHeader
		Responses []struct {
			Range struct{ KVs []etcdPair } `json:"response_range"`
		}
	}
	if err := c.fleet.transact(ctx, ranges, &response); err != nil {
		return Backup{}, fmt.Errorf("backing up cluster %s: %w", c.Name, err)
	}
	b := Backup{Revision: response.Header.Revision, paths: paths, values: map[string][]byte{}}
	for _, r := range response.Responses {
		for _, pair := range r.Range.KVs {
			b.values[string(pair.Key)] = pair.Value
		}
	}
	return b, nil
}

// Restore puts back the objects of a backup, with their UIDs, generations and statuses, and deletes the newer ones on its
// paths. All of that has one revision, which it returns. That is 0 if nothing had changed. Nothing else may write to those
// objects meanwhile.
func (c *Cluster) Restore(ctx context.Context, b Backup) (revision int64, err error) {
	current, err := c.BackUp(ctx, b.paths...)
	if err != nil {
		return 0, err
	}
	var writes []any
	for key, value := range b.values {
		if !slices.Equal(current.values[key], value) {
			writes = append(writes, map[string]any{"request_put": map[string]any{"key": []byte(key), "value": value}})
		}
	}
	for key := range current.values {
		if b.values[key] == nil {
			writes = append(writes, map[string]any{"request_delete_range": map[string]any{"key": []byte(key)}})
		}
	}
	if len(writes) == 0 {
		return 0, nil
	}
	var response struct{ Header etcdHeader }
	if err := c.fleet.transact(ctx, writes, &response); err != nil {
		return 0, fmt.Errorf("restoring cluster %s: %w", c.Name, err)
	}
	return response.Header.Revision, nil
}

// transact runs one transaction in the fleet's etcd, which allows 128 operations.
func (f *Fleet) transact(ctx context.Context, operations []any, result any) error {
	body, err := json.Marshal(map[string]any{"success": operations})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.etcdURL+"/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd responds with %s: %s", response.Status, body)
	}
	return json.Unmarshal(body, result)
}
