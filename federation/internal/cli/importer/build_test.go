package importer

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

var threeMembers = []string{"ap", "eu", "us"}

// fleetOf returns the namespaces team-0, team-1 and so on. contents returns nil for a member that lacks one.
func fleetOf(size int, members []string, contents func(i int, name, member string) objects) namespaces {
	imported := namespaces{}
	for i := range size {
		name := fmt.Sprint("team-", i)
		for _, member := range members {
			if c := contents(i, name, member); c != nil {
				imported.put(name, member, c)
			}
		}
	}
	return imported
}

func buildAndRender(t *testing.T, imported namespaces, members []string) *output {
	t.Helper()
	out, err := build(imported, newHost(), 0)
	must(t, err)
	wantRendered(t, printed(t, out, ""), newHost(), imported, members)
	return out
}

func TestOutputIsReadable(t *testing.T) {
	imported := fleetOf(3, threeMembers, func(i int, name, member string) objects {
		if i == 1 && member == "ap" {
			return nil
		}
		labels := map[string]string{"team": name, "cost-center": fmt.Sprint(100 + i)}
		data := document{"host": name + "." + member + ".example.com", "script": "echo ${HOME}"}
		pods, groups := "10", []string{name + "-admins"}
		if member == "us" {
			pods = "20"
		}
		if i == 2 && member != "eu" {
			groups[0] = "contractors"
		}
		manifests := []document{quota(pods), configMap("settings", data), binding("admin", groups...)}
		if i == 0 && member != "us" {
			manifests = append(manifests, configMap("extra", document{"owner": name, "script": "echo ${HOME}"}))
		}
		return contentsOf(labels, manifests...)
	})
	want, err := os.ReadFile("testdata/teams.yaml")
	must(t, err)
	got := printed(t, buildAndRender(t, imported, threeMembers), "")
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("the output differs (-want +got):\n%s", diff)
	}
}

func TestThreeTiersGiveFourProfiles(t *testing.T) {
	imported := fleetOf(600, threeMembers, func(i int, name, member string) objects {
		if member == "ap" && i%4 == 0 {
			return nil
		}
		pods := 10 << (i % 3)
		if member == "us" {
			pods *= 2 // which is what the next tier has elsewhere
		}
		if member != "eu" && i%20 == 1 {
			pods = 99
		}
		manifests := []document{quota(fmt.Sprint(pods)), binding("admin", fmt.Sprint("group-", i/2))}
		if i != 7 {
			manifests = append(manifests, configMap("settings", document{"namespace": name}))
		}
		if i != 8 {
			manifests = append(manifests, configMap("proxy", document{"port": fmt.Sprint(80 + i/599)}))
		}
		return contentsOf(map[string]string{"owner": fmt.Sprint("owner-", i%30)}, manifests...)
	})
	out := buildAndRender(t, imported, threeMembers)
	if len(out.profiles) != 4 {
		t.Errorf("got %d profiles", len(out.profiles))
	}
	overrides := 0
	for _, source := range out.sources {
		overrides += len(source.Spec.Overrides)
	}
	if overrides != 32 {
		t.Errorf("the sources have %d overrides, want one for each of the 30 other quotas, and two for the proxy", overrides)
	}
}

func TestNameThatIsAlsoACommonValueStaysText(t *testing.T) {
	imported := namespaces{}
	for _, name := range []string{"admin", "shop"} {
		imported.put(name, "eu", contentsOf(nil, binding("admin", name+"-team")))
	}
	out := buildAndRender(t, imported, threeMembers)
	if len(out.profiles) != 1 || strings.Count(encode(out.profiles[0]), namespaceVariable) != 1 {
		t.Errorf("want one profile with one variable, got:\n%s", printed(t, out, ""))
	}
}

func TestTextThatEndsWithAUnicodeLineBreakEndsItsDocument(t *testing.T) {
	buildAndRender(t, fleetOf(3, threeMembers, func(i int, _, _ string) objects {
		return contentsOf(nil, configMap("a", document{"text": "a\n" + []string{"\u2028", "\u2029", "\u0085"}[i]}))
	}), threeMembers)
}

func TestMinNamespaces(t *testing.T) {
	imported := fleetOf(5, []string{"eu"}, func(i int, _, _ string) objects { return contentsOf(nil, quota(fmt.Sprint(i/3))) })
	for minUsers, want := range map[int]int{0: 2, 3: 1, 4: 0} {
		out, err := build(imported, newHost(), minUsers)
		must(t, err)
		if len(out.profiles) != want {
			t.Errorf("--min-namespaces=%d gave %d profiles, want %d", minUsers, len(out.profiles), want)
		}
	}
}

