package join

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

const (
	agentNamespace = config.DefaultNamespace
	// electionNamespace is where the agent's replicas keep their Lease.
	electionNamespace = metav1.NamespaceSystem
	agentContainer    = "agent"

	labelComponent = "app.kubernetes.io/component"
	agentComponent = "member-agent"
)

// agent is what join installs in a Pull member. All of the member's hosts share it, so its objects are marked
// with the member's name alone.
type agent struct {
	member string
}

func (a agent) name() string {
	return config.AgentName(a.member)
}

func (a agent) podLabels() labels.Set {
	return labels.Set{"app.kubernetes.io/name": "atoll", labelComponent: agentComponent, "app.kubernetes.io/instance": a.member}
}

// marks select all of the agent's objects, and no Push account of the same member.
func (a agent) marks() labels.Set {
	return labels.Set{labelJoinedAs: a.member, labelComponent: agentComponent}
}

func (a agent) owns(object metav1.Object) bool {
	return markedAlike(object, new(a.meta("")))
}

func (a agent) meta(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: a.name(), Namespace: namespace, Labels: labels.Merge(a.podLabels(), a.marks())}
}

// namespace has no marks, since others may come to use it.
func (agent) namespace() *corev1.Namespace {
	return &corev1.Namespace{TypeMeta: typeMeta(corev1.SchemeGroupVersion, "Namespace"), ObjectMeta: metav1.ObjectMeta{Name: agentNamespace}}
}

func (a agent) serviceAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{TypeMeta: typeMeta(corev1.SchemeGroupVersion, "ServiceAccount"), ObjectMeta: a.meta(agentNamespace)}
}

func (a agent) clusterRole(rules []rbacv1.PolicyRule) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{TypeMeta: typeMeta(rbacv1.SchemeGroupVersion, "ClusterRole"), ObjectMeta: a.meta(""), Rules: rules}
}

func (a agent) clusterBinding() *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		TypeMeta:   typeMeta(rbacv1.SchemeGroupVersion, "ClusterRoleBinding"),
		ObjectMeta: a.meta(""),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: a.name()},
		Subjects:   a.subjects(),
	}
}

func (a agent) subjects() []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: agentNamespace, Name: a.name()}}
}

func (a agent) electionRole() *rbacv1.Role {
	// RBAC can't limit a create to one name.
	create, hold := rule(coordinationv1.GroupName, []string{"leases"}, "create"), rule(coordinationv1.GroupName, []string{"leases"}, "get", "update")
	hold.ResourceNames = []string{a.name()}
	return &rbacv1.Role{TypeMeta: typeMeta(rbacv1.SchemeGroupVersion, "Role"), ObjectMeta: a.meta(electionNamespace), Rules: []rbacv1.PolicyRule{create, hold}}
}

func (a agent) electionBinding() *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		TypeMeta:   typeMeta(rbacv1.SchemeGroupVersion, "RoleBinding"),
		ObjectMeta: a.meta(electionNamespace),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: a.name()},
		Subjects:   a.subjects(),
	}
}

// lease is made by the agent itself.
func (a agent) lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{TypeMeta: typeMeta(coordinationv1.SchemeGroupVersion, "Lease"), ObjectMeta: a.meta(electionNamespace)}
}

// access returns the account and its rights, in the order of their making.
func (a agent) access(rules []rbacv1.PolicyRule) []object {
	return []object{a.serviceAccount(), a.clusterRole(rules), a.clusterBinding(), a.electionRole(), a.electionBinding()}
}

// shared names the objects that are no one host's, in the order of their making.
func (a agent) shared() []object {
	return slices.Concat(a.access(nil), []object{a.deployment("", nil)})
}

func (a agent) deployment(image string, positions []int) *appsv1.Deployment {
	pod := corev1.PodSpec{
		ServiceAccountName: a.name(),
		NodeSelector:       map[string]string{corev1.LabelOSStable: "linux"},
		SecurityContext:    &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		Containers:         []corev1.Container{a.container(image)},
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			TopologyKey: corev1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: &metav1.LabelSelector{MatchLabels: a.podLabels()}, MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
		}},
	}
	a.setHosts(&pod, positions)
	return &appsv1.Deployment{
		TypeMeta:   typeMeta(appsv1.SchemeGroupVersion, "Deployment"),
		ObjectMeta: a.meta(agentNamespace),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)),
			Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}},
			Selector: &metav1.LabelSelector{MatchLabels: a.podLabels()},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: a.podLabels()}, Spec: pod},
		},
	}
}

func (a agent) container(image string) corev1.Container {
	const port = "metrics"
	probe := func(path string, period int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromString(port)}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: period, TimeoutSeconds: 5}
	}
	return corev1.Container{
		Name:           agentContainer,
		Image:          image,
		Command:        []string{"/member-agent"},
		Args:           []string{"--cluster-name=" + a.member, "--http-address=:10254"},
		Ports:          []corev1.ContainerPort{{Name: port, ContainerPort: 10254, Protocol: corev1.ProtocolTCP}},
		LivenessProbe:  probe("/healthz", 20),
		ReadinessProbe: probe("/readyz", 5),
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		VolumeMounts:             []corev1.VolumeMount{{Name: hostsVolume, MountPath: hostsFolder, ReadOnly: true}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

// containerIn returns the container of a name in a pod, or nil.
func containerIn(pod *corev1.PodSpec, name string) *corev1.Container {
	if i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &pod.Containers[i]
	}
	return nil
}
