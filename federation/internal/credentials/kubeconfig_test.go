package credentials

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const asJSON = `{
	"apiVersion": "v1", "kind": "Config", "current-context": "x",
	"clusters": [{"name": "c", "cluster": {"server": "` + server + `"}}],
	"users": [{"name": "u", "user": {"token": "` + token + `"}}],
	"contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}]
}`

var plain = kubeconfig("", "token: "+token)

// kubeconfig returns a kubeconfig whose cluster and user have the given fields, in YAML's flow style.
func kubeconfig(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: x
clusters:
- {name: c, cluster: {server: %q, %s}}
users:
- {name: u, user: {%s}}
contexts:
- {name: x, context: {cluster: c, user: u}}
`, server, cluster, user)
}

func edit(from, to string) string {
	return strings.Replace(plain, from, to, 1)
}

func TestKubeconfigAsPeopleSaveIt(t *testing.T) {
	for name, file := range map[string]string{
		"with a byte order mark":              "\uFEFF" + plain,
		"with CRLF":                           strings.ReplaceAll("---\n"+plain+"---\n", "\n", "\r\n"),
		"with comments":                       "# eu-1\n" + edit("users:", "users: # one") + "# end",
		"without the last line break":         strings.TrimSpace(plain),
		"between empty documents":             "---\n\n---\n" + plain + "---\n---\n",
		"after a document of comments":        "\uFEFF# Source: chart\n--- # eu-1\n" + plain,
		"with an end marker":                  plain + "...\n",
		"as JSON":                             asJSON,
		"as JSON from a Windows editor":       "\uFEFF" + strings.ReplaceAll(asJSON, "\n", "\r\n"),
		"with a very long line":               "# " + strings.Repeat("x", 100<<10) + "\n" + plain,
		"without apiVersion and kind":         edit("apiVersion: v1\nkind: Config\n", ""),
		"with unknown fields":                 plain + "colour: blue\n",
		"with space around the token":         edit(token, `" `+token+`\n"`),
		"with one context and no current one": edit("current-context: x\n", ""),
		"with other contexts":                 plain + "- {name: z, context: {cluster: gone, user: gone}}\n",
		"with an unused user that is refused": edit("users:\n",
			"users:\n- {name: v, user: {tokenFile: token, exec: {command: plugin}}}\n"),
	} {
		t.Run(name, func(t *testing.T) {
			checkConfig(t, secret{"kubeconfig": file}, "", Policy{}, rest.Config{Host: server, BearerToken: token})
		})
	}
}

func TestKubeconfigFields(t *testing.T) {
	cert, key := newKeyPair(t)
	ca, _ := newKeyPair(t)
	for name, test := range map[string]struct {
		file   string
		policy Policy
		want   rest.Config
	}{
		"embedded certificates and tls-server-name": {
			file: kubeconfig("tls-server-name: kubernetes, certificate-authority-data: "+base64Of(ca),
				"client-certificate-data: "+base64Of(cert)+", client-key-data: "+base64Of(key)),
			want: rest.Config{
				Host: server,
				TLSClientConfig: rest.TLSClientConfig{
					ServerName: "kubernetes",
					CAData:     []byte(ca),
					CertData:   []byte(cert),
					KeyData:    []byte(key),
				},
			},
		},
		"a path prefix": {
			file: edit(server, server+"/k8s/c-1"),
			want: rest.Config{Host: server + "/k8s/c-1", BearerToken: token},
		},
		"a password and impersonation": {
			file: kubeconfig("", "username: me, password: pass, as: you, as-uid: '7', as-groups: [g], as-user-extra: {k: [v]}"),
			want: rest.Config{Host: server, Username: "me", Password: "pass", Impersonate: rest.ImpersonationConfig{
				UserName: "you", UID: "7", Groups: []string{"g"}, Extra: map[string][]string{"k": {"v"}},
			}},
		},
		"skipped verification, if allowed": {
			file:   kubeconfig("insecure-skip-tls-verify: true", "token: "+token),
			policy: Policy{AllowInsecure: true},
			want:   rest.Config{Host: server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}},
		},
		"an allowed exec plugin, which never gets a terminal": {
			file: kubeconfig("extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: a}}]",
				"exec: {apiVersion: client.authentication.k8s.io/v1, command: plugin, args: [a], "+
					"env: [{name: REGION, value: eu}], interactiveMode: Always}"),
			policy: Policy{AllowedExecPlugins: []string{"other", "plugin"}},
			want: rest.Config{Host: server, ExecProvider: &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", Command: "plugin", Args: []string{"a"},
				Env: []clientcmdapi.ExecEnvVar{{Name: "REGION", Value: "eu"}}, InteractiveMode: "Never",
				Config: &runtime.Unknown{Raw: []byte(`{"audience":"a"}`), ContentType: "application/json"},
			}},
		},
	} {
		t.Run(name, func(t *testing.T) { checkConfig(t, secret{"kubeconfig": test.file}, "", test.policy, test.want) })
	}
}

type refusal struct{ file, want string }

// refusals returns kubeconfigs that are refused when only the plugin "plugin" is allowed.
func refusals() map[string]refusal {
	const (
		unreadable = "can't be read as one: check it with kubectl config view, and that it is not base64-encoded twice"
		namesFile  = ", which is refused: embed its content, as kubectl config view --minify --flatten does for certificates"
		notNamed   = ", which --allowed-exec-plugins doesn't name"
	)
	aliased := func(count int) string {
		return "a: &a " + strings.Repeat("x", 12<<10) + "\nb: [" + strings.Repeat("*a,", count) + "]\n---\n"
	}
	const tooLarge = "is too large: its YAML aliases (*name) expand to more than 4 MiB; use fewer or smaller ones"
	tests := map[string]refusal{
		"huge aliases":                  {aliased(4000), tooLarge},
		"huge aliases in all documents": {aliased(10) + aliased(340), tooLarge},
		"an authority's file": {
			kubeconfig("certificate-authority: ca.crt", "token: "+token),
			"names a file in certificate-authority" + namesFile,
		},
		"a certificate's file": {kubeconfig("", "client-certificate: tls.crt"), "names a file in client-certificate" + namesFile},
		"a key's file":         {kubeconfig("", "client-key: "+token), "names a file in client-key" + namesFile},
		"a token's file":       {kubeconfig("", "tokenFile: token, token: "+token), "names a file in tokenFile" + namesFile},
		"an auth provider": {
			kubeconfig("", "auth-provider: {name: oidc, config: {id-token: "+token+"}}"),
			"uses an auth-provider, which is refused: use a token, a client certificate or an exec plugin",
		},
		"skipped verification": {
			kubeconfig("insecure-skip-tls-verify: true", "exec: {command: plugin}"),
			"sets insecure-skip-tls-verify: give the member's certificate authority instead, " +
				"or start the controller with --allow-insecure-members",
		},
		"another plugin": {
			kubeconfig("", "exec: {command: other, args: ["+token+"]}"), `runs the exec plugin "other"` + notNamed,
		},
		"another plugin beside a token": {
			kubeconfig("", "token: "+token+", exec: {command: other}"), `runs the exec plugin "other"` + notNamed,
		},
		"the plugin under another path": {
			kubeconfig("", "exec: {command: ./plugin}"), `runs the exec plugin "./plugin"` + notNamed,
		},
		"a plugin without a command": {kubeconfig("", "exec: {}"), `runs the exec plugin ""` + notNamed},
		"nothing":                    {"", "is empty"},
		"only comments":              {"# " + token + "\n---\n", "is empty"},
		"two kubeconfigs":            {plain + "---\n" + plain, "has more than one YAML document: keep only the member's"},
		"broken YAML":                {edit("users:", "users: @"+token), "is not valid YAML near line 6"},
		"an unknown anchor":          {edit(token, "*"+token), unreadable},
		"a token in its place":       {token, unreadable},
		"encoded twice":              {base64Of(plain), unreadable},
		"another kind":               {edit("kind: Config", "kind: "+token), unreadable},
		"text after a separator":     {plain + "--- " + token + "\n", unreadable},
		"a key that is not base64":   {kubeconfig("", "client-key-data: "+token), unreadable},
		"two users of one name":      {edit("users:\n", "users:\n- {name: u, user: {token: "+token+"}}\n"), unreadable},
		"a missing context": {
			edit("current-context: x", "current-context: z"), `has no context "z", which is its current-context`,
		},
		"a missing cluster": {edit("cluster: c,", "cluster: d,"), `has no cluster "d", which its context "x" names`},
		"a missing user":    {edit("user: u}", "user: v}"), `has no user "v", which its context "x" names`},
		"two contexts, neither current": {
			edit("current-context: x\n", "") + "- {name: z, context: {}}\n",
			"has 2 contexts and no current-context: set it",
		},
	}
	for _, variable := range []string{
		"PATH", "ENV", "BASH_ENV", "LD_PRELOAD", "LD_LIBRARY_PATH", "DYLD_INSERT_LIBRARIES", "PATH=" + token,
	} {
		tests["a plugin with "+variable] = refusal{
			kubeconfig("", "exec: {command: plugin, env: [{name: REGION, value: eu}, {name: "+variable+", value: "+token+"}]}"),
			"sets " + strings.TrimSuffix(variable, "="+token) +
				" for its exec plugin, which is refused because it changes what code runs",
		}
	}
	return tests
}

func TestKubeconfigRefusals(t *testing.T) {
	for name, test := range refusals() {
		t.Run(name, func(t *testing.T) {
			policy := Policy{AllowedExecPlugins: []string{"plugin"}}
			checkRefusal(t, secret{"value": test.file}, "", policy, `the kubeconfig in key "value" `+test.want)
		})
	}
}

func TestNoExecPluginIsAllowedByDefault(t *testing.T) {
	checkRefusal(t, secret{"config": kubeconfig("", "exec: {command: plugin}")}, "", Policy{AllowInsecure: true},
		`the kubeconfig in key "config" runs the exec plugin "plugin", which --allowed-exec-plugins doesn't name`)
}

func TestSkippedVerificationExcludesAnAuthority(t *testing.T) {
	ca, _ := newKeyPair(t)
	file := kubeconfig("insecure-skip-tls-verify: true, certificate-authority-data: "+base64Of(ca), "token: "+token)
	checkRefusal(t, secret{"kubeconfig": file}, "", Policy{AllowInsecure: true},
		"it has both a certificate authority and insecure-skip-tls-verify: keep one")
}

// Windows PowerShell's > writes UTF-16.
func TestKubeconfigInUTF16(t *testing.T) {
	var file []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"))) {
		file = binary.LittleEndian.AppendUint16(file, unit)
	}
	if _, err := clientcmd.Load(file); err != nil {
		t.Fatalf("kubectl would not read it either: %v", err)
	}
	checkConfig(t, secret{"kubeconfig": string(file)}, "", Policy{}, rest.Config{Host: server, BearerToken: token})
}

func TestLineNumbersCountFromTheStartOfTheFile(t *testing.T) {
	checkRefusal(t, secret{"kubeconfig": "# eu-1\n---\n" + edit("users:", "users: @")}, "", Policy{},
		`the kubeconfig in key "kubeconfig" is not valid YAML near line 8`)
}
