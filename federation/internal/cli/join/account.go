package join

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const accountNamespace = metav1.NamespaceSystem

// The marks of what join makes.
const (
	// labelJoinedAs holds the member's name, on the account's objects and on the host's Secret.
	labelJoinedAs = v1alpha1.KeyPrefix + "joined-as"
	// markJoinedTo holds the host's cluster ID. On a Cluster it is an annotation, which no placement sees.
	markJoinedTo = v1alpha1.KeyPrefix + "joined-to"
	// AnnotationAccount names the account whose token the host's Secret holds, if it holds one.
	AnnotationAccount = v1alpha1.KeyPrefix + "account"
	// annotationClusterID says, on the host's Secret, which cluster it is for.
	annotationClusterID = v1alpha1.KeyPrefix + "cluster-id"
)

// account is what join makes in a member. The ClusterRole owns the binding and the ServiceAccount, which
// owns the token, so that the right to delete that one role lets the account remove itself.
//
// It goes by the host's ID and not by the federation's name, which only a running controller-manager knows.
type account struct {
	member, hostID string
}

func (a account) name() string {
	return fmt.Sprintf("atoll-%s-%.4x", a.member, sha256.Sum256([]byte(a.hostID)))
}

func (a account) username() string {
	return "system:serviceaccount:" + accountNamespace + ":" + a.name()
}

func (a account) marks() labels.Set {
	return labels.Set{labelJoinedAs: a.member, markJoinedTo: a.hostID}
}

func (a account) owns(object metav1.Object) bool {
	return a.marks().AsSelector().Matches(labels.Set(object.GetLabels()))
}

func (a account) meta(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: a.name(), Namespace: namespace, Labels: a.marks()}
}

func typeMeta(version schema.GroupVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: version.String(), Kind: kind}
}

func (a account) role(rules []rbacv1.PolicyRule) *rbacv1.ClusterRole {
	leave := rule(rbacv1.GroupName, []string{"clusterroles"}, "get", "delete")
	leave.ResourceNames = []string{a.name()}
	return &rbacv1.ClusterRole{TypeMeta: typeMeta(rbacv1.SchemeGroupVersion, "ClusterRole"), ObjectMeta: a.meta(""), Rules: append(rules, leave)}
}

func (a account) serviceAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{TypeMeta: typeMeta(corev1.SchemeGroupVersion, "ServiceAccount"), ObjectMeta: a.meta(accountNamespace)}
}

func (a account) binding() *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		TypeMeta:   typeMeta(rbacv1.SchemeGroupVersion, "ClusterRoleBinding"),
		ObjectMeta: a.meta(""),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: a.name()},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: accountNamespace, Name: a.name()}},
	}
}

// token has a new name each time. Such a token is a signature over names and the account's UID, with no time
// in it, so a Secret of the old name would bring a revoked token back to life.
func (a account) token(owner *corev1.ServiceAccount) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName:    owner.Name + "-",
			Labels:          a.marks(),
			Annotations:     map[string]string{corev1.ServiceAccountNameKey: owner.Name, corev1.ServiceAccountUIDKey: string(owner.UID)},
			OwnerReferences: ownedBy(a.serviceAccount().TypeMeta, owner),
		},
		Type: corev1.SecretTypeServiceAccountToken,
	}
}

func ownedBy(kind metav1.TypeMeta, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: kind.APIVersion, Kind: kind.Kind, Name: owner.GetName(), UID: owner.GetUID()}}
}

var clusterRoles = rbacv1.SchemeGroupVersion.WithResource("clusterroles")

// find returns the parts that exist, whoever made them, with each before its owner.
func (a account) find(ctx context.Context, m *member) ([]part, error) {
	secrets := m.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(accountNamespace)
	tokens, err := secrets.List(ctx, a.tokenSelector())
	if err != nil {
		return nil, fmt.Errorf("looking for the account's token: %w", err)
	}
	var parts []part
	for _, token := range tokens.Items {
		parts = append(parts, part{&token, "Secret", secrets})
	}
	named, err := m.find(ctx, a.serviceAccount(), a.binding(), a.role(nil))
	return append(parts, named...), err
}

// tokenSelector passes over the host's own Secret, which has the same marks and could be in kube-system.
func (a account) tokenSelector() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: a.marks().String(), FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)}
}
