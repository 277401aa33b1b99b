package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/atoll-federation/atoll/test/internal/kubelet"
	"github.com/atoll-federation/atoll/test/localfleet"
	"github.com/atoll-federation/atoll/util/text"
)

// processes is the platform that needs no Docker. No pod runs on it.
type processes struct {
	*demo
	kubelets map[string]*kubelet.Kubelet
	// localPods are the controller-manager, and then the agent.
	localPods []*localPod
}

func (p *processes) start(ctx context.Context, members []string) (*localfleet.Fleet, error) {
	fleet, err := localfleet.Start(ctx, localfleet.Options{Members: members, Progress: os.Stdout})
	if err != nil {
		return nil, err
	}
	p.kubelets = map[string]*kubelet.Kubelet{}
	for _, c := range fleet.Members {
		p.kubelets[c.Name] = kubelet.New(c.Client, false)
		p.kubelets[c.Name].Break(kubelet.Match{Image: missingImage})
		go p.kubelets[c.Name].Run(ctx)
	}
	return fleet, nil
}

func (p *processes) close() error {
	for _, s := range p.localPods {
		s.process.Kill()
	}
	return p.fleet.Close()
}

func (p *processes) install(ctx context.Context, flags string) error {
	if err := p.run(ctx, "atollctl init --image registry.example.com/atoll:demo "+flags); err != nil {
		return err
	}
	p.act("\nThese clusters have no kubelets, so no pod starts. In its place, the controller-manager runs as a local\n" +
		"process, with the Deployment's flags and a token of its ServiceAccount.")
	manager, err := p.startLocalPod(ctx, p.fleet.Host, "atoll-controller-manager", "controller-manager")
	if err != nil {
		return err
	}
	return p.await(ctx, "it answers on /readyz", respondsOK(manager.url+"/readyz"))
}

func (p *processes) joinPush(ctx context.Context, _ member, command string) error {
	return p.run(ctx, command)
}

func (p *processes) joinPull(ctx context.Context, m member, command string) error {
	say("Here it will run on this machine, so the warning about the address doesn't apply.")
	if err := p.run(ctx, command); err != nil {
		return err
	}
	p.act("\nThe agent runs as a local process too, with its Deployment's flags, ServiceAccount and Secret.")
	_, err := p.startLocalPod(ctx, m.cluster, "atoll-agent-"+m.name, "member-agent")
	return err
}

func (p *processes) appImage() string {
	return "registry.example.com/web:1"
}

func (p *processes) breakApp(_ context.Context, m member) (undo func(), err error) {
	pods := kubelet.Match{Namespace: appNamespace}
	p.kubelets[m.name].Break(pods)
	return func() { p.kubelets[m.name].Fix(pods) }, nil
}

func (p *processes) describe() string {
	lines := []string{"No container runs: a fake kubelet marks the pods as ready."}
	for _, s := range p.localPods {
		lines = append(lines,
			fmt.Sprintf("The %s has its metrics at %s/metrics, and its log in %s", s.binary, s.url, text.ShellQuote(s.logPath)))
	}
	return strings.Join(lines, "\n")
}

func (p *processes) printLogs() {
	for _, s := range p.localPods {
		fmt.Fprintf(os.Stderr, "\nThe %s's log ends:\n%s\n", s.binary, logTail(s.process.Log()))
	}
}
