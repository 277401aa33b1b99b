package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// maxSpecBytes leaves room for the metadata and the status in the 1.5 MiB that etcd stores by default.
const maxSpecBytes = 1280 << 10

// verify fails unless the host would accept the output, and each member would get exactly the imported objects.
func (out *output) verify(imported namespaces, cfg *config.Config) error {
	var errs []error
	profiles := map[string]*render.Profile{}
	for _, p := range out.profiles {
		profiles[p.Name] = render.NewProfile(p, cfg.NamespaceKinds)
		if err := checkSize(p.Spec, p.Spec.Labels, p.Spec.Annotations); err != nil {
			errs = append(errs, fmt.Errorf("nsprofile %s: %w", p.Name, err))
		}
	}
	for _, source := range out.sources {
		if err := verifySource(source, profiles, imported[source.Name], cfg); err != nil {
			errs = append(errs, fmt.Errorf("namespace %s: %w", source.Name, err))
		}
	}
	return refusal(errs)
}

func checkSize(spec any, labels, annotations map[string]string) error {
	if count := max(len(labels), len(annotations)); count > maxMetadataEntries {
		return fmt.Errorf("it has %d labels or annotations, and may have %d of each", count, maxMetadataEntries)
	}
	if size := len(encode(spec)); size > maxSpecBytes {
		return fmt.Errorf("its spec would be %d KiB, and the limit is %d KiB", size>>10, maxSpecBytes>>10)
	}
	return nil
}

func verifySource(
	source *v1alpha1.FederatedNamespace, profiles map[string]*render.Profile, members map[string]objects, cfg *config.Config,
) error {
	if count := len(source.Spec.Profiles); count > maxProfiles {
		return fmt.Errorf("its manifests and overrides need %d profiles, and it may have %d", count, maxProfiles)
	}
	if err := checkSize(source.Spec, source.Spec.Labels, source.Spec.Annotations); err != nil {
		return err
	}
	var used []*render.Profile
	for _, name := range source.Spec.Profiles {
		used = append(used, profiles[name])
	}
	namespace, invalid := render.NewNamespace(source, used, cfg)
	if invalid != nil {
		return errors.New(invalid.Message)
	}

	variants := map[render.Variant]objects{}
	for _, member := range sortedKeys(members) {
		variant := namespace.Contents.Variant(model.Member{Name: member}, nil)
		var err error
		if variants[variant] == nil {
			variants[variant], err = renderObjects(namespace.Contents, variant)
		}
		if err := cmp.Or(err, checkEqual(members[member], variants[variant])); err != nil {
			return fmt.Errorf("member %s: %w", member, err)
		}
	}
	return nil
}

func renderObjects(contents *render.Contents, variant render.Variant) (objects, error) {
	rendered, err := contents.Render(variant)
	all := objects{}
	for _, o := range rendered.Objects {
		if o.GroupKind == manifest.Namespace {
			o.Ref = namespaceRef
		}
		all[o.Ref] = o.Document("")
	}
	return all, err
}

func checkEqual(imported, rendered objects) error {
	for _, ref := range sortedRefs(rendered) {
		if imported[ref] == nil {
			return fmt.Errorf("it would get %s, which it doesn't have", ref)
		}
	}
	for _, ref := range sortedRefs(imported) {
		// Rendering spells out the empty fields of a NetworkPolicy, which the member doesn't store.
		want := maps.Clone(imported[ref])
		maps.Copy(want, manifest.Object{Ref: ref, Content: imported[ref]}.WithExplicitDefaults().Content)
		if !reflect.DeepEqual(want, rendered[ref]) {
			return fmt.Errorf("adopting %s would change it", ref)
		}
	}
	return nil
}
