package install

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/test/expect"
)

// wantWords fails unless got mentions some words, or is nil if there are none.
func wantWords(t *testing.T, got error, words string) {
	t.Helper()
	if (got == nil) != (words == "") || got != nil && !strings.Contains(got.Error(), words) {
		t.Errorf("got the error %v, want %q", got, words)
	}
}

func emptySite() *site {
	return &site{env: &cli.Env{Namespace: "ns"}, hostID: "host-id"}
}

func siteWith(flags string) *site {
	s := emptySite()
	s.deployment = &appsv1.Deployment{}
	s.deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "sidecar"}, {Name: "manager", Image: "old", Args: strings.Fields(flags)}}
	return s
}

func siteOfLease(published config.Config) *site {
	s := emptySite()
	s.controller = cli.Controller{Config: published, Published: true}
	return s
}

func named(federation string) config.Config {
	s := config.Default()
	s.FederationName = federation
	return s
}

func TestEverySettingButTheElectionIsRecovered(t *testing.T) {
	before, err := config.ParseManager([]string{
		"--paused", "--deletion-delay=90m", "--max-pending-deletions=0", "--namespace-kinds=ConfigMap,Service", "--federate-all-namespaces",
		"--ignored-metadata-prefixes=", "--credential-namespaces=a,b", "--cluster-health-path=/readyz", `--allowed-exec-plugins="/a,b",/c`,
		"--allow-insecure-members", "--leader-elect=false", "--workload-kinds=", "--eviction-rate=0.001", "--unhealthy-cluster-threshold=0",
	})
	expect.Equal(t, "error", nil, err)
	want := before.Settings()
	after, err := config.ParseManager(siteOfLease(want).recovered().words())
	expect.Equal(t, "error", nil, err)
	want.LeaderElect = true
	expect.Equal(t, "settings", want, after.Settings())
}

func TestFlagsAreLaidOverTheInstall(t *testing.T) {
	const base = "--namespace=ns --http-address=:10253"
	careful, running := named(""), siteWith(base)
	careful.Paused, careful.DeletionDelay.Duration, careful.MaxPendingDeletions = true, time.Hour, 1
	running.controller = siteOfLease(careful).controller
	older := named("")
	older.WorkloadKinds = nil
	for name, c := range map[string]struct {
		site          *site
		options       initOptions
		want, refusal string
	}{
		"a first install":               {emptySite(), initOptions{image: "new", federation: "prod"}, "new " + base + " --federation-name=prod", ""},
		"a first install without image": {emptySite(), initOptions{}, "", "--image"},
		"nothing is given":              {siteWith("--paused " + base + " --federation-name prod -v 2"), initOptions{}, "old --paused " + base + " --federation-name prod -v 2", ""},
		"the default name is given":     {siteWith(base), initOptions{federation: "host-id"}, "old " + base, ""},
		"a flag keeps its place":        {siteWith(base + " -v 2 --paused"), initOptions{args: []string{"--v=3"}}, "old " + base + " --v=3 --paused", ""},
		"a list is replaced whole": {
			siteWith(base + " --allowed-exec-plugins=a --allowed-exec-plugins=b"), initOptions{args: []string{"--allowed-exec-plugins=c", "--allowed-exec-plugins=d"}},
			"old " + base + " --allowed-exec-plugins=c --allowed-exec-plugins=d", "",
		},
		"a flag of another release":      {siteWith(base + " --gone=1"), initOptions{}, "", "--drop-controller-arg"},
		"is dropped":                     {siteWith(base + " --gone=1"), initOptions{dropped: []string{"gone"}}, "old " + base, ""},
		"a misspelt flag is dropped":     {siteWith(base + " --paused"), initOptions{dropped: []string{"pause"}}, "", "no flag --pause"},
		"flags that contradict":          {siteWith(base + " --leader-elect-renew-deadline=12s"), initOptions{args: []string{"--leader-elect-lease-duration=11s"}}, "", "must be longer"},
		"only the Lease knows the name":  {siteOfLease(named("prod")), initOptions{image: "new"}, "new " + base + " --federation-name=prod", ""},
		"the Lease has the default name": {siteOfLease(named("host-id")), initOptions{image: "new"}, "new " + base, ""},
		"the Lease's flags yield to those given": {
			siteOfLease(careful), initOptions{image: "new", args: []string{"--deletion-delay=2h"}, dropped: []string{"max-pending-deletions"}},
			"new " + base + " --paused=true --deletion-delay=2h", "",
		},
		"and to a Deployment":                          {running, initOptions{}, "old " + base, ""},
		"a Lease from before workloads turns none off": {siteOfLease(older), initOptions{image: "new"}, "new " + base, ""},
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := c.options.objects(c.site)
			if wantWords(t, err, c.refusal); err != nil {
				return
			}
			var deployment appsv1.Deployment
			wantWords(t, json.Unmarshal(objects[len(objects)-1].manifest, &deployment), "")
			manager := deployment.Spec.Template.Spec.Containers[0]
			if got := manager.Image + " " + strings.Join(manager.Args, " "); got != c.want || manager.Name != containerName {
				t.Errorf("the container %s has %q, want %q", manager.Name, got, c.want)
			}
		})
	}
}

