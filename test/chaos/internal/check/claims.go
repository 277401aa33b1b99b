package check

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// What became of a claim whose namespace or owner Atoll has deleted or scaled down.
const (
	keptOnDelete     = "kept when its StatefulSet was deleted"
	keptOnScaleDown  = "kept when its StatefulSet was scaled down"
	deletedOnRequest = "deleted with approval"
	tooNew           = "deleted right after it was created"
)

// checkClaims checks the rule KeepsClaims. The run never deletes a claim itself, only its namespace or its owner.
func (h *history) checkClaims(r *Report) {
	for _, m := range h.members {
		for _, in := range m.stores {
			for _, k := range sortedKeys(in.claims) {
				var was claim
				var created Moment
				for _, now := range in.claims[k] {
					if was.uid == "" {
						created = now.Moment
					} else if now.value.uid == "" {
						h.checkDeletedClaim(r, m, in, k, was.owners, created, now.Moment)
					}
					was = now.value
				}
			}
			in.countKeptClaims(r)
		}
	}
}

func (h *history) checkDeletedClaim(r *Report, m *member, in *store, k key, owners []metav1.OwnerReference, created, gone Moment) {
	// Any one cause that is not Atoll's fault is enough for Kubernetes to delete the claim.
	causes := []key{namespaceKey(k.namespace)}
	for _, owner := range owners {
		causes = append(causes, key{owner.Kind, k.namespace, owner.Name})
	}
	for i, cause := range causes {
		states := in.objects[cause].until(gone.Revision)
		last := -1
		for j, e := range states {
			if e.value.lives() && (i == 0 || e.value.uid == owners[i-1].UID) {
				last = j
			}
		}
		if last < 0 || last == len(states)-1 {
			continue
		}
		s, deletion := h.source(states[last].value.owner), states[last+1]
		switch {
		case deletion.value.foreign:
			return
		case s != nil && h.wasApproved(s, m, deletion.Time, 0,
			permission{deleteClaims, cause.subject()}, permission{deleteClaims, subject{member: m.name}}):
			r.Claims[deletedOnRequest]++
			return
		case cause.kind != statefulSetKind && created.Time.After(h.horizon(deletion.Time, 0, m.name)):
			// No transaction spans Atoll's search for claims and its delete.
			r.Claims[tooNew]++
			return
		}
	}
	r.violate(KeepsClaims, "%s in %s, with the owners %q, was deleted at %s", k, m.name, causes[1:], gone)
}

// countKeptClaims counts the claims that had a pod until Atoll took it from their StatefulSet, and that outlived that.
func (in *store) countKeptClaims(r *Report) {
	for set, states := range in.podOwners {
		for i, e := range states {
			if i == 0 || set.kind != statefulSetKind || e.value.foreign {
				continue
			}
			outcome := keptOnScaleDown
			if !e.value.lives() {
				outcome = keptOnDelete
			}
			for ordinal := e.value.replicas; ordinal < states[i-1].value.replicas; ordinal++ {
				for k, claims := range in.claims {
					uid := claims.at(e.Revision).uid
					isPods := k.namespace == set.namespace && strings.HasSuffix(k.name, "-"+set.name+"-"+strconv.Itoa(int(ordinal)))
					if isPods && uid != "" && claims.at(end).uid == uid {
						r.Claims[outcome]++
					}
				}
			}
		}
	}
}

// isClaimOf reports whether a claim is named after a pod of one of some StatefulSets.
func isClaimOf(claim key, objects []key) bool {
	name := claim.name[:max(0, strings.LastIndex(claim.name, "-"))]
	return claim.kind == claimKind && slices.ContainsFunc(objects, func(k key) bool {
		return k.kind == statefulSetKind && k.namespace == claim.namespace && strings.HasSuffix(name, "-"+k.name)
	})
}
