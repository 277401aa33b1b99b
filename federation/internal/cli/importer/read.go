package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/memberclient"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

const pageSize = "500"

// chooseMembers returns the sorted names of the members to read. It skips duplicate Clusters, in which nothing is placed.
func (o *options) chooseMembers(host *snapshot.Snapshot) (chosen []string, err error) {
	named := slices.Sorted(maps.Keys(o.connector.Contexts))
	if o.members != nil {
		named = append(named, o.members.ClusterNames...)
	}
	for _, name := range named {
		if err := host.CheckExists(ref.Member.Named(name)); err != nil {
			return nil, err
		}
	}
	rule, errs := placement.Compile(o.members, field.NewPath("members"))
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	for _, name := range slices.Sorted(maps.Keys(host.Clusters)) {
		member := model.MemberFromCluster(host.Clusters[name])
		if !rule.Matches(member) {
			continue
		}
		if member.IsDuplicate() {
			o.filter.leftOut.add(duplicateMember, name, "")
		} else {
			chosen = append(chosen, name)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no member is selected; %s status lists the members", o.env.Program)
	}
	return chosen, nil
}

// readMembers returns what there is to import in the chosen members. It fails unless it can read them all.
func (o *options) readMembers(ctx context.Context, host *cli.Host, hostState *snapshot.Snapshot) (namespaces, error) {
	members, err := o.chooseMembers(hostState)
	if err != nil {
		return nil, err
	}
	defer o.env.Progress("Reading the members").Done()
	found := make([]map[string]objects, len(members))
	errs := make([]error, len(members))
	cli.ForEach(members, cli.MaxConcurrentMembers, func(i int, member string) {
		client, err := o.connector.ConnectVerified(ctx, host, hostState, member)
		if err == nil {
			found[i], err = o.filter.read(member, func(kind schema.GroupKind, visit visitFunc) error {
				return list(ctx, client, kind, visit)
			})
		}
		if err != nil {
			errs[i] = fmt.Errorf("member %s: %w", member, err)
		}
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	imported := namespaces{}
	for i, member := range members {
		for name, contents := range found[i] {
			imported.put(name, member, contents)
		}
	}
	return imported, nil
}

// visitFunc is called for each item of a list. It may modify the item.
type visitFunc func(*unstructured.Unstructured)

// list visits a member's objects of a kind in all namespaces, page by page. A member that doesn't serve the kind has none.
func list(ctx context.Context, client *memberclient.Client, kind schema.GroupKind, visit visitFunc) error {
	failure := func(err error) error {
		return fmt.Errorf("its objects of kind %s can't be listed: %s", kind, client.Describe(err))
	}
	path, version, err := apply.ListPath(ctx, client, kind)
	if err != nil {
		return failure(err)
	}
	if path == "" {
		return nil
	}
	for next := ""; ; {
		result := client.REST().Get().AbsPath(path).Param("limit", pageSize).Param("continue", next).Do(ctx)
		if err := result.Error(); err != nil {
			return failure(err)
		}
		body, _ := result.Raw() // its error is that of the result
		var page unstructured.UnstructuredList
		if err := page.UnmarshalJSON(body); err != nil || page.GetKind() == "Status" {
			// The decoder's error would quote the whole response.
			return failure(errors.New("the response is not a list"))
		}
		for i := range page.Items {
			page.Items[i].SetGroupVersionKind(kind.WithVersion(version))
			visit(&page.Items[i])
		}
		next = page.GetContinue()
		if next == "" {
			return nil
		}
	}
}

// read returns, by namespace, what there is to import in one member.
func (f *filter) read(member string, list func(schema.GroupKind, visitFunc) error) (map[string]objects, error) {
	found := map[string]objects{}
	err := list(manifest.Namespace, func(u *unstructured.Unstructured) {
		if f.acceptsNamespace(member, u) {
			found[u.GetName()] = objects{namespaceRef: f.namespaceDocument(u)}
		}
	})
	if err != nil {
		return nil, err
	}

	var invalid []error
	for _, kind := range f.host.Config.NamespaceKinds {
		if f.exclusions.coverKind(kind) {
			f.leftOut.add(excluded, "every "+kind.Kind, "")
			continue
		}
		err := list(kind, func(u *unstructured.Unstructured) {
			contents := found[u.GetNamespace()]
			if contents == nil {
				return
			}
			doc, err := f.document(u)
			if err != nil {
				invalid = append(invalid, err)
			} else if doc != nil {
				contents[refOf(u)] = doc
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, refusal(invalid)
}
