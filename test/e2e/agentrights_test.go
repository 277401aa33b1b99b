package e2e

import (
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func TestAgentIsConfined(t *testing.T) {
	e := newEnv(t)
	e.startAlone()
	e.setSecret("credential", tokenOf(us))
	own, other := e.readyActor("own"), e.readyActor("other")
	source := unique("team")
	e.federate(source, spec{Copies: []v1alpha1.Copy{e.setOrigin(e.originNamespace(), "regcred", secretData{"token": []byte("x")})}})
	work := e.awaitWork(host, own.name, source, nil)
	e.awaitWork(host, other.name, source, nil)

	names := strings.NewReplacer(
		"$atoll", "/apis/"+v1alpha1.SchemeGroupVersion.String(), "$leases", "/apis/coordination.k8s.io/v1", "$rbac", "/apis/rbac.authorization.k8s.io/v1",
		"$mine", "namespaces/"+own.namespace, "$theirs", "namespaces/"+other.namespace,
		"$me", own.name, "$them", other.name, "$work", work.Name, "$source", source,
	)
	send := func(method, path string) error {
		path, query, _ := strings.Cut(names.Replace(path), "?")
		request := own.kube.CoreV1().RESTClient().Verb(method).AbsPath(path)
		if key, value, ok := strings.Cut(query, "="); ok {
			request.Param(key, value).Param("timeoutSeconds", "1")
		}
		if method == http.MethodPatch {
			request.SetHeader("Content-Type", "application/merge-patch+json").Body([]byte(`{}`))
		}
		return request.Do(e.ctx).Error()
	}

	e.run("it has what an agent needs", func(e *env) {
		e.check(send("GET", "$atoll/$mine/works"))
		e.check(send("GET", "/api/v1/$mine/secrets"))
		e.check(send("PATCH", "$atoll/$mine/works/$work/status"))
		e.check(send("PATCH", "$atoll/$mine/memberclusterannounces/$me"))
		e.check(send("PATCH", "$leases/$mine/leases/heartbeat"))
	})
	e.run("it has nothing else", func(e *env) {
		for methods, paths := range map[string][]string{
			"GET": {
				"$atoll/works", "$atoll/$theirs/works", "$atoll/$theirs/works?watch=true", "$atoll/memberclusterannounces", "$leases/leases",
				"/api/v1/secrets", "/api/v1/$theirs/secrets", "/api/v1/$theirs/secrets?watch=true", "/api/v1/namespaces/atoll-system/secrets",
				"$atoll/clusters", "$atoll/federatednamespaces", "$atoll/namespaceprofiles", "/api/v1/namespaces",
			},
			"GET PUT PATCH DELETE": {
				"$atoll/$theirs/works/$work", "$atoll/$theirs/works/$work/status", "/api/v1/$theirs/secrets/$work",
				"$atoll/$theirs/memberclusterannounces/$them", "$leases/$theirs/leases/heartbeat",
				"$atoll/clusters/$them", "$atoll/clusters/$them/status", "$atoll/federatednamespaces/$source",
				"/api/v1/namespaces/atoll-system/secrets/credential", "$leases/namespaces/atoll-system/leases/" + controllerName,
			},
			"PUT PATCH DELETE": {
				"$atoll/clusters/$me", "$atoll/clusters/$me/status", "$atoll/$mine/works/$work", "/api/v1/$mine/secrets/$work",
				"$atoll/$mine/memberclusterannounces/$me/status", "$atoll/$mine/memberclusterannounces/$them",
				"$rbac/$mine/roles/agent", "$rbac/$mine/rolebindings/agent", "/api/v1/$mine/serviceaccounts/agent", "/api/v1/$mine",
			},
			"POST DELETE": {
				"$atoll/clusters", "$atoll/federatednamespaces", "$atoll/$mine/works", "$atoll/$theirs/works", "$atoll/$theirs/memberclusterannounces",
				"$atoll/$mine/memberclusterannounces", "$leases/$mine/leases", "/api/v1/$mine/secrets", "/api/v1/$mine/pods", "$rbac/$mine/rolebindings",
				"/api/v1/$mine/serviceaccounts/agent/token",
			},
		} {
			for _, path := range paths {
				for method := range strings.FieldsSeq(methods) {
					if err := send(method, path); !apierrors.IsForbidden(err) {
						e.Errorf("%s %s gave %v, want it forbidden", method, path, err)
					}
				}
			}
		}
	})
	e.run("a Work's status is no way to the rest of it", func(e *env) {
		e.check(own.patchWorkStatus(source, `{"metadata":{"annotations":{"atoll.dev/answer":"yes"},"labels":{"a":"b"},"finalizers":["example.com/hold"]},
			"spec":{"namespace":"kube-system","copiesRevision":null,"removal":{"clusterID":"x","scope":"Namespace"}},"status":{"settled":true}}`))
		now := e.awaitWork(host, own.name, source, func(w *v1alpha1.Work) bool { return w.Status.Settled })
		now.ResourceVersion, now.ManagedFields, now.Status = work.ResourceVersion, work.ManagedFields, work.Status
		e.wantEqual("the Work", work, now)
	})
	e.run("an announce is no way to the host's answer", func(e *env) {
		announces := e.atollAPI(host.Config).MemberClusterAnnounces(own.namespace)
		e.check(own.patchAnnounce(`{"status":{"clusterID":"forged","federation":"forged"}}`))
		announce, err := announces.Get(e.ctx, own.name, metav1.GetOptions{})
		e.check(err)
		if announce.Status.ClusterID == "forged" || announce.Status.Federation == "forged" {
			e.Errorf("the agent has written the status %+v", announce.Status)
		}
	})
	e.run("it can't speak for another", func(e *env) {
		wantUntouched := e.rememberMembers(other.name)
		if err := own.announceAs(other.name); !apierrors.IsForbidden(err) {
			e.Errorf("announcing under the other's name gave %v, want it forbidden", err)
		}
		e.check(own.patchAnnounce(`{"spec":{"clusterID":"` + other.id + `"}}`))
		e.awaitMember(own.name, "DuplicateCluster", other.name)
		wantUntouched(e)
	})
}
