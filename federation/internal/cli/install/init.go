package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

var errNoImage = errors.New("give --image: none is published, so build one in Atoll's source with make image IMAGE=registry.example.com/atoll:v1, and push it")

func (o *initOptions) run(ctx context.Context, env *cli.Env) error {
	if o.format.IsSet() {
		return o.print(env)
	}
	s, err := connect(env)
	if err != nil {
		return err
	}
	if err := s.survey(ctx); err != nil {
		return err
	}
	if err := o.checkSite(s, config.BuildVersion()); err != nil {
		return err
	}
	objects, err := o.objects(s)
	if err != nil {
		return err
	}
	steps, err := s.prepare(ctx, objects)
	if err != nil {
		return err
	}

	o.tellRecovered(s)
	crds := len(ofKind(objects, kindDefinition))
	if err := s.applyAll(ctx, steps[:crds]); err != nil {
		return err
	}
	if err := s.awaitDefinitions(ctx, objects[:crds], o.timeout); err != nil || o.crdsOnly {
		return err
	}
	if err := s.applyAll(ctx, steps[crds:]); err != nil {
		return err
	}
	strays, err := s.strays(ctx, objects)
	if err != nil {
		return err
	}
	if err := s.remove(ctx, strays...); err != nil {
		return err
	}
	return o.finish(ctx, s)
}

func (o *initOptions) print(env *cli.Env) error {
	objects, err := o.objects(&site{env: env})
	if err != nil {
		return err
	}
	manifests := make([]any, len(objects))
	for i, wanted := range objects {
		manifests[i] = wanted
	}
	return o.format.PrintObjects(env.Out, manifests...)
}

// checkSite refuses to fight another install, or to do harm that was not asked for.
func (o *initOptions) checkSite(s *site, own string) error {
	running, named := s.controller.Version, s.federation()
	switch {
	case o.image == "" && semver.IsValid(own) && semver.Compare(running, own) > 0:
		return fmt.Errorf("the controller-manager is %s, and these CRDs of %s could drop fields that it uses: upgrade %s, or give --image to go back", running, own, cli.Program)
	case o.crdsOnly:
		return nil
	case s.release != "":
		return s.helmManages("this install")
	case s.elsewhere != "":
		return fmt.Errorf("the host has Atoll in the namespace %s, and can run only one: give --atoll-namespace %[1]s to upgrade it", s.elsewhere)
	case s.deployment != nil && s.manager() == nil:
		return fmt.Errorf("the %s has no container %q: rename the controller-manager's, or delete the Deployment", cli.Describe(kindDeployment, s.deployment), containerName)
	case named != "" && o.federation != "" && o.federation != named && !o.allowRename:
		return fmt.Errorf("the federation's name is %s, and under %s every namespace that it has delivered would be a Conflict: leave --federation-name out, or add --allow-rename", named, o.federation)
	}
	return nil
}

func (s *site) helmManages(what string) error {
	return fmt.Errorf("%s is Helm's to manage: use helm upgrade %s", what, s.release)
}

// objects lays the flags over what is installed.
func (o *initOptions) objects(s *site) ([]*object, error) {
	if o.crdsOnly {
		return definitions()
	}
	w := wish{namespace: s.env.Namespace, image: o.image, args: s.recovered()}
	if manager := s.manager(); manager != nil {
		w.image, w.args = cmp.Or(o.image, manager.Image), parseArgs(manager.Args)
	}
	if w.image == "" {
		return nil, errNoImage
	}
	for _, name := range o.dropped {
		if w.args.index(name) < 0 && config.ManagerFlags().Lookup(name) == nil {
			return nil, fmt.Errorf("--drop-controller-arg: the controller-manager has no flag --%s", name)
		}
	}
	w.args = w.args.without(o.dropped...).with(parseArgs(o.args)...)
	if name := cmp.Or(o.federation, s.federation()); name != "" && name != cmp.Or(w.args.value(flagFederation), s.hostID) {
		w.args = w.args.with(arg{"--" + flagFederation + "=" + name})
	}
	parsed, err := config.ParseManager(w.args.words())
	if err != nil {
		return nil, fmt.Errorf("the controller-manager would not start; correct its flags with --controller-arg or --drop-controller-arg: %w", err)
	}
	w.credentialNamespaces = parsed.CredentialNamespaces
	if err := w.choosePullRights(o.pullRights, s); err != nil {
		return nil, err
	}
	return w.render()
}

// step is an object to apply, and the live one, which is nil if there is none.
type step struct {
	want, live *object
}

// prepare reads every object, so that nothing is written if one must be refused.
func (s *site) prepare(ctx context.Context, objects []*object) (steps []step, err error) {
	for _, want := range objects {
		live, err := s.find(ctx, want)
		switch {
		case err != nil:
			return nil, err
		case live == nil:
			err = s.checkNamespace(ctx, want.GetNamespace())
		case live.GetDeletionTimestamp() != nil && want.Kind == kindDefinition:
			err = fmt.Errorf("the %s is being deleted: finish that with %s uninstall, which leaves the members as they are", describe(live), s.env.Program)
		case live.GetDeletionTimestamp() != nil:
			err = fmt.Errorf("the %s is being deleted: wait until it is gone", describe(live))
		case s.release != "" && live.GetAnnotations()[helmRelease] != "":
			err = s.helmManages("the " + describe(live))
		case !isOurs(live) && !slices.Contains([]string{kindDefinition, kindNamespace}, want.Kind):
			err = fmt.Errorf("the host has a %s that is no part of an install: delete it, or hand it over with the label %s=%s", describe(live), labelApp, app)
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, step{want, live})
	}
	return steps, nil
}

func (s *site) checkNamespace(ctx context.Context, name string) error {
	if name == "" || name == s.env.Namespace {
		return nil
	}
	namespace, err := cli.Find(ctx, s.host.Kube.CoreV1().Namespaces().Get, name)
	if err == nil && namespace == nil {
		return fmt.Errorf("the host has no namespace %s, which is in --credential-namespaces: create it first", name)
	}
	return err
}

func (o *initOptions) tellRecovered(s *site) {
	kept := slices.DeleteFunc(s.recovered().without(o.dropped...), func(a arg) bool { return parseArgs(o.args).index(a.name()) >= 0 })
	if len(kept) > 0 && !o.crdsOnly {
		s.env.Say("There is no Deployment, so these flags are taken from the last controller-manager's Lease: %s\n"+
			"--drop-controller-arg takes one back. Flags that the Lease doesn't tell have their defaults.\n", cli.Line(strings.Join(kept.words(), " ")))
	}
}

func (o *initOptions) finish(ctx context.Context, s *site) error {
	if o.wait {
		if err := s.awaitRollout(ctx, o.timeout); err != nil {
			return err
		}
		s.env.Say("\nThe controller-manager is running.")
	} else {
		s.env.Say("\nThe manifests are applied; Atoll works once a pod is ready. To follow them: kubectl -n %s get pods --watch", s.env.Namespace)
	}
	if s.deployment == nil {
		s.env.Say("Next, add a member: %s join NAME --member-context CONTEXT", s.env.Program)
		return nil
	}
	if o.image == "" {
		s.env.Say("The image is still %s: --image changes it.", s.manager().Image)
	}
	if o.changes(flagNamespaceKinds) || o.changes(flagWorkloadKinds) {
		s.env.Say("Once the new pods run, repeat %s join for each member, to fit its role to the kinds.", s.env.Program)
	}
	return nil
}

func (o *initOptions) changes(flag string) bool {
	return parseArgs(o.args).index(flag) >= 0 || slices.Contains(o.dropped, flag)
}
