package join

import (
	"fmt"

	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// outcome is the output of unjoin -o json.
type outcome struct {
	Member  string  `json:"member"`
	Removed []entry `json:"removed"`
	Left    []entry `json:"left"`
	// Error is why the command failed. More may then be left than is listed.
	Error string `json:"error,omitempty"`
}

// entry is an object that unjoin has dealt with.
type entry struct {
	// In is "host" or "member".
	In        string `json:"in"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Reason is why it was left, for a person.
	Reason string `json:"reason,omitempty"`
}

func (e entry) String() string {
	return fmt.Sprintf("%s: %s %s", e.In, e.Kind, cache.NewObjectName(e.Namespace, e.Name))
}

func secretEntry(name cache.ObjectName) entry {
	return entry{In: "host", Kind: "Secret", Namespace: name.Namespace, Name: name.Name}
}

// accountEntry lets the role stand for the whole account, which it owns.
func (u *unjoining) accountEntry() entry {
	return entry{In: "member", Kind: "ClusterRole", Name: u.account().name()}
}

// deleted records how a delete went.
func (u *unjoining) deleted(e entry, err error) error {
	if cli.IgnoreNotFound(err) != nil {
		return fmt.Errorf("%s could not be deleted: %w", e, err)
	}
	u.outcome.Removed = append(u.outcome.Removed, e)
	u.say("%s %s", e, cli.Deleted)
	return nil
}

// leave records an object that stays.
func (u *unjoining) leave(e entry, reason string) {
	e.Reason = reason
	u.outcome.Left = append(u.outcome.Left, e)
}

// spare is leave for an object that stays on purpose.
func (u *unjoining) spare(e entry, reason string) {
	u.leave(e, reason)
	u.say("%s stays, since %s", e, reason)
}

func (u *unjoining) say(format string, args ...any) {
	if !u.format.IsSet() {
		u.env.Say(format, args...)
	}
}
