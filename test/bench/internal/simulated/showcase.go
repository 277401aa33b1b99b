package simulated

import (
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
	"github.com/atoll-federation/atoll/test/bench/internal/simulator"
)

//go:embed showcase.yaml
var showcaseObjects string

var showcaseMembers = []struct{ name, env, region, zones, version string }{
	{"dublin-1", "prod", "eu-west-1", "abc", "v1.34.3"},
	{"dublin-2", "prod", "eu-west-1", "abc", "v1.34.3"},
	{"dublin-staging", "staging", "eu-west-1", "a", "v1.35.0"},
	{"frankfurt-1", "prod", "eu-central-1", "abc", "v1.34.3"},
	{"frankfurt-2", "prod", "eu-central-1", "ab", "v1.33.7"},
	{"virginia-1", "prod", "us-east-1", "abd", "v1.34.3"},
	{"virginia-2", "prod", "us-east-1", "abd", "v1.34.3"},
	{"virginia-staging", "staging", "us-east-1", "b", "v1.35.0"},
	{"oregon-1", "prod", "us-west-2", "abc", "v1.34.3"},
	{"oregon-2", "prod", "us-west-2", "bc", "v1.33.7"},
	{"tokyo-1", "prod", "ap-northeast-1", "acd", "v1.34.3"},
	{"tokyo-2", "prod", "ap-northeast-1", "ac", "v1.33.7"},
}

var showcaseNamespaces = []struct {
	names    string
	profiles []string
	// members is empty for all.
	members string
}{
	{"checkout search accounts", []string{"baseline"}, ""},
	{"payments ledger fraud", []string{"baseline", "pci"}, "dublin-1 dublin-2 frankfurt-1 virginia-1 virginia-2"},
	{"catalog reviews shipping inventory pricing notifications media support", []string{"baseline"},
		"dublin-1 dublin-staging frankfurt-1 virginia-1 virginia-staging oregon-1 tokyo-1"},
	{"invoicing consent tax returns legacy-reports", []string{"baseline"}, "dublin-1 dublin-2 frankfurt-1 frankfurt-2"},
	{"analytics training recommendations warehouse ads", []string{"baseline"}, "virginia-2 oregon-1 oregon-2"},
	{"previews load-tests sandbox", []string{"baseline"}, "dublin-staging virginia-staging"},
}

// WithShowcase calls work with the address of an atollctl ui. Its fleet has a member that is down with a failover, a
// rollout that awaits approval, and a held deletion.
func WithShowcase(ctx context.Context, o harness.Options, work func(url string) error) error {
	return withFleet(ctx, o, &report.Result{}, func(f *fleet) error {
		for _, step := range []func(context.Context) error{f.joinShowcase, f.fillShowcase, f.disturbShowcase} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		server, err := f.startUI(ctx)
		if err != nil {
			return err
		}
		defer server.Kill()
		return work(server.URL)
	}, "--max-pending-deletions=0", "--cluster-monitor-period=1s")
}

func (f *fleet) joinShowcase(ctx context.Context) error {
	var members []harness.Member
	for _, m := range showcaseMembers {
		site := &simulator.Site{Region: m.region, Version: m.version}
		for _, letter := range m.zones {
			site.Zones = append(site.Zones, m.region+string(letter))
		}
		added, err := f.sim.AddAt(site, m.name)
		if err != nil {
			return err
		}
		a := added[0]
		members = append(members,
			harness.Member{Name: a.Name, Endpoint: a.Endpoint, Token: a.Token, CA: a.CA, Labels: map[string]string{"env": m.env}})
	}
	return f.Join(ctx, members...)
}

func (f *fleet) fillShowcase(ctx context.Context) error {
	var objects strings.Builder
	err := template.Must(template.New("").Funcs(template.FuncMap{
		"deployment": func(name string) string { return fmt.Sprintf(deployment, name) },
		"inKubeSystem": func(object string) string {
			return strings.Replace(object, `"name"`, `"namespace":"kube-system","name"`, 1)
		},
	}).Parse(showcaseObjects)).Execute(&objects, nil)
	if err != nil {
		return err
	}
	if err := f.kubectl(ctx, objects.String(), "apply -f -"); err != nil {
		return err
	}
	for _, group := range showcaseNamespaces {
		spec := v1alpha1.FederatedNamespaceSpec{Profiles: group.profiles, DeletionPolicy: v1alpha1.DeletionPolicyDelete}
		if group.members != "" {
			spec.Placement = &v1alpha1.Placement{ClusterNames: strings.Fields(group.members)}
		}
		for name := range strings.FieldsSeq(group.names) {
			source := &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
			if _, err := f.Atoll.FederationV1alpha1().FederatedNamespaces().Create(ctx, source, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
	}
	return f.kubectl(ctx, "", "wait fedns,fedwl,fedaddon --all -A --for=condition=Ready")
}

func (f *fleet) disturbShowcase(ctx context.Context) error {
	const newImage = `[{"op":"add","path":"/spec/rolloutStrategy","value":"staging-first"},` +
		`{"op":"replace","path":"/spec/manifests/0/spec/template/spec/containers/0/image","value":"example.com/app:2"}]`
	err := f.kubectl(ctx, "",
		`patch nsprofile baseline --type=merge -p {"spec":{"rolloutStrategy":"staging-first"}}`,
		"-n checkout patch fedwl web --type=json -p "+newImage,
		"-n checkout wait fedwl web --for=jsonpath={.status.rollout.reason}=AwaitingApproval",
		"delete fedns legacy-reports --wait=false",
		`wait fedns legacy-reports --for=jsonpath={.status.conditions[?(@.type=="Synced")].reason}=DeletionHeld`)
	if err != nil {
		return err
	}
	if err := f.sim.Kill("tokyo-2"); err != nil {
		return err
	}
	return f.kubectl(ctx, "", "-n search wait fedwl api --for=jsonpath={.status.evictions[0].state}=Purging")
}

// kubectl runs command lines on the host. It splits each at spaces.
func (f *fleet) kubectl(ctx context.Context, stdin string, lines ...string) error {
	for _, line := range lines {
		args := strings.Fields(line)
		if slices.Contains(args, "wait") {
			args = append(args, "--timeout="+f.Timeout.String())
		}
		cmd := exec.CommandContext(ctx, f.Binaries.Kubectl, args...)
		cmd.Env = append(cmd.Environ(), "KUBECONFIG="+f.Kubeconfig, "KUBECACHEDIR="+f.Dir, "KUBERC=off")
		cmd.Stdin = strings.NewReader(stdin)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("kubectl %s: %w\n%s", line, err, output)
		}
	}
	return nil
}
