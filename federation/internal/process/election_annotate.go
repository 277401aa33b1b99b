package process

import (
	"context"
	"maps"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// annotating adds annotations to each Lease that it writes, which client-go's lock has no way to do.
type annotating struct {
	coordinationv1client.LeaseInterface
	annotations map[string]string
}

func (e Election) leases() annotating {
	return annotating{e.Leases.Leases(e.Namespace), e.Annotations}
}

// Leases implements LeasesGetter, for the one namespace that an election has.
func (a annotating) Leases(string) coordinationv1client.LeaseInterface {
	return a
}

func (a annotating) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return a.LeaseInterface.Create(ctx, a.annotated(lease), options)
}

func (a annotating) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return a.LeaseInterface.Update(ctx, a.annotated(lease), options)
}

func (a annotating) annotated(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	for key, value := range a.annotations {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, key, value)
	}
	return lease
}

// Annotate puts the annotations on the Lease without taking it, for a replica that works unelected.
func (e Election) Annotate(ctx context.Context) error {
	leases := e.leases()
	lease, err := leases.Get(ctx, e.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}, metav1.CreateOptions{})
	case err == nil && !maps.Equal(lease.Annotations, leases.annotated(lease).Annotations):
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}
