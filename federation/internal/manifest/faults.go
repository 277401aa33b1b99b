package manifest

import (
	"fmt"
	"slices"
	"strings"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Errors collects what is wrong with an input, in any order.
type Errors []error

// AddFields adds each of errs.
func (f *Errors) AddFields(errs field.ErrorList) {
	for _, err := range errs {
		*f = append(*f, err)
	}
}

// Err returns the faults as one error, or nil. Its text doesn't depend on their order, so a status that
// quotes it stays as it is.
func (f Errors) Err() error {
	return utilerrors.NewAggregate(slices.SortedFunc(slices.Values(f), func(a, b error) int {
		return strings.Compare(a.Error(), b.Error())
	}))
}

// EntryError makes err start with the entry of a spec that it is about, and with the entry's object as far as
// that is known: "spec.manifests[2] (ResourceQuota/default): ...".
func EntryError(entry string, ref Ref, err error) error {
	switch {
	case ref.Kind == "":
		return fmt.Errorf("%s: %w", entry, err)
	case ref.Name == "":
		return fmt.Errorf("%s (%s): %w", entry, ref.Kind, err)
	}
	return fmt.Errorf("%s (%s): %w", entry, ref, err)
}
