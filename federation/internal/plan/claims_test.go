package plan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestMergeLeftClaims(t *testing.T) {
	now := time.Date(2026, time.March, 10, 0, 0, 0, 0, time.UTC)
	claims := func(member string, count int, age time.Duration) (claims []v1alpha1.LeftClaim) {
		for i := range count {
			claim := v1alpha1.WorkClaim{Name: fmt.Sprintf("data-%03d", i)}
			claims = append(claims, v1alpha1.LeftClaim{Cluster: member, WorkClaim: claim, Since: metav1.NewTime(now.Add(-age))})
		}
		return claims
	}
	recent, expired := claims("us", 1, time.Hour), claims("us", 1, leftClaimLifetime)
	for name, c := range map[string]struct{ stored, reported, want []v1alpha1.LeftClaim }{
		"a claim outlasts its report":       {stored: recent, want: recent},
		"a claim expires":                   {stored: expired},
		"a repeated report changes nothing": {stored: expired, reported: claims("us", 1, 0), want: expired},
		"members have their own claims": {
			stored: recent, reported: claims("eu", 1, 0), want: slices.Concat(claims("eu", 1, 0), recent),
		},
		"new claims displace the oldest": {
			stored:   slices.Concat(claims("ap", 1, 2*time.Hour), recent),
			reported: claims("eu", maxLeftClaims-1, 0),
			want:     slices.Concat(claims("eu", maxLeftClaims-1, 0), recent),
		},
		"too many reports change nothing": {
			stored:   claims("us", maxLeftClaims, time.Hour),
			reported: slices.Concat(claims("eu", 1, 0), claims("us", maxLeftClaims, 0)),
			want:     claims("us", maxLeftClaims, time.Hour),
		},
	} {
		expect.Equal(t, name, c.want, mergeLeftClaims(c.stored, c.reported, now))
	}
}
