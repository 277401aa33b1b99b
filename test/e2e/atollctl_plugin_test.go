package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func TestAtollctlAsAPluginOfKubectl(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager()
	e.Join(eu)
	name, bin := e.FederateAndWait(spec{}, 1), e.TempDir()
	for _, link := range []string{"kubectl-atoll", "kubectl_complete-atoll"} {
		e.NoError(os.Symlink(e.Binary("atollctl"), filepath.Join(bin, link)))
	}
	kubectl := func(e *framework.Env, kubeconfigs []string, args ...string) framework.Result {
		cmd := exec.CommandContext(e.Ctx, fleet.Kubectl, args...)
		cmd.Env = append(cmd.Environ(), "PATH="+bin+":"+os.Getenv("PATH"),
			"KUBECONFIG="+strings.Join(kubeconfigs, ":"), "KUBECACHEDIR="+bin)
		return e.RunCommand(cmd)
	}
	admin := []string{fleet.Kubeconfig}
	member := e.WriteFile("kubeconfig", e.Kubeconfig(eu), 0o600)
	dead := e.WriteFile("kubeconfig", e.Kubeconfig(host, func(s *server, _ *user) { s.Server = e.DeadEndpoint() }), 0o600)
	const found = "1 of 1 member Ready"

	e.Run("it spells itself as the plugin, and passes its status on", func(e *framework.Env) {
		kubectl(e, admin, "atoll", "status").Want(0, found)
		kubectl(e, admin, "atoll", "approve", name).Want(1, "kubectl atoll explain fedns/"+name)
		kubectl(e, admin, "atoll", "explain").Want(2, "kubectl atoll explain --help")
	})

	e.Run("it finds the host by kubectl's rules", func(e *framework.Env) {
		list := []string{filepath.Join(bin, "absent"), member, fleet.Kubeconfig}
		kubectl(e, list, "atoll", "status").Want(1, eu.Endpoint+" doesn't have Atoll installed", "kubectl atoll init")
		kubectl(e, list, "atoll", "status", "--context", "host").Want(0, found)
		kubectl(e, list, "atoll", "status", "--context", "nowhere").Want(1, `"nowhere"`)
		kubectl(e, []string{dead}, "atoll", "status", "--kubeconfig", fleet.Kubeconfig).Want(0, found)
		kubectl(e, admin, "atoll", "status", "--kubeconfig", member, "--context", "host").Want(1, `"host"`)
	})

	e.Run("a host that is dead, or refuses the credential", func(e *framework.Env) {
		for _, args := range [][]string{{"status"}, {"status", "--watch"}, {"pause", "--all"}, {"federate", "team"}} {
			kubectl(e, []string{dead}, append([]string{"atoll"}, args...)...).Want(1, "can't be reached")
		}
		expired := e.WriteFile("kubeconfig", e.Kubeconfig(host, func(_ *server, u *user) { u.Token = "expired" }), 0o600)
		kubectl(e, []string{expired}, "atoll", "status").Want(1, "rejected your credentials")
	})

	e.Run("version", func(e *framework.Env) {
		var versions struct{ Client, Controller string }
		kubectl(e, admin, "atoll", "version", "-o", "json").Want(0).Decode(&versions)
		e.WantEqual("whether both are known", true, versions.Client != "" && versions.Controller != "")
		kubectl(e, []string{dead}, "atoll", "version").Want(0, "controller-manager unknown", "warning")
	})

	e.Run("completion", func(e *framework.Env) {
		const noOffers = ":4\n"
		complete := func(kubeconfigs []string, args ...string) framework.Result {
			return kubectl(e, kubeconfigs, append([]string{"__complete", "atoll"}, args...)...)
		}
		complete(admin, "explain", "fedns/te").Want(0, "fedns/"+name+"\n")
		complete(admin, "pause", "members", "").Want(0, "eu\n").WantNot(name)
		e.WantEqual("the offers after the only name", noOffers, complete(admin, "approve", name, "").Want(0).Stdout)
		complete(admin, "status", "--member", "").Want(0, "eu\n")
		complete(admin, "status", "--context", "").Want(0, "us\n")
		complete([]string{member, fleet.Kubeconfig}, "status", "--context=host", "").Want(0, name+"\n")
		e.WantEqual("the offers of a dead host", noOffers, complete([]string{dead}, "approve", "").Want(0).Stdout)
	})
}
