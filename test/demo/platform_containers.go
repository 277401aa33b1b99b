package main

import (
	"context"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/internal/dockerfleet"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// containers is the platform on which the API servers and the pods are Docker containers.
type containers struct {
	*demo
	docker *dockerfleet.Fleet
}

func (p *containers) start(ctx context.Context, members []string) (_ *localfleet.Fleet, err error) {
	p.docker, err = dockerfleet.Start(ctx, members, os.Stdout)
	if err != nil {
		return nil, err
	}
	return p.docker.Fleet, nil
}

func (p *containers) close() error {
	return p.docker.Close()
}

func (p *containers) install(ctx context.Context, flags string) error {
	return p.run(ctx,
		fmt.Sprintf("atollctl init --image %s %s --wait", p.docker.Images.Atoll(), flags),
		"kubectl -n "+systemNamespace+" get pods")
}

func (p *containers) joinPush(ctx context.Context, m member, command string) error {
	return p.run(ctx, command+" --member-endpoint "+p.docker.PodEndpoint(m.name))
}

func (p *containers) joinPull(ctx context.Context, m member, command string) error {
	return p.run(ctx,
		command+" --host-endpoint "+p.docker.PodEndpoint(p.fleet.Host.Name)+" --wait",
		"kubectl --context "+m.name+" -n "+systemNamespace+" get pods")
}

func (p *containers) appImage() string {
	return p.docker.Images.App()
}

func (p *containers) breakApp(ctx context.Context, m member) (undo func(), err error) {
	pods, err := m.cluster.Client.CoreV1().Pods(appNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		path := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:8080/proxy/fail", pod.Namespace, pod.Name)
		if err := p.run(ctx, fmt.Sprintf("kubectl --context %s create --raw %s -f %s", m.name, path, os.DevNull)); err != nil {
			return nil, err
		}
	}
	return func() {}, nil
}

func (p *containers) describe() string {
	return "A fake kubelet runs each pod as a container. See them with docker ps, and read them with atollctl logs blog/web."
}

func (p *containers) printLogs() {
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	for _, c := range []*localfleet.Cluster{p.fleet.Host, p.fleet.Cluster(pullMember)} {
		client := c.Client.CoreV1().Pods(systemNamespace)
		pods, err := client.List(ctx, metav1.ListOptions{})
		if err != nil {
			fmt.Fprintf(os.Stderr, "\nThe pods of %s can't be listed: %v\n", c.Name, err)
			continue
		}
		for _, pod := range pods.Items {
			log, _ := client.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx) // The body of a failure says why.
			fmt.Fprintf(os.Stderr, "\nThe log of %s ends:\n%s\n", pod.Name, logTail(string(log)))
		}
	}
}
