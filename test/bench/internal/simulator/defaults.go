package simulator

import (
	"cmp"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The fields that a cluster's own field managers own, in the format of managedFields.
const (
	namespaceFields = `{"f:metadata":{"f:labels":{".":{},"f:kubernetes.io/metadata.name":{}}}}`
	nodeFields      = `{"f:metadata":{"f:annotations":{".":{},"f:volumes.kubernetes.io/controller-managed-attach-detach":{}},` +
		`"f:labels":{".":{},"f:kubernetes.io/arch":{},"f:kubernetes.io/hostname":{},"f:kubernetes.io/os":{},` +
		`"f:topology.kubernetes.io/region":{},"f:topology.kubernetes.io/zone":{}}}}`
	nodeConditionFields = `{".":{},"f:lastHeartbeatTime":{},"f:lastTransitionTime":{},"f:message":{},"f:reason":{},"f:status":{},"f:type":{}}`
	nodeStatusFields    = `{"f:status":{"f:conditions":{"k:{\"type\":\"DiskPressure\"}":` + nodeConditionFields +
		`,"k:{\"type\":\"MemoryPressure\"}":` + nodeConditionFields + `,"k:{\"type\":\"PIDPressure\"}":` + nodeConditionFields +
		`,"k:{\"type\":\"Ready\"}":` + nodeConditionFields + `},"f:images":{}}}`
	rolloutConditionFields = `{".":{},"f:lastTransitionTime":{},"f:lastUpdateTime":{},"f:message":{},"f:reason":{},"f:status":{},"f:type":{}}`
	rolloutFields          = `{"f:metadata":{"f:annotations":{"f:deployment.kubernetes.io/revision":{}}},"f:status":{"f:availableReplicas":{},` +
		`"f:conditions":{".":{},"k:{\"type\":\"Available\"}":` + rolloutConditionFields + `,"k:{\"type\":\"Progressing\"}":` +
		rolloutConditionFields + `},"f:observedGeneration":{},"f:readyReplicas":{},"f:replicas":{},"f:updatedReplicas":{}}}`
)

// Site is what a member reports about itself. It has one node in each zone.
type Site struct {
	Region string
	Zones  []string
	// Version changes nothing but the gitVersion that it serves.
	Version string
}

var defaultSite = Site{Region: "simulated", Zones: []string{"simulated-a", "simulated-b", "simulated-c"}, Version: "v1.34.3+simulated"}

// seeds returns the objects of a new cluster that Atoll may read.
func seeds(site Site) (shapes []*shape) {
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
		shapes = append(shapes, newShape(namespaces, "", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: name,
			ManagedFields: []metav1.ManagedFieldsEntry{
				managed("kube-apiserver", metav1.ManagedFieldsOperationUpdate, namespaces, namespaceFields),
			},
		}}))
	}
	for _, zone := range site.Zones {
		name := "node-" + zone
		shapes = append(shapes, newShape(nodes, "", &corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: name,
			Labels: map[string]string{
				corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux", corev1.LabelHostname: name,
				corev1.LabelTopologyRegion: site.Region, corev1.LabelTopologyZone: zone,
			},
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
			ManagedFields: []metav1.ManagedFieldsEntry{
				managed("kubelet", metav1.ManagedFieldsOperationUpdate, nodes, nodeFields),
				managedStatus("kubelet", nodes, nodeStatusFields),
			},
		}}))
	}
	return shapes
}

func managedStatus(manager string, k *kind, fields string) metav1.ManagedFieldsEntry {
	entry := managed(manager, metav1.ManagedFieldsOperationUpdate, k, fields)
	entry.Subresource = "status"
	return entry
}

// fillDefaults sets the defaults that an API server sets on a Namespace, and on a plain Deployment.
func fillDefaults(o apiObject) {
	switch o := o.(type) {
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&o.ObjectMeta, corev1.LabelMetadataName, o.Name)
		o.Spec.Finalizers, o.Status.Phase = []corev1.FinalizerName{corev1.FinalizerKubernetes}, corev1.NamespaceActive
	case *appsv1.Deployment:
		setDefault(&o.Spec.Replicas, new(int32(1)))
		setDefault(&o.Spec.RevisionHistoryLimit, new(int32(10)))
		setDefault(&o.Spec.ProgressDeadlineSeconds, new(int32(600)))
		quarter := new(intstr.FromString("25%"))
		setDefault(&o.Spec.Strategy, appsv1.DeploymentStrategy{
			Type:          appsv1.RollingUpdateDeploymentStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: quarter, MaxSurge: quarter},
		})
		fillPodDefaults(&o.Spec.Template.Spec)
	}
}

func fillPodDefaults(pod *corev1.PodSpec) {
	setDefault(&pod.RestartPolicy, corev1.RestartPolicyAlways)
	setDefault(&pod.DNSPolicy, corev1.DNSClusterFirst)
	setDefault(&pod.SchedulerName, corev1.DefaultSchedulerName)
	setDefault(&pod.SecurityContext, &corev1.PodSecurityContext{})
	setDefault(&pod.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	for i := range pod.Containers {
		c := &pod.Containers[i]
		setDefault(&c.ImagePullPolicy, corev1.PullIfNotPresent)
		setDefault(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
		setDefault(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
		for j := range c.Ports {
			setDefault(&c.Ports[j].Protocol, corev1.ProtocolTCP)
		}
	}
}

func setDefault[T comparable](field *T, value T) {
	*field = cmp.Or(*field, value)
}

// setPhase gives a Deployment its generation, and what its controller writes once a rollout is done.
func setPhase(d *appsv1.Deployment, p phase) {
	d.Generation = int64(p.generation)
	if p.ready == 0 {
		return
	}
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, "deployment.kubernetes.io/revision", strconv.Itoa(int(p.ready)))
	applied, replicas := *d.ManagedFields[0].Time, *d.Spec.Replicas
	entry := managedStatus("kube-controller-manager", deployments, rolloutFields)
	entry.Time = &applied
	d.ManagedFields = append(d.ManagedFields, entry)
	condition := func(t appsv1.DeploymentConditionType, reason, message string) appsv1.DeploymentCondition {
		return appsv1.DeploymentCondition{
			Type: t, Status: corev1.ConditionTrue, LastUpdateTime: applied, LastTransitionTime: applied,
			Reason: reason, Message: message,
		}
	}
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: int64(p.ready), Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas,
		AvailableReplicas: replicas,
		Conditions: []appsv1.DeploymentCondition{
			condition(appsv1.DeploymentAvailable, "MinimumReplicasAvailable", "Deployment has minimum availability."),
			condition(appsv1.DeploymentProgressing, "NewReplicaSetAvailable",
				fmt.Sprintf("ReplicaSet %q has successfully progressed.", d.Name+"-5d8f7c9b64")),
		},
	}
}