func TestProfileNamesAvoidDifferentProfilesOnTheHost(t *testing.T) {
	imported := fleetOf(2, threeMembers, func(int, string, string) objects { return contentsOf(nil, quota("10")) })
	nameWith := func(existing *v1alpha1.NamespaceProfile) string {
		host := newHost()
		host.Put(existing)
		out, err := build(imported, host, 0)
		must(t, err)
		return out.profiles[0].Name
	}
	existing := buildAndRender(t, imported, threeMembers).profiles[0]
	existing.Spec.Manifests[0].Raw = []byte(
		`{"spec": {"hard": {"pods": "10"}}, "metadata": {"name": "compute"}, "kind": "ResourceQuota", "apiVersion": "v1"}`)
	if name := nameWith(existing); name != existing.Name {
		t.Errorf("got the name %s, although %s is the same profile", name, existing.Name)
	}
	existing.Spec.SelfService = true
	if name := nameWith(existing); name == existing.Name {
		t.Errorf("got the name %s of a different profile", name)
	}
}

func configMaps(count int, value func(i int) string) (manifests []document) {
	for i := range count {
		manifests = append(manifests, configMap(fmt.Sprint("map-", i), document{"value": value(i)}))
	}
	return manifests
}

func TestLimits(t *testing.T) {
	same := func(int) string { return "same" }
	differing := func(count int, padding string) func(int, string, string) objects {
		return func(_ int, _, member string) objects {
			return contentsOf(nil, configMaps(count, func(int) string { return member + padding })...)
		}
	}
	tenMembers := strings.Fields("a b c d e f g h i j")
	tests := []struct {
		name       string
		namespaces int
		members    []string
		contents   func(i int, name, member string) objects
		profiles   int
		refusal    string
	}{
		{"own manifests continue in profiles", 1, threeMembers, func(int, string, string) objects {
			return contentsOf(nil, configMaps(250, same)...)
		}, 2, ""},
		{"a large profile is split", 2, threeMembers, func(int, string, string) objects {
			return contentsOf(nil, configMaps(101, same)...)
		}, 2, ""},
		{"overrides continue in profiles", 1, threeMembers, differing(60, "x"), 2, ""},
		{"a member's name needs no override", 1, tenMembers, differing(60, ".example.com"), 0, ""},
		{"a namespace that shares with many others keeps the rest", 21, []string{"eu"}, func(i int, _, _ string) objects {
			all := configMaps(20, same)
			if i > 0 {
				all = all[i-1 : i]
			}
			return contentsOf(nil, all...)
		}, maxSharedProfiles, ""},
		{"too many objects", 1, threeMembers, func(int, string, string) objects {
			return contentsOf(nil, configMaps(251, same)...)
		}, 0, "namespace team-0: with its profiles, the namespace has 251 manifests and copies, and may have 250"},
		{"too many overrides", 1, tenMembers, differing(100, "x"), 0, "need 17 profiles, and it may have 16"},
		{"too large a difference", 1, threeMembers, differing(1, strings.Repeat("x", 65<<10)), 0, "the limit is 64 KiB"},
		{"too large a spec", 1, tenMembers, differing(3, strings.Repeat("x", 60<<10)), 0, "the limit is 1280 KiB"},
		{"too many labels", 1, threeMembers, func(int, string, string) objects {
			labels := map[string]string{}
			for i := range 257 {
				labels[fmt.Sprint("key-", i)] = ""
			}
			return contentsOf(labels)
		}, 0, "257 labels or annotations"},
		{"different versions of a kind", 1, threeMembers, func(_ int, _, member string) objects {
			return contentsOf(nil, object("example.com/"+member, "ConfigMap", "a", "spec", document{}))
		}, 0, "can't change apiVersion"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			imported := fleetOf(test.namespaces, test.members, test.contents)
			if test.refusal == "" {
				if got := len(buildAndRender(t, imported, test.members).profiles); got != test.profiles {
					t.Errorf("got %d profiles, want %d", got, test.profiles)
				}
				return
			}
			_, err := build(imported, newHost(), 0)
			if err == nil || !strings.Contains(err.Error(), test.refusal) || !strings.Contains(err.Error(), "--exclude") {
				t.Errorf("got the error %v, want %q and a next step", err, test.refusal)
			}
		})
	}
}

func TestVerifyNoticesWhatWouldChange(t *testing.T) {
	with := func(manifests ...document) namespaces {
		return fleetOf(1, threeMembers, func(int, string, string) objects { return contentsOf(nil, manifests...) })
	}
	out := buildAndRender(t, with(quota("10")), threeMembers)
	for want, imported := range map[string]namespaces{
		"adopting ResourceQuota/compute would change it": with(quota("20")),
		"it would get ResourceQuota/compute":             with(),
	} {
		if err := out.verify(imported, newHost().Config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
