package federate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/retry"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/util/text"
)

type writer struct {
	*options
	env  *cli.Env
	host *cli.Host
	// fleet is as it was before the first write.
	fleet   standing.Fleet
	ignored manifest.Ignored
}

// checkProfiles catches a typo before it is stored, since federate could not correct it afterwards.
func (w writer) checkProfiles(ctx context.Context) error {
	for _, name := range w.spec.Profiles {
		if _, err := w.host.Atoll.NamespaceProfiles().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return ref.Profile.Named(name).NotFound(w.env.Names(ctx, cli.NamespaceProfiles))
		}
	}
	return nil
}

// checkPlacement does the same for a placement that selects none of the members that there are.
func (w writer) checkPlacement() error {
	rule, errs := placement.Compile(w.spec.Placement, field.NewPath("placement"))
	var candidates []model.Member
	for _, m := range w.fleet.Members {
		candidates = append(candidates, m.Candidate())
	}
	if w.wait && len(candidates) > 0 && !slices.ContainsFunc(candidates, func(c model.Member) bool { return rule.Evaluate(c) == placement.Placed }) {
		return fmt.Errorf("not created, since its placement selects no member (for %s: %s); correct it, or give --wait=false for members that are yet to join",
			candidates[0].Name, cli.Line(rule.Explain(candidates[0])))
	}
	if names := rule.Unregistered(candidates); len(names) > 0 {
		w.env.Warn("--member names what has not joined: %s", text.List(names))
	}
	return errs.ToAggregate()
}

// write creates a source, or confirms the one that exists.
func (w writer) write(ctx context.Context, wish *v1alpha1.FederatedNamespace) error {
	overtaken := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, overtaken, func() error {
		source, err := w.host.Atoll.FederatedNamespaces().Get(ctx, wish.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return w.create(ctx, wish)
		case err != nil:
			return w.host.Explain(err)
		case source.DeletionTimestamp != nil:
			return fmt.Errorf("it is being deleted; see %s explain %s", w.env.Program, ref.Source.Named(wish.Name))
		}
		return w.confirm(ctx, source, wish.Spec)
	})
}

func (w writer) create(ctx context.Context, wish *v1alpha1.FederatedNamespace) error {
	var hostLabels map[string]string
	// The Namespace only makes for advice, so the right to read it is not needed.
	if namespace, err := w.host.Kube.CoreV1().Namespaces().Get(ctx, wish.Name, metav1.GetOptions{}); err == nil {
		hostLabels = namespace.Labels
	}
	if hostLabels[v1alpha1.LabelFederate] == "true" {
		return fmt.Errorf("the host's Namespace has the label %s=true, so the controller-manager makes this source itself; if it doesn't, see kubectl events --for namespace/%s", v1alpha1.LabelFederate, wish.Name)
	}
	if err := w.checkPlacement(); err != nil {
		return err
	}
	if _, err := w.host.Atoll.FederatedNamespaces().Create(ctx, wish, metav1.CreateOptions{FieldManager: cli.FieldManager}); err != nil {
		return plainCause(w.host.Explain(err))
	}
	w.env.Say("%s created", ref.Source.Named(wish.Name))

	left := w.ignored.Filter(hostLabels)
	if maps.DeleteFunc(left, func(key, value string) bool { return wish.Spec.Labels[key] == value }); len(left) > 0 {
		w.env.Note("The labels of the host's Namespace %s are not copied (%s). Add them to the source's spec.labels; or, to follow that Namespace, delete this source and label it %s=true.",
			wish.Name, text.List(slices.Sorted(maps.Keys(left))), v1alpha1.LabelFederate)
	}
	return nil
}

// plainCause drops what the API server puts before the message of a rule for the whole object.
func plainCause(err error) error {
	if _, cause, found := strings.Cut(err.Error(), `<nil>: Invalid value: `); found && apierrors.IsInvalid(err) {
		return errors.New(strings.TrimPrefix(cause, `"object": `))
	}
	return err
}

// confirm changes nothing but the conflict policy: even one more profile can replace objects in the members.
func (w writer) confirm(ctx context.Context, source *v1alpha1.FederatedNamespace, wish spec) error {
	name := ref.Source.Named(source.Name)
	if err := compare(source, wish, w.env.Program); err != nil {
		return err
	}
	if wish.ConflictPolicy == "" || wish.ConflictPolicy == source.Spec.ConflictPolicy {
		w.env.Say("%s unchanged", name)
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"conflictPolicy":%q}}`, source.ResourceVersion, wish.ConflictPolicy)
	_, err := w.host.Atoll.FederatedNamespaces().Patch(ctx, source.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: cli.FieldManager})
	if err == nil {
		w.env.Say("%s now has conflictPolicy: %s", name, wish.ConflictPolicy)
	}
	return w.host.Explain(err)
}
