package orphans

import (
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// report is the output of -o json. Its lists are never null.
type report struct {
	Orphans []orphan `json:"orphans"`
	// Failures are about the members that were not searched, and the orphans that were not released.
	Failures []failure `json:"failures"`
	Warnings []string  `json:"warnings"`
}

type orphan struct {
	Member    string `json:"member"`
	Namespace string `json:"namespace"`
	// Object is Kind/name.
	Object   string `json:"object"`
	Source   string `json:"source"`
	Reason   string `json:"reason"`
	Released bool   `json:"released,omitempty"`
}

type failure struct {
	Member  string `json:"member"`
	Message string `json:"message"`
}

func newReport(all []*holdings, warnings []string) *report {
	r := &report{Orphans: []orphan{}, Failures: []failure{}, Warnings: append([]string{}, warnings...)}
	for _, h := range all {
		r.Orphans = append(r.Orphans, h.orphans...)
		for _, err := range h.errs {
			r.Failures = append(r.Failures, failure{h.name, err.Error()})
		}
	}
	return r
}

func (r *report) released() (n int) {
	for _, o := range r.Orphans {
		if o.Released {
			n++
		}
	}
	return n
}

func (r *report) err() (err error) {
	for _, f := range r.Failures {
		err = errors.Join(err, fmt.Errorf("member %s: %s", f.Member, f.Message))
	}
	return err
}

func (r *report) write(env *cli.Env) error {
	if len(r.Orphans) == 0 {
		if len(r.Failures) == 0 {
			env.Note("No orphans were found.")
		}
		return nil
	}
	w := tabwriter.NewWriter(env.Out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "MEMBER\tNAMESPACE\tOBJECT\tREASON")
	for _, o := range r.Orphans {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", cli.Line(o.Member), cli.Line(o.Namespace), cli.Line(o.Object), o.Reason)
	}
	return w.Flush()
}