func TestPullRightsAreKeptAndNeverWidenedUnasked(t *testing.T) {
	const rights, confined = "ClusterRole ClusterRoleBinding", "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ClusterRole ClusterRoleBinding"
	for name, c := range map[string]struct {
		installed, given string
		noPolicies       bool
		want, kept       string
	}{
		"a first install":            {"", "", false, confined, ""},
		"an earlier choice":          {rightsNone, "", false, "", rightsNone},
		"is taken back":              {rightsNone, rightsConfined, false, confined, ""},
		"a host that can't confine":  {"", "", true, "", ""},
		"gets them if that is asked": {"", rightsUnconfined, true, rights, rightsUnconfined},
	} {
		t.Run(name, func(t *testing.T) {
			var warnings strings.Builder
			s := emptySite()
			s.pullRights, s.noPolicies, s.env.Err = c.installed, c.noPolicies, &warnings
			objects, err := (&initOptions{image: "new", pullRights: c.given}).objects(s)
			wantWords(t, err, "")
			var kinds []string
			for _, o := range objects {
				if o.Name == pullName {
					kinds = append(kinds, o.Kind)
				}
			}
			expect.Equal(t, "kinds", c.want, strings.Join(kinds, " "))
			expect.Equal(t, "what is kept", c.kept, ofKind(objects, "ClusterRole")[0].Annotations[annotationPullRights])
			expect.Equal(t, "a warning", c.noPolicies && c.given == "", strings.Contains(warnings.String(), "Pull members can't join"))
		})
	}
}

func TestWhatInitRefuses(t *testing.T) {
	newer := siteOfLease(config.Config{Version: "v1.3.0"})
	for name, c := range map[string]struct {
		site    *site
		options initOptions
		want    string
	}{
		"the same name":               {siteWith("--federation-name=prod"), initOptions{federation: "prod"}, ""},
		"another name":                {siteWith("--federation-name=prod"), initOptions{federation: "test"}, "Conflict"},
		"a name for the default":      {siteWith(""), initOptions{federation: "test"}, "name is host-id"},
		"another than the Lease's":    {siteOfLease(config.Config{FederationName: "prod"}), initOptions{federation: "test"}, "name is prod"},
		"a rename that is asked for":  {siteWith(""), initOptions{federation: "test", allowRename: true}, ""},
		"older CRDs":                  {newer, initOptions{crdsOnly: true}, "could drop fields"},
		"older CRDs with an image":    {newer, initOptions{image: "old"}, ""},
		"a controller of no version":  {siteOfLease(config.Config{Version: "devel"}), initOptions{}, ""},
		"CRDs beside a Helm release":  {&site{release: "atoll -n ns"}, initOptions{crdsOnly: true}, ""},
		"a Deployment that is unlike": {&site{deployment: &appsv1.Deployment{}}, initOptions{}, "no container"},
	} {
		t.Run(name, func(t *testing.T) { wantWords(t, c.options.checkSite(c.site, "v1.2.0"), c.want) })
	}
}

func TestWrongFlags(t *testing.T) {
	for want, o := range map[string]initOptions{
		"a whole flag":          {args: []string{"deletion-delay=5m"}},
		"unknown flag":          {args: []string{"--delay=5m"}},
		"needs an argument":     {args: []string{"--deletion-delay"}},
		"invalid argument":      {args: []string{"--deletion-delay=soon"}},
		"--atoll-namespace":     {args: []string{"--namespace=x"}},
		"own --federation-name": {dropped: []string{"--federation-name"}},
		"given to both":         {args: []string{"--paused"}, dropped: []string{"paused"}},
		`="a b"`:                {federation: "a b"},
		"Unconfined, None":      {pullRights: "off"},
		"must look like":        {image: "https://registry.example.com/atoll"},
		"make image":            {format: cli.YAML},
		"nothing to wait for":   {format: cli.YAML, wait: true},
	} {
		o.timeout = 1
		wantWords(t, o.check(), want)
	}
}

func TestTheNamespaceIsHonouredEverywhere(t *testing.T) {
	objects, err := wish{namespace: "ns", image: "new", credentialNamespaces: []string{"vault", "ns", "vault"}}.render()
	wantWords(t, err, "")
	var inVault []string
	for _, o := range objects {
		spelled := string(o.manifest)
		if strings.Contains(spelled, config.DefaultNamespace) || strings.Contains(spelled, "placeholder") || o.GetNamespace() == "vault" && strings.Contains(spelled, "leases") {
			t.Errorf("%s is %s", describe(o), spelled)
		}
		if o.Kind != kindDefinition && !isOurs(o) {
			t.Errorf("%s lacks the label by which uninstall knows it", describe(o))
		}
		if o.GetNamespace() == "vault" {
			inVault = append(inVault, o.Kind)
		}
	}
	if got := strings.Join(inVault, " "); got != "Role RoleBinding" {
		t.Errorf("the namespace of credentials gets %q", got)
	}
}
