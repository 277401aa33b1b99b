package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	// secondLease has a member Disconnected after 3 s and not Ready after 5 s. hourLease never runs out in a test.
	secondLease = "--lease-duration=1s"
	hourLease   = "--lease-duration=1h"
	// actorPace leaves an actor with a secondLease much room on a busy machine.
	actorPace = 250 * time.Millisecond
)

// actor plays the agent of a Pull member that has no cluster behind it, with the credential that join gives an agent.
type actor struct {
	e                   *env
	name, namespace, id string
	kube                kubernetes.Interface
	api                 typed.FederationV1alpha1Interface
	// beats counts those that the host has taken.
	beats atomic.Int64
}

// hostCredential registers a Pull member, and returns the file with its agent's credential.
func (e *env) hostCredential(name string, flags ...string) string {
	e.Helper()
	path := filepath.Join(e.TempDir(), "host")
	e.atollctl(append([]string{"join", name, "--mode=pull", "--write-host-kubeconfig", path}, flags...)...).want(0)
	return path
}

// newActor registers an unpinned member, which has not said a word yet.
func (e *env) newActor(name, lease string) *actor {
	e.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", e.hostCredential(name, lease))
	e.check(err)
	config.QPS = -1
	a := &actor{
		e: e, name: name, namespace: v1alpha1.MemberNamespace(name), id: string(uuid.NewUUID()),
		kube: kubernetes.NewForConfigOrDie(config), api: e.atollAPI(config),
	}
	e.eventually("the rights and the Lease of "+name, func() error { return a.patchLease(`{}`) })
	return a
}

// readyActor has an hourLease, and is Ready after one beat.
func (e *env) readyActor(name string) *actor {
	e.Helper()
	a := e.newActor(unique(name), hourLease)
	a.announce()
	e.check(a.beat(time.Now()))
	e.awaitMember(a.name, "Healthy")
	e.awaitCondition(a.name, "ImportsResources", "True/ElectedLeader")
	return a
}

// beatingActor has a secondLease and is Ready. Its clock gives each renewTime.
func (e *env) beatingActor(name string, clock func() time.Time) (a *actor, stop func()) {
	e.Helper()
	a = e.newActor(unique(name), secondLease)
	a.announce()
	stop = a.keepBeating(clock)
	e.awaitMember(a.name, "Healthy")
	e.awaitCondition(a.name, "ImportsResources", "True/ElectedLeader")
	return a, stop
}

func (e *env) atollAPI(config *rest.Config) typed.FederationV1alpha1Interface {
	e.Helper()
	client, err := clientset.NewForConfig(config)
	e.check(err)
	return client.FederationV1alpha1()
}

func (e *env) idOf(c *testbed.Cluster) string {
	e.Helper()
	return string(e.namespace(c, metav1.NamespaceSystem).UID)
}

// announce says that the member is healthy and follows the host.
func (a *actor) announce() {
	a.e.Helper()
	a.e.check(a.announceAs(a.name))
}

// announceAs applies, since only so can RBAC hold a creation to one name.
func (a *actor) announceAs(name string) error {
	a.e.Helper()
	body := a.e.inJSON(v1alpha1.MemberClusterAnnounce{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "MemberClusterAnnounce"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.MemberClusterAnnounceSpec{ClusterID: a.id, LeaderClusterID: a.e.idOf(host), KubernetesVersion: "v1.34.0"},
	})
	_, err := a.api.MemberClusterAnnounces(a.namespace).Patch(a.e.ctx, name, types.ApplyPatchType, []byte(body), metav1.PatchOptions{FieldManager: "e2e"})
	return err
}

