package join

import (
	"fmt"

	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/objectset"
)

const reasonNotOwned = "join didn't make it"

// unjoinResult is the output of unjoin -o json.
type unjoinResult struct {
	Member  string  `json:"member"`
	Removed []entry `json:"removed"`
	Left    []entry `json:"left"`
	// Error is why the command failed. If it is set, Left may be incomplete.
	Error string `json:"error,omitempty"`
}

// entry is an object that unjoin removed or left.
type entry struct {
	// In is "host" or "member".
	In        string `json:"in"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Reason is a human-readable explanation of why the object was left.
	Reason string `json:"reason,omitempty"`
}

func (e entry) String() string {
	return fmt.Sprintf("%s: %s %s", e.In, e.Kind, cache.NewObjectName(e.Namespace, e.Name))
}

func hostSecretEntry(name cache.ObjectName) entry {
	return entry{In: sideHost, Kind: "Secret", Namespace: name.Namespace, Name: name.Name}
}

func memberEntry(o objectset.Object) entry {
	return entry{In: sideMember, Kind: objectset.Kind(o), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// unjoinReport collects the result of unjoin. Without -o, it also prints each step.
type unjoinReport struct {
	env    *cli.Env
	quiet  bool
	result unjoinResult
}

func newUnjoinReport(env *cli.Env, o unjoinOptions) *unjoinReport {
	return &unjoinReport{
		env:    env,
		quiet:  o.format.IsSet(),
		result: unjoinResult{Member: o.name, Removed: []entry{}, Left: []entry{}},
	}
}

func (r *unjoinReport) step(format string, args ...any) {
	if !r.quiet {
		r.env.Say(format, args...)
	}
}

// deleted records the result of a delete request, and returns its error unless the object was already gone.
func (r *unjoinReport) deleted(e entry, err error) error {
	if cli.IgnoreNotFound(err) != nil {
		return fmt.Errorf("%s could not be deleted: %w", e, err)
	}
	r.result.Removed = append(r.result.Removed, e)
	r.step("%s %s", e, objectset.Deleted)
	return nil
}

// left records an object that was not removed. It prints nothing.
func (r *unjoinReport) left(e entry, reason string) {
	e.Reason = reason
	r.result.Left = append(r.result.Left, e)
}

// kept records and prints an object that stays on purpose.
func (r *unjoinReport) kept(e entry, reason string) {
	r.left(e, reason)
	r.step("%s stays, since %s", e, reason)
}
