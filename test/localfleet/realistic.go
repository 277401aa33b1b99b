package localfleet

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	storagev1apply "k8s.io/client-go/applyconfigurations/storage/v1"
)

// realisticControllers write into namespaces and objects that others have created.
const realisticControllers = "root-ca-certificate-publisher-controller,resourcequota-controller," +
	"persistentvolumeclaim-protection-controller,persistentvolume-binder-controller"

// NodeName returns the name of the Node that Options.Realistic gives a cluster.
func NodeName(cluster string) string {
	return cluster + "-control-plane"
}

// addRealisticObjects creates the objects of Options.Realistic.
func (c *Cluster) addRealisticObjects(ctx context.Context) error {
	options := metav1.ApplyOptions{FieldManager: "localfleet"}
	node := corev1apply.Node(NodeName(c.Name)).WithLabels(map[string]string{corev1.LabelOSStable: "linux"})
	class := storagev1apply.StorageClass("standard").
		WithAnnotations(map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}).
		WithProvisioner("example.com/none").
		WithVolumeBindingMode(storagev1.VolumeBindingWaitForFirstConsumer)
	_, nodeErr := c.Client.CoreV1().Nodes().Apply(ctx, node, options)
	_, classErr := c.Client.StorageV1().StorageClasses().Apply(ctx, class, options)
	return errors.Join(nodeErr, classErr)
}
