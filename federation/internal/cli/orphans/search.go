package orphans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// holdings are the marked objects of one member.
type holdings struct {
	name string
	api  *inspect.Member
	// objects are narrowed by each judgement to the orphans.
	objects []delivery.Marked
	orphans []orphan
	paused  bool
	errs    []error
}

// gather lists the marked objects of the chosen members.
func (o *options) gather(ctx context.Context, host *cli.Host) ([]*holdings, error) {
	s, err := inspect.Load(ctx, o.env, host)
	if err != nil {
		return nil, err
	}
	all, err := o.choose(s)
	o.each(all, "Searching the members", func(h *holdings) { o.list(ctx, host, s, h) })
	return all, err
}

// judgeAll reads the host anew, so that it knows every source that the objects can have come from.
func (o *options) judgeAll(ctx context.Context, host *cli.Host, all []*holdings) (warnings []string, err error) {
	s, err := inspect.Load(ctx, o.env, host)
	if err == nil {
		err = s.LoadShortWay(ctx, host)
	}
	if err != nil {
		return nil, err
	}
	if doubt := s.Doubt(); doubt != "" {
		warnings = append(warnings, doubt)
	}
	known, doubtful := know(s), sets.New[string]()
	for _, h := range all {
		h.judge(known, doubtful)
	}
	if doubtful.Len() > 0 {
		why := "their sources are invalid, select no member, or go by a region that is unknown"
		if s.WorkloadsError != nil {
			why += ", or are workloads, which you may not list"
		} else if len(s.Workloads) > 0 {
			why += ", or are workloads without a current status"
		}
		warnings = append(warnings, "passed over, since "+why+": "+text.List(sets.List(doubtful)))
	}
	return warnings, nil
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
		h.errs = append(h.errs, fmt.Errorf("not searched: %w", err))
		return
	}
	baseline := append(s.Config.NamespaceKinds.WithCopies(), manifest.Namespace)
	isBaseline := func(kind schema.GroupKind) bool { return slices.Contains(baseline, kind) }
	for _, kind := range slices.Concat(baseline, slices.DeleteFunc(slices.Clone(s.Config.WorkloadKinds), isBaseline)) {
		objects, err := delivery.ListMarked(ctx, h.api, s.Controller.FederationName, kind)
		// A member that was joined for namespaces alone has not granted the kinds of workloads.
		if err != nil && (isBaseline(kind) || len(s.Workloads) > 0 || !apierrors.IsForbidden(err)) {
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
func (h *holdings) judge(s knowledge, doubtful sets.Set[string]) {
	objects, member := h.objects, s.Clusters[h.name]
	h.objects, h.orphans, h.paused = nil, nil, s.Controller.Paused || member != nil && member.Spec.Paused
	if h.api == nil {
		return
	}
	if err := cmp.Or(checkIdentity(s.State, h.name, h.api.ID), checkElection(member)); err != nil {
		h.api, h.errs = nil, append(h.errs, err)
		return
	}
	for _, object := range objects {
		reason, unsure := unjoined, false
		if member != nil {
			reason, unsure = s.judge(object, member)
		}
		if unsure {
			doubtful.Insert(object.Namespace())
		}
		if reason != "" {
			h.objects = append(h.objects, object)
			h.orphans = append(h.orphans, orphan{Member: h.name, Namespace: object.Namespace(), Object: object.String(), Source: string(object.Source()), Reason: reason})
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

// checkElection makes sure that a Pull member's objects are this host's to judge. The hosts of a federation share
// its marks, so whatever only the other one wishes would seem an orphan.
func checkElection(member *v1alpha1.Cluster) error {
	if member != nil && standing.AgentOf(member).FollowsAnother() {
		return errors.New("not searched: it follows another host, whose sources would seem gone from here; run this command on that host")
	}
	return nil
}
