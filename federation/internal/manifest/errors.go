package manifest

import (
	"fmt"
	"slices"
	"strings"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Errors collects the errors of one input, in any order.
type Errors []error

// AddFields adds a list of field errors.
func (e *Errors) AddFields(errs field.ErrorList) {
	for _, err := range errs {
		*e = append(*e, err)
	}
}

// Err returns the errors as one error, or nil if there are none. It sorts them, so that a status that contains the text
// does not change from one sync to the next.
func (e Errors) Err() error {
	return utilerrors.NewAggregate(slices.SortedFunc(slices.Values(e), func(a, b error) int {
		return strings.Compare(a.Error(), b.Error())
	}))
}

// EntryError prefixes err with the path of an entry in a spec and, as far as it is known, the entry's object. An
// example is "spec.manifests[2] (ResourceQuota/default): ...".
func EntryError(entry string, ref Ref, err error) error {
	switch {
	case ref.Kind == "":
		return fmt.Errorf("%s: %w", entry, err)
	case ref.Name == "":
		return fmt.Errorf("%s (%s): %w", entry, ref.Kind, err)
	}
	return fmt.Errorf("%s (%s): %w", entry, ref, err)
}
