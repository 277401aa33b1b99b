package orphans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/ctl/internal/inspect"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// holdings are the marked objects of one member.
type holdings struct {
	name    string
	api     *inspect.Member
	objects []delivery.Marked
	orphans []orphan
	errs    []error
}

// search reads the host once more after the members. A source that comes later still writes to its objects, and
// then their release fails, so no object in use loses its marks.
func (o *options) search(ctx context.Context, host *cli.Host) (*report, error) {
	s, err := inspect.Load(ctx, o.env, host)
	if err != nil {
		return nil, err
	}
	all, err := o.choose(s)
	if err != nil {
		return nil, err
	}
	o.each(all, "Searching the members", func(h *holdings) { o.list(ctx, host, s, h) })
	if s, err = inspect.Load(ctx, o.env, host); err != nil {
		return nil, err
	}

	r := &report{Orphans: []orphan{}, Failures: []failure{}, Warnings: []string{}}
	if doubt := s.Doubt(); doubt != "" {
		r.Warnings = append(r.Warnings, doubt)
	}
	outlooks, doubtful := s.Foresee(nil), sets.New[string]()
	for _, h := range all {
		h.judge(s, outlooks, doubtful)
	}
	if doubtful.Len() > 0 {
		r.Warnings = append(r.Warnings, "passed over, since their sources are invalid, select no member, or go by a region that is unknown: "+text.List(sets.List(doubtful)))
	}
	if o.release {
		o.each(all, "Releasing", func(h *holdings) { h.release(ctx) })
	}
	for _, h := range all {
		r.Orphans = append(r.Orphans, h.orphans...)
		for _, err := range h.errs {
			r.Failures = append(r.Failures, failure{h.name, err.Error()})
		}
	}
	return r, ctx.Err()
}

func (o *options) each(all []*holdings, doing string, work func(*holdings)) {
	defer o.env.Progress(doing).Done()
	cli.Each(all, cli.MembersAtOnce, func(_ int, h *holdings) { work(h) })
}

// choose leaves duplicates out: through one, everything in its cluster would seem to be placed elsewhere.
func (o *options) choose(s *inspect.State) (chosen []*holdings, err error) {
	known := sets.KeySet(s.Clusters).Union(sets.KeySet(o.dialer.Contexts))
	names := known
	if o.members != nil {
		names = sets.New(o.members...)
	}
	for _, name := range sets.List(names) {
		if !known.Has(name) {
			return nil, fmt.Errorf("there is no member %q; for a cluster that was unjoined, add --member-context %[1]s=CONTEXT", name)
		}
		if c := s.Clusters[name]; c == nil || o.members != nil || inspect.ReadyReason(c) != v1alpha1.ReasonDuplicateCluster {
			chosen = append(chosen, &holdings{name: name})
		}
	}
	return chosen, nil
}

func (o *options) list(ctx context.Context, host *cli.Host, s *inspect.State, h *holdings) {
	var err error
	if h.api, err = o.dialer.Dial(ctx, host, s, h.name); err != nil {
		h.errs = append(h.errs, err)
		return
	}
	for _, kind := range append(s.Kinds.WithCopies(), manifest.Namespace) {
		objects, err := delivery.ListMarked(ctx, h.api, s.Controller.FederationName, kind)
		if err != nil {
			h.errs = append(h.errs, fmt.Errorf("its objects of kind %s can't be listed: %s", kind.Kind, h.api.Describe(err)))
		}
		h.objects = append(h.objects, slices.DeleteFunc(objects, func(object delivery.Marked) bool {
			return object.Source() == "" || object.Metadata.DeletionTimestamp != nil || len(o.namespaces) > 0 && !slices.Contains(o.namespaces, object.Namespace())
		})...)
	}
	slices.SortFunc(h.objects, func(a, b delivery.Marked) int {
		return cmp.Or(cmp.Compare(a.Namespace(), b.Namespace()), a.Compare(b.Ref))
	})
}

// judge finds the orphans, and adds to doubtful the namespaces of which it can't tell.
func (h *holdings) judge(s *inspect.State, outlooks map[string]namespace.Outlook, doubtful sets.Set[string]) {
	if h.api == nil {
		return
	}
	if err := checkIdentity(s, h.name, h.api.ID); err != nil {
		h.errs = append(h.errs, err)
		return
	}
	for _, object := range h.objects {
		reason, unsure := unjoined, false
		if member := s.Clusters[h.name]; member != nil {
			reason, unsure = judge(object, member, s.Sources, outlooks)
		}
		if unsure {
			doubtful.Insert(object.Namespace())
		}
		if reason != "" {
			h.orphans = append(h.orphans, orphan{Member: h.name, Namespace: object.Namespace(), Object: object.String(), Source: string(object.Source()), Reason: reason, marked: object})
		}
	}
}

// checkIdentity makes sure that no other Cluster stands for the cluster that answered, whose objects would then
// be judged by the wrong placement.
func checkIdentity(s *inspect.State, name, id string) error {
	for other, c := range s.Clusters {
		if other != name && cli.IDOf(c) == id && inspect.ReadyReason(c) != v1alpha1.ReasonDuplicateCluster {
			return errors.New("the server is the member " + other)
		}
	}
	if c := s.Clusters[name]; c != nil && cli.IDOf(c) != id {
		return fmt.Errorf("the server is cluster %s, and the member is known as %s", id, cmp.Or(cli.IDOf(c), "none yet"))
	}
	return nil
}

// release goes through each namespace's contents before the Namespace, and stops at a failure there, so that what
// is still marked can still be managed.
func (h *holdings) release(ctx context.Context) {
	failed := sets.New[string]()
	for i := range slices.Backward(h.orphans) {
		o := &h.orphans[i]
		if failed.Has(o.Namespace) {
			continue
		}
		err := release(ctx, o.marked)
		if o.Released = err == nil; o.Released {
			continue
		}
		failed.Insert(o.Namespace)
		h.errs = append(h.errs, fmt.Errorf("%s in %s was not released: %s", o.Object, o.Namespace, h.api.Describe(err)))
		if _, isSilent := errors.AsType[*url.Error](err); isSilent {
			return
		}
	}
}
