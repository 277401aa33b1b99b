package e2e

import (
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func TestAgentIsConfined(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManagerNoElection()
	e.SetSecret("credential", framework.TokenCredential(us))
	own, other := e.ReadyFakeAgent("own"), e.ReadyFakeAgent("other")
	source := framework.UniqueName("team")
	e.Federate(source,
		spec{Copies: []v1alpha1.Copy{e.SetSecretOrigin(e.NewOriginNamespace(), "regcred", secretData{"token": []byte("x")})}})
	work := e.AwaitWork(host, own.Name, source, nil)
	e.AwaitWork(host, other.Name, source, nil)

	names := strings.NewReplacer(
		"$atoll", "/apis/"+v1alpha1.SchemeGroupVersion.String(), "$leases", "/apis/coordination.k8s.io/v1", "$rbac",
		"/apis/rbac.authorization.k8s.io/v1",
		"$mine", "namespaces/"+own.Namespace, "$theirs", "namespaces/"+other.Namespace,
		"$me", own.Name, "$them", other.Name, "$work", work.Name, "$source", source,
	)
	send := func(method, path string) error {
		path, query, _ := strings.Cut(names.Replace(path), "?")
		request := own.Kube.CoreV1().RESTClient().Verb(method).AbsPath(path)
		if key, value, ok := strings.Cut(query, "="); ok {
			request.Param(key, value).Param("timeoutSeconds", "1")
		}
		if method == http.MethodPatch {
			request.SetHeader("Content-Type", "application/merge-patch+json").Body([]byte(`{}`))
		}
		return request.Do(e.Ctx).Error()
	}

	e.Run("it has what an agent needs", func(e *framework.Env) {
		e.NoError(send("GET", "$atoll/$mine/works"))
		e.NoError(send("GET", "/api/v1/$mine/secrets"))
		e.NoError(send("PATCH", "$atoll/$mine/works/$work/status"))
		e.NoError(send("PATCH", "$atoll/$mine/memberclusterannounces/$me"))
		e.NoError(send("PATCH", "$leases/$mine/leases/heartbeat"))
	})
	e.Run("it has nothing else", func(e *framework.Env) {
		for methods, paths := range map[string][]string{
			"GET": {
				"$atoll/works", "$atoll/$theirs/works", "$atoll/$theirs/works?watch=true",
				"$atoll/memberclusterannounces", "$leases/leases",
				"/api/v1/secrets", "/api/v1/$theirs/secrets", "/api/v1/$theirs/secrets?watch=true",
				"/api/v1/namespaces/atoll-system/secrets",
				"$atoll/clusters", "$atoll/federatednamespaces", "$atoll/namespaceprofiles", "/api/v1/namespaces",
			},
			"GET PUT PATCH DELETE": {
				"$atoll/$theirs/works/$work", "$atoll/$theirs/works/$work/status", "/api/v1/$theirs/secrets/$work",
				"$atoll/$theirs/memberclusterannounces/$them", "$leases/$theirs/leases/heartbeat",
				"$atoll/clusters/$them", "$atoll/clusters/$them/status", "$atoll/federatednamespaces/$source",
				"/api/v1/namespaces/atoll-system/secrets/credential",
				"$leases/namespaces/atoll-system/leases/" + framework.ControllerName,
			},
			"PUT PATCH DELETE": {
				"$atoll/clusters/$me", "$atoll/clusters/$me/status", "$atoll/$mine/works/$work", "/api/v1/$mine/secrets/$work",
				"$atoll/$mine/memberclusterannounces/$me/status", "$atoll/$mine/memberclusterannounces/$them",
				"$rbac/$mine/roles/agent", "$rbac/$mine/rolebindings/agent", "/api/v1/$mine/serviceaccounts/agent",
				"/api/v1/$mine",
			},
			"POST DELETE": {
				"$atoll/clusters", "$atoll/federatednamespaces", "$atoll/$mine/works", "$atoll/$theirs/works",
				"$atoll/$theirs/memberclusterannounces",
				"$atoll/$mine/memberclusterannounces", "$leases/$mine/leases", "/api/v1/$mine/secrets",
				"/api/v1/$mine/pods", "$rbac/$mine/rolebindings",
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
	e.Run("a Work's status is no way to the rest of it", func(e *framework.Env) {
		e.NoError(own.PatchWorkStatus(source,
			`{"metadata":{"annotations":{"atoll.dev/answer":"yes"},"labels":{"a":"b"},"finalizers":["example.com/hold"]},
			"spec":{"namespace":"kube-system","copiesRevision":null,"removal":{"clusterID":"x","scope":"Namespace"}},"status":{"settled":true}}`))
		now := e.AwaitWork(host, own.Name, source, func(w *v1alpha1.Work) bool { return w.Status.Settled })
		now.ResourceVersion, now.ManagedFields, now.Status = work.ResourceVersion, work.ManagedFields, work.Status
		e.WantEqual("the Work", work, now)
	})
	e.Run("an announce is no way to change the host's response", func(e *framework.Env) {
		announces := e.AtollClient(host.Config).MemberClusterAnnounces(own.Namespace)
		e.NoError(own.PatchAnnounce(`{"status":{"clusterID":"forged","federation":"forged"}}`))
		announce, err := announces.Get(e.Ctx, own.Name, metav1.GetOptions{})
		e.NoError(err)
		if announce.Status.ClusterID == "forged" || announce.Status.Federation == "forged" {
			e.Errorf("the agent has written the status %+v", announce.Status)
		}
	})
	e.Run("it can't speak for another", func(e *framework.Env) {
		wantUnchanged := e.SnapshotMembers(other.Name)
		if err := own.AnnounceAs(other.Name); !apierrors.IsForbidden(err) {
			e.Errorf("announcing under the other's name gave %v, want it forbidden", err)
		}
		e.NoError(own.PatchAnnounce(`{"spec":{"clusterID":"` + other.ClusterID + `"}}`))
		e.AwaitMember(own.Name, "IdentityMismatch", other.Name)
		wantUnchanged(e)
	})
}
