package join

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

const (
	maxHosts    = config.MaxHosts
	hostsVolume = "hosts"
	hostsFolder = "/etc/atoll/hosts"
	hostArg     = "--host-kubeconfig=" + hostsFolder + "/"

	// annotationFederation holds a host's federation name, on its Secret in the member.
	annotationFederation = v1alpha1.KeyPrefix + "federation-name"
)

// seat is the place of one host with an agent. It is a Secret in the member, named after its position, so that
// what one host prints leaves the others' credentials alone.
type seat struct {
	agent              agent
	position           int
	hostID, federation string
}

func hostFile(position int) string {
	return "host-" + strconv.Itoa(position)
}

func (a agent) secretName(position int) string {
	return a.name() + "-" + hostFile(position)
}

// secret has the host's ID in its type, which can't be changed: applying it over another host's fails.
func (s seat) secret(kubeconfig []byte) *corev1.Secret {
	meta := s.agent.meta(agentNamespace)
	meta.Name, meta.Labels[markJoinedTo], meta.Annotations = s.agent.secretName(s.position), s.hostID, map[string]string{annotationFederation: s.federation}
	return &corev1.Secret{
		TypeMeta:   typeMeta(corev1.SchemeGroupVersion, "Secret"),
		ObjectMeta: meta,
		Type:       corev1.SecretType(v1alpha1.KeyPrefix + "host-" + s.hostID),
		Data:       secretData{kubeconfigKey: kubeconfig},
	}
}

// seatOf is the reverse of secret. A copy under another name is no seat.
func seatOf(secret metav1.Object) (s seat, is bool) {
	marks := secret.GetLabels()
	s = seat{agent: agent{marks[labelJoinedAs]}, hostID: marks[markJoinedTo], federation: secret.GetAnnotations()[annotationFederation]}
	for s.position = 1; s.position <= maxHosts; s.position++ {
		if secret.GetName() == s.agent.secretName(s.position) {
			return s, s.hostID != ""
		}
	}
	return s, false
}

// seats are in order of position.
type seats []seat

// seats returns those of all agents in the member. It reads no credential.
func (m *member) seats(ctx context.Context) (found seats, err error) {
	secrets, err := m.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(agentNamespace).
		List(ctx, metav1.ListOptions{LabelSelector: labels.Set{labelComponent: agentComponent}.String()})
	if err != nil {
		return nil, fmt.Errorf("looking for an agent's hosts in the member: %w", err)
	}
	for _, secret := range secrets.Items {
		if s, is := seatOf(&secret); is {
			found = append(found, s)
		}
	}
	slices.SortStableFunc(found, func(a, b seat) int { return a.position - b.position })
	return found, nil
}

// split returns an agent's seats of one host, which has two while it moves, and those of its other hosts.
func (all seats) split(a agent, hostID string) (own, others seats) {
	for _, s := range all {
		switch {
		case s.agent != a:
		case s.hostID == hostID:
			own = append(own, s)
		default:
			others = append(others, s)
		}
	}
	return own, others
}

func (all seats) positions() (positions []int) {
	for _, s := range all {
		positions = append(positions, s.position)
	}
	return positions
}

// secrets names their Secrets.
func (all seats) secrets() (secrets []object) {
	for _, s := range all {
		secrets = append(secrets, s.secret(nil))
	}
	return secrets
}

// place returns the position of a host. If s asks for none, that is the one it has, or else the next.
func (all seats) place(s seat, program string) (int, error) {
	for _, other := range all {
		if other.agent != s.agent && other.hostID != s.hostID && other.federation == s.federation {
			return 0, fmt.Errorf("this cluster is the member %s of another host of the federation %s, and two agents would fight: join under that name", other.agent.member, s.federation)
		}
	}
	own, others := all.split(s.agent, s.hostID)
	taken := others.positions()
	switch {
	case slices.Contains(taken, s.position):
		return 0, fmt.Errorf("position %d is that of the host %s: give another --host-position, or if that host is gone for good, run in the member: kubectl -n %s delete secret %s",
			s.position, others[slices.Index(taken, s.position)].hostID, agentNamespace, s.agent.secretName(s.position))
	case s.position != 0:
	case len(own) > 0:
		s.position = own[0].position
	case len(others) == maxHosts:
		return 0, fmt.Errorf("the agent has %d hosts, which is the most: unjoin the member from one, with --member-context", maxHosts)
	case slices.Contains(taken, maxHosts):
		return 0, fmt.Errorf("another host has the last position, %d: give a free one with --host-position", maxHosts)
	default:
		s.position = slices.Max(append(taken, 0)) + 1
	}
	// The first host may go ahead with a new name, or a federation could never be renamed.
	if len(others) > 0 && others[0].federation != s.federation && (len(own) == 0 || others[0].position < s.position) {
		return 0, fmt.Errorf("the member's agent serves the federation %s, and this host's is %s: a standby needs the same, so give its controller-manager --federation-name %[1]s, as %[3]s init does",
			cli.Line(others[0].federation), s.federation, program)
	}
	return s.position, nil
}

// setHosts gives the agent's pod the credentials at some positions, in order. It keeps all other flags and volumes.
func (a agent) setHosts(pod *corev1.PodSpec, positions []int) {
	var args []string
	var sources []corev1.VolumeProjection
	for _, position := range positions {
		args = append(args, hostArg+hostFile(position))
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: a.secretName(position)},
			Items:                []corev1.KeyToPath{{Key: kubeconfigKey, Path: hostFile(position)}},
		}})
	}

	container := containerIn(pod, agentContainer)
	isHost := func(arg string) bool { return strings.HasPrefix(arg, hostArg) }
	at := slices.IndexFunc(container.Args, isHost)
	if at < 0 {
		at = len(container.Args)
	}
	container.Args = slices.Insert(slices.DeleteFunc(container.Args, isHost), at, args...)

	at = slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == hostsVolume })
	if at < 0 {
		at, pod.Volumes = len(pod.Volumes), append(pod.Volumes, corev1.Volume{Name: hostsVolume})
	}
	if pod.Volumes[at].Projected == nil {
		pod.Volumes[at].VolumeSource = corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}
	}
	pod.Volumes[at].Projected.Sources = sources
}
