package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAtollctlAsAPluginOfKubectl(t *testing.T) {
	e := newEnv(t)
	e.start()
	e.join(eu)
	name, bin := e.federated(spec{}, 1), e.TempDir()
	for _, link := range []string{"kubectl-atoll", "kubectl_complete-atoll"} {
		e.check(os.Symlink(atollctlBinary, filepath.Join(bin, link)))
	}
	kubectl := func(e *env, kubeconfigs []string, args ...string) outcome {
		cmd := exec.CommandContext(e.ctx, fleet.Kubectl, args...)
		cmd.Env = append(cmd.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "KUBECONFIG="+strings.Join(kubeconfigs, ":"), "KUBECACHEDIR="+bin)
		return e.outcomeOf(cmd)
	}
	admin := []string{fleet.Kubeconfig}
	member := e.writeFile("kubeconfig", e.kubeconfig(eu), 0o600)
	dead := e.writeFile("kubeconfig", e.kubeconfig(host, func(s *server, _ *user) { s.Server = e.deadEndpoint() }), 0o600)
	const found = "1 of 1 member Ready"

	e.run("it spells itself as the plugin, and passes its status on", func(e *env) {
		kubectl(e, admin, "atoll", "status").want(0, found)
		kubectl(e, admin, "atoll", "approve", name).want(1, "kubectl atoll explain fedns/"+name)
		kubectl(e, admin, "atoll", "explain").want(2, "kubectl atoll explain --help")
	})

	e.run("it finds the host by kubectl's rules", func(e *env) {
		list := []string{filepath.Join(bin, "absent"), member, fleet.Kubeconfig}
		kubectl(e, list, "atoll", "status").want(1, eu.Endpoint+" has no Atoll", "kubectl atoll init")
		kubectl(e, list, "atoll", "status", "--context", "host").want(0, found)
		kubectl(e, list, "atoll", "status", "--context", "nowhere").want(1, `"nowhere"`)
		kubectl(e, []string{dead}, "atoll", "status", "--kubeconfig", fleet.Kubeconfig).want(0, found)
		kubectl(e, admin, "atoll", "status", "--kubeconfig", member, "--context", "host").want(1, `"host"`)
	})

	e.run("a host that is dead, or refuses the credential", func(e *env) {
		for _, args := range [][]string{{"status"}, {"status", "--watch"}, {"pause", "--all"}, {"federate", "team"}} {
			kubectl(e, []string{dead}, append([]string{"atoll"}, args...)...).want(1, "can't be reached")
		}
		expired := e.writeFile("kubeconfig", e.kubeconfig(host, func(_ *server, u *user) { u.Token = "expired" }), 0o600)
		kubectl(e, []string{expired}, "atoll", "status").want(1, "refuses your credential")
	})

	e.run("version", func(e *env) {
		var versions struct{ Client, Controller string }
		kubectl(e, admin, "atoll", "version", "-o", "json").want(0).decode(&versions)
		e.wantEqual("whether both are known", true, versions.Client != "" && versions.Controller != "")
		kubectl(e, []string{dead}, "atoll", "version").want(0, "controller-manager unknown", "warning")
	})

	e.run("completion", func(e *env) {
		const noOffers = ":4\n"
		complete := func(kubeconfigs []string, args ...string) outcome {
			return kubectl(e, kubeconfigs, append([]string{"__complete", "atoll"}, args...)...)
		}
		complete(admin, "explain", "fedns/te").want(0, "fedns/"+name+"\n")
		complete(admin, "pause", "members", "").want(0, "eu\n").wantNot(name)
		e.wantEqual("the offers after the only name", noOffers, complete(admin, "approve", name, "").want(0).stdout)
		complete(admin, "status", "--member", "").want(0, "eu\n")
		complete(admin, "status", "--context", "").want(0, "us\n")
		complete([]string{member, fleet.Kubeconfig}, "status", "--context=host", "").want(0, name+"\n")
		e.wantEqual("the offers of a dead host", noOffers, complete([]string{dead}, "approve", "").want(0).stdout)
	})
}