func (a *actor) patchAnnounce(patch string) error {
	_, err := a.api.MemberClusterAnnounces(a.namespace).Patch(a.e.ctx, a.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

func (a *actor) patchWorkStatus(source, patch string) error {
	_, err := a.api.Works(a.namespace).Patch(a.e.ctx, workOf(source), types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	return err
}

// report replaces the status of a source's Work.
func (a *actor) report(source string, status v1alpha1.WorkStatus) error {
	patch, err := json.Marshal([]map[string]any{{"op": "add", "path": "/status", "value": status}})
	if err == nil {
		_, err = a.api.Works(a.namespace).Patch(a.e.ctx, workOf(source), types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

func (a *actor) patchLease(patch string) error {
	ctx, cancel := context.WithTimeout(a.e.ctx, waitLimit)
	defer cancel()
	return a.kube.CoordinationV1().RESTClient().Patch(types.MergePatchType).MaxRetries(0).
		Namespace(a.namespace).Resource("leases").Name(v1alpha1.HeartbeatLease).Body([]byte(patch)).Do(ctx).Error()
}

func (a *actor) beat(renewTime time.Time) error {
	err := a.patchLease(fmt.Sprintf(`{"spec":{"holderIdentity":%q,"renewTime":%q}}`, a.id, renewTime.UTC().Format(metav1.RFC3339Micro)))
	if err == nil {
		a.beats.Add(1)
	}
	return err
}

// keepBeating goes on, whatever the host answers, until stop or the end of the test.
func (a *actor) keepBeating(clock func() time.Time) (stop func()) {
	stopped := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			_ = a.beat(clock())
			select {
			case <-stopped:
				return
			case <-time.After(actorPace):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopped)
		beating.Wait()
	})
	a.e.Cleanup(stop)
	return stop
}

// beatFor is the clock of tests that show that nothing happens: it returns after the beats of at least so long.
func (a *actor) beatFor(d time.Duration) {
	a.e.Helper()
	want := a.beats.Load() + int64(d/actorPace) + 1
	a.e.eventually("more beats of "+a.name, func() error { return unless(a.beats.Load() >= want, "it has had %d of %d", a.beats.Load(), want) })
}

func workOf(source string) string {
	return "federatednamespace." + source
}

// heartbeatsOf is the series in which the host counts a member's beats.
func heartbeatsOf(member string) string {
	return fmt.Sprintf(`atoll_member_heartbeats_total{member=%q}`, member)
}

func (e *env) storedMember(name string) *v1alpha1.Cluster {
	e.Helper()
	cluster, err := clusters.Get(e.ctx, name, metav1.GetOptions{})
	e.check(err)
	return cluster
}

// rememberMembers returns a check that no Cluster of these has been written since. It can't miss a transition,
// however brief, as a watch would while the host is away.
func (e *env) rememberMembers(names ...string) (wantUntouched func(*env)) {
	e.Helper()
	was := map[string]*v1alpha1.Cluster{}
	for _, name := range names {
		was[name] = e.storedMember(name)
	}
	return func(e *env) {
		e.Helper()
		for name := range was {
			e.wantEqual("member "+name, was[name], e.storedMember(name))
		}
	}
}

// awaitCondition waits for a member's condition to be "Status/Reason", or "absent", and to mention some words.
func (e *env) awaitCondition(name, conditionType, want string, mentions ...string) *v1alpha1.Cluster {
	e.Helper()
	return e.awaitConditionOn(clusters, name, conditionType, want, mentions...)
}

func (e *env) awaitConditionOn(api typed.ClusterInterface, name, conditionType, want string, mentions ...string) (cluster *v1alpha1.Cluster) {
	e.Helper()
	e.eventually(fmt.Sprintf("%s of member %s to be %s %q", conditionType, name, want, mentions), func() (err error) {
		if cluster, err = api.Get(e.ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		c := meta.FindStatusCondition(cluster.Status.Conditions, conditionType)
		if c == nil {
			return unless(want == "absent", "the status is %+v", cluster.Status)
		}
		ok := string(c.Status)+"/"+c.Reason == want && c.ObservedGeneration == cluster.Generation
		for _, words := range mentions {
			ok = ok && strings.Contains(c.Message, words)
		}
		return unless(ok, "at generation %d the status is %+v", cluster.Generation, cluster.Status)
	})
	return cluster
}

// awaitWork waits for a source's Work for a member to exist and, if given, to be as wanted.
func (e *env) awaitWork(on *testbed.Cluster, member, source string, wanted func(*v1alpha1.Work) bool) (work *v1alpha1.Work) {
	e.Helper()
	works := e.atollAPI(on.Config).Works(v1alpha1.MemberNamespace(member))
	e.eventually(fmt.Sprintf("the Work of %s for %s", source, member), func() (err error) {
		if work, err = works.Get(e.ctx, workOf(source), metav1.GetOptions{}); err != nil {
			return err
		}
		return unless(wanted == nil || wanted(work), "at generation %d it has the removal %v and the status %+v", work.Generation, work.Spec.Removal, work.Status)
	})
	return work
}

// together runs subtests side by side. They mostly wait for leases, so -parallel need not limit them.
func (e *env) together(tests map[string]func(*env)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { e.run(name, test) })
	}
	running.Wait()
}
