package get

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
	"github.com/atoll-federation/atoll/util/text"
)

// answer is the result of a query in one member.
type answer struct {
	member fanout.Member
	// err is set if the member could not be read in full. If the user may read only some kinds, pages has those.
	err   error
	pages []page
	// unserved has the targets whose kind the member lacks, and notFound those whose object it lacks.
	unserved, notFound []target
}

func (a answer) isUsable() bool {
	return a.err == nil || len(a.pages) > 0
}

// page is one response. It has either a table or objects.
type page struct {
	kind       schema.GroupKind
	namespaced bool
	// amongKinds is true if the query asks for other kinds too.
	amongKinds bool
	table      metav1.Table
	objects    []unstructured.Unstructured
}

// collect passes count answers to flush, in batches that are sorted by member. A usable answer waits at most patience
// for the others.
func collect(answers <-chan answer, count int, patience time.Duration, flush func([]answer)) {
	for count > 0 {
		var batch []answer
		var deadline <-chan time.Time
		for waiting := true; waiting && count > 0; {
			select {
			case a := <-answers:
				count--
				batch = append(batch, a)
				if deadline == nil && a.isUsable() {
					deadline = time.After(patience)
				}
			case <-deadline:
				waiting = false
			}
		}
		slices.SortFunc(batch, func(a, b answer) int { return cmp.Compare(a.member.Name, b.member.Name) })
		flush(batch)
	}
}

// conclude reports what the members lack, and returns the command's result. Something that only some members have is no
// error. Neither is it known to be missing while a member that could have it has failed.
func (o *options) conclude(all []answer) error {
	read := slices.DeleteFunc(slices.Clone(all), func(a answer) bool { return a.err != nil })
	var errs []error
	for _, t := range o.query.targets {
		unserved := membersThat(read, func(a answer) bool { return slices.Contains(a.unserved, t) })
		lacking := membersThat(read, func(a answer) bool { return slices.Contains(a.unserved, t) || slices.Contains(a.notFound, t) })
		switch {
		case len(unserved) == len(all):
			errs = append(errs, fmt.Errorf("no member serves the kind %q: kubectl api-resources lists a cluster's kinds", t.kind))
		case len(lacking) == 0, t.name != "" && o.ignoreNotFound:
			continue
		case len(lacking) == len(all):
			errs = append(errs, fmt.Errorf("no member has %s%s", t, o.place(read)))
		case t.name == "":
			o.env.Note("The kind %s is not served in %s.", t, text.List(lacking))
		default:
			o.env.Note("There is no %s in %s.", t, text.List(lacking))
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	if len(read) > 0 && o.query.targets[0].name == "" && o.query.asTable && !o.output.printed {
		o.env.Note("No objects found%s.", o.place(read))
	}
	return fanout.Outcome(len(all)-len(read), len(all))
}

func membersThat(answers []answer, matches func(answer) bool) (names []string) {
	for _, a := range answers {
		if matches(a) {
			names = append(names, a.member.Name)
		}
	}
	slices.Sort(names)
	return names
}

// place names the namespace for a message, if it has limited the query.
func (o *options) place(answers []answer) string {
	for _, a := range answers {
		if !o.query.allNamespaces && slices.ContainsFunc(a.pages, func(p page) bool { return p.namespaced }) {
			return " in the namespace " + o.query.namespace
		}
	}
	return ""
}

// qualifiedName returns an object's name as kubectl get -o name prints it, for example deployment.apps/web.
func qualifiedName(kind schema.GroupKind, name string) string {
	return strings.ToLower(kind.String()) + "/" + name
}
