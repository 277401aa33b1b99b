package join

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func clusterWithFlags(encoded string) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"atoll.dev/join-flags": encoded}}}
}

func TestARepeatKeepsFlags(t *testing.T) {
	const all = `{"image":"i","hostEndpoint":"https://h","hostCA":"Y2E=","hostTLSServerName":"n",` +
		`"hostProxyURL":"http://p","hostPosition":2,"hostCount":3}`
	for name, c := range map[string]struct{ before, flags, want, refusal string }{
		"nothing to save": {},
		"a first join": {
			flags: "--image i --host-position 2",
			want:  `{"image":"i","hostPosition":2}`,
		},
		"a bare repeat": {
			before: all,
			want:   all,
		},
		"a change": {
			before: all,
			flags:  "--image j",
			want:   strings.Replace(all, `"i"`, `"j"`, 1),
		},
		"empty values": {
			before: all,
			flags:  "--image= --host-endpoint= --host-ca-file= --host-tls-server-name= --host-proxy-url=",
			want:   `{"hostPosition":2,"hostCount":3}`,
		},
		"a count fills gaps": {
			before: `{"hostPosition":2,"hostCount":2,"vacantPositions":[1]}`,
			flags:  "--host-count 2",
			want:   `{"hostPosition":2,"hostCount":2}`,
		},
		"too few hosts": {
			before:  all,
			flags:   "--host-count 1",
			refusal: "give both",
		},
		"a missing file": {
			flags:   "--host-ca-file testdata/none",
			refusal: "--host-ca-file: open testdata/none",
		},
		"a broken annotation": {
			before:  "{",
			refusal: "atoll.dev/join-flags",
		},
		"an edited address": {
			before:  `{"hostEndpoint":"http://h"}`,
			refusal: "https://",
		},
		"an edited proxy": {
			before:  `{"hostProxyURL":"ftp://p"}`,
			refusal: "socks5",
		},
		"an edited host count": {
			before:  `{"hostCount":99}`,
			refusal: "from 1 to 8",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var flags pullFlags
			cmd := &cobra.Command{}
			flags.add(cmd)
			wantError(t, cmd.ParseFlags(strings.Fields(c.flags)), "")
			got, err := flags.mergeSaved(clusterWithFlags(c.before))
			wantError(t, err, c.refusal)
			if err == nil && got.String() != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

// A Deployment that mounted the Secret of a host that has left would never start.
func TestARepeatWithoutTheMemberListsTheHostsThatItHad(t *testing.T) {
	for _, all := range [][]int{{1}, {2}, {1, 2}, {1, 3}, {2, 5, 8}} {
		for _, own := range all {
			cluster := clusterWithFlags(savedFlags{}.withPositions(own, all).String())
			stored, err := pullFlags{changed: func(string) bool { return false }}.mergeSaved(cluster)
			wantError(t, err, "")
			if gotOwn, gotAll := stored.positions(); gotOwn != own || !slices.Equal(gotAll, all) {
				t.Errorf("host %d of %v came back as %d of %v", own, all, gotOwn, gotAll)
			}
		}
	}
}

// In a merge patch, labels: null would remove them all.
func TestAPatchWithoutLabelsLeavesThem(t *testing.T) {
	changes := clusterChanges{apiEndpoint: new(""), clusterID: "A"}
	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{UID: "u"}}
	if got := string(changes.patch(cluster)); got != `{"metadata":{"uid":"u"},"spec":{"apiEndpoint":null,"clusterID":"A"}}` {
		t.Errorf("got %s", got)
	}
}
