package join

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func TestARepeatKeepsFlags(t *testing.T) {
	const all = `{"image":"i","hostEndpoint":"https://h","hostCA":"Y2E=","hostTLSServerName":"n","hostPosition":2,"hostCount":3}`
	for name, c := range map[string]struct{ before, flags, want, refusal string }{
		"nothing to keep":      {},
		"a first join":         {flags: "--image i --host-position 2", want: `{"image":"i","hostPosition":2}`},
		"a bare repeat":        {before: all, want: all},
		"a change":             {before: all, flags: "--image j", want: strings.Replace(all, `"i"`, `"j"`, 1)},
		"empty values":         {before: all, flags: "--image= --host-endpoint= --host-ca-file= --host-tls-server-name=", want: `{"hostPosition":2,"hostCount":3}`},
		"too few hosts":        {before: all, flags: "--host-count 1", refusal: "give both"},
		"a missing file":       {flags: "--host-ca-file testdata/none", refusal: "--host-ca-file: open testdata/none"},
		"a broken annotation":  {before: "{", refusal: "atoll.dev/join-flags"},
		"an edited address":    {before: `{"hostEndpoint":"http://h"}`, refusal: "https://"},
		"an edited host count": {before: `{"hostCount":99}`, refusal: "from 1 to 8"},
	} {
		t.Run(name, func(t *testing.T) {
			var flags pullFlags
			cmd := &cobra.Command{}
			flags.add(cmd)
			wantError(t, cmd.ParseFlags(strings.Fields(c.flags)), "")
			got, err := flags.over(&v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"atoll.dev/join-flags": c.before}}})
			if wantError(t, err, c.refusal); err == nil && got.String() != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

// In a merge patch, labels: null would remove them all.
func TestAPatchWithoutLabelsLeavesThem(t *testing.T) {
	j, cluster := &joining{joinOptions: &joinOptions{endpoint: new("")}, id: "A"}, &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{UID: "u"}}
	if got := string(j.clusterPatch(cluster, cluster)); got != `{"metadata":{"uid":"u"},"spec":{"apiEndpoint":null,"clusterID":"A"}}` {
		t.Errorf("got %s", got)
	}
}
