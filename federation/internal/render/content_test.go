package render

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// A field that nobody has thought about would reach all members at once.
func TestEverySpecFieldIsStagedOrActsAtOnce(t *testing.T) {
	actsAtOnce := []string{
		"placement", "scheduling", "failover", "paused", "rolloutStrategy", "workloadKinds",
		"conflictPolicy", "deletionPolicy", "deselectPolicy",
	}
	for _, spec := range []any{
		v1alpha1.FederatedNamespaceSpec{}, v1alpha1.FederatedWorkloadSpec{}, v1alpha1.FederatedAddonSpec{}, v1alpha1.NamespaceProfileSpec{},
	} {
		for field := range reflect.TypeOf(spec).Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if slices.Contains(contentFields, name) == slices.Contains(actsAtOnce, name) {
				t.Errorf("%T.%s must be in either contentFields or actsAtOnce", spec, field.Name)
			}
		}
	}
}
