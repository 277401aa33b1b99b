package delivery

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestUnmanagedReplicas(t *testing.T) {
	f := newWorkloadFixture(t)
	f.UnmanagedReplicas = true
	app := web(3, "v1")
	wantReplicas := func(when, want string) {
		t.Helper()
		expect.Equal(t, "replicas "+when, want, f.field(app, "spec", "replicas"))
	}
	f.sync(app)
	wantReplicas("at creation", "3")
	f.deliver(f.bundle(web(5, "v1")))
	f.wantWrites()
	f.sync(web(5, "v2"))
	wantReplicas("after an update", "3")

	f.patch(app, `{"spec": {"replicas": 7}}`, "scale")
	f.awaitHealth("0% Deployment/web: 0 of 7 pods are ready")
	f.runPods(app, 7)
	f.awaitHealth("7/7 rolled out")
	f.resync()
	f.wantWrites()
	f.sync(web(5, "v3"))
	wantReplicas("after scaling and an update", "7")

	f.delete(app)
	f.awaitHealth("0% Deployment/web: 0 of 5 pods are ready")
	wantReplicas("when it is created again", "5")

	f.UnmanagedReplicas = false
	f.sync(web(2, "v3"))
	wantReplicas("once managed", "2")
	f.patch(app, `{"spec": {"replicas": 9}}`, "scale")
	f.awaitField(app, "2", "spec", "replicas")
}

func TestDroppedReplicasAreNotReset(t *testing.T) {
	f := newWorkloadFixture(t)
	f.sync(web(3, "v1"))
	for _, version := range []string{"v2", "v3"} {
		app := web(3, version)
		app.Content = manifest.WithReplicas(app.Content, nil)
		f.sync(app)
		expect.Equal(t, "replicas", "3", f.field(app, "spec", "replicas"))
	}
	f.resync()
	f.wantWrites()
}

const podSpec = `
        serviceAccountName: web
        securityContext: {}
        hostNetwork: false
        tolerations: [{key: spot, operator: Exists}]
        topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]
        imagePullSecrets: [{name: regcred}]
        initContainers: []
        volumes: [{name: tmp, emptyDir: {}}, {name: config, configMap: {name: it, defaultMode: 420}}]
        containers:
        - name: web
          image: web:1
          args: [--port, "8080"]
          ports: [{containerPort: 8080}, {containerPort: 53, protocol: UDP}, {containerPort: 53}]
          env: [{name: EMPTY, value: ""}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          envFrom: [{configMapRef: {name: it}}]
          resources: {requests: {cpu: 0.1, memory: 1024Mi}, limits: {}}
          readinessProbe: {httpGet: {port: 8080}, initialDelaySeconds: 0}
          volumeMounts: [{name: tmp, mountPath: /tmp}]`

func application() []manifest.Object {
	const template = `
    template:
      metadata: {labels: {app: web}, annotations: {}}
      spec:` + podSpec
	const once, selector = template + "\n        restartPolicy: Never", "\n    selector: {matchLabels: {app: web}}"
	scaler := object("HorizontalPodAutoscaler/web", `
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 60}}`)
	scaler.Version = "v2"
	return []manifest.Object{
		scaler, pvc, object("ServiceAccount/web", "automountServiceAccountToken: false"),
		object("Deployment/web", "spec:\n    strategy: {}"+selector+template),
		object("DaemonSet/web", "spec:"+selector+template),
		object("StatefulSet/web", `spec:
    serviceName: web
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`+selector+template),
		object("Job/web", "spec:\n    backoffLimit: 0"+once),
		object("CronJob/web", "spec:\n schedule: '@daily'\n jobTemplate:\n  spec:"+once),
		object("Service/web", "spec: {type: NodePort, selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}, {name: dns, port: 53, protocol: UDP}]}"),
		object("Ingress/web", "spec: {rules: [{host: web.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}"),
		object("PodDisruptionBudget/web", "spec: {maxUnavailable: 25%, selector: {matchLabels: {app: web}}}"),
	}
}

func TestApplicationIsQuietAndKeepsWhatTheMemberGaveIt(t *testing.T) {
	f := newWorkloadFixture(t)
	objects := application()
	f.deliver(f.bundle(objects...))
	f.resync()
	expect.Equal(t, "writes", len(objects), len(f.session.TakeRequests("apply")))

	service, serviceAccount := object("Service/web", ""), object("ServiceAccount/web", "")
	f.patch(pvc, `{"spec": {"volumeName": "pv-1"}}`)
	f.patch(serviceAccount, `{"secrets": [{"name": "added"}]}`)
	f.patch(web(1, ""), `{"metadata": {"annotations": {"deployment.kubernetes.io/revision": "1"}}}`)
	given := func() []string {
		return []string{f.field(service, "spec", "clusterIP"), f.field(service, "spec", "ports"),
			f.field(pvc, "spec", "volumeName"), f.field(serviceAccount, "secrets")}
	}
	before := given()
	f.resync()
	f.wantWrites()

	// kubectl rollout restart takes over the empty map in the manifest. Atoll needs one write to share it again.
	f.patch(web(1, ""), `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}`)
	generation := f.get(web(1, "")).GetGeneration()
	f.resync()
	f.session.TakeRequests()
	f.resync()
	f.wantWrites()
	expect.Equal(t, "the generation after a restart", generation, f.get(web(1, "")).GetGeneration())

	f.Evicted = true // which updates every object
	f.deliver(f.bundle(objects...))
	wantStrings(t, "what the member gave", given(), before...)
	f.resync()
	f.await()
	expect.Equal(t, "writes", len(objects), len(f.session.TakeRequests("apply")))
}
