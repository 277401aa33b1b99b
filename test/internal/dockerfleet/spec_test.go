package dockerfleet

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// The tests that run pods rely on a pod's limits really being in force, and on nothing being ignored in silence.
func TestCreateArgs(t *testing.T) {
	const named = "--hostname web --label atoll.dev/pod=web "
	for _, c := range []struct {
		name, spec, imageUser string
		want, wantErr         string
	}{
		{name: "plain", spec: `containers: [{image: app, args: [-v]}]`, want: named + "-- app -v"},
		{
			name: "restricted", imageUser: "65532:65532",
			spec: `securityContext: {runAsNonRoot: true}, containers: [{image: app, resources: {limits: {memory: 1Ki}},
				securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]`,
			want: "--read-only --security-opt no-new-privileges --cap-drop ALL " + named + "--memory 1024 -- app",
		},
		{
			name: "command, variable and volume",
			spec: `containers: [{image: app, command: [/agent, a], args: [b], env: [{name: A, value: b}], volumeMounts: [{name: v, mountPath: /etc/v}]}]`,
			want: named + "--env A=b --volume /pod/v:/etc/v:ro --entrypoint /agent -- app a b",
		},
		{
			name: "the container's user wins",
			spec: `securityContext: {runAsNonRoot: true, runAsUser: 1}, containers: [{image: app, securityContext: {runAsUser: 2}}]`,
			want: "--user 2 " + named + "-- app",
		},
		{
			name: "an image of root", spec: `securityContext: {runAsNonRoot: true}, containers: [{image: app}]`,
			wantErr: "runAsNonRoot",
		},
		{
			name: "an image with a named user", imageUser: "nobody",
			spec: `securityContext: {runAsNonRoot: true}, containers: [{image: app}]`, wantErr: "runAsNonRoot",
		},
		{name: "two containers", spec: `containers: [{image: a}, {image: b}]`, wantErr: "a second container"},
		{
			name: "a variable from a Secret", spec: `containers: [{image: app, env: [{name: A, valueFrom: {}}]}]`,
			wantErr: "valueFrom",
		},
		{
			name: "another probe", spec: `containers: [{image: app, livenessProbe: {tcpSocket: {port: 1}}}]`,
			wantErr: "other than HTTP",
		},
		{name: "a reference to a variable", spec: `containers: [{image: app, args: ["$(A)"]}]`, wantErr: "$(VARIABLE)"},
		{name: "privileges", spec: `containers: [{image: app, securityContext: {privileged: true}}]`, wantErr: "privileged"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var pod corev1.Pod
			if err := yaml.UnmarshalStrict([]byte("{metadata: {name: web}, spec: {"+c.spec+"}}"), &pod); err != nil {
				t.Fatal(err)
			}
			args, err := createArgs(&pod, c.imageUser, "/pod")
			if (err != nil) != (c.wantErr != "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
				t.Fatalf("got the error %v, want %q", err, c.wantErr)
			}
			if got := strings.Join(args, " "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}
