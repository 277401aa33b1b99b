package importer

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// Some members and namespaces are named like parts of variables and of each other.
var (
	randomMembers    = []string{"eu", "eu-1", "name", "cluster", "us"}
	randomNamespaces = []string{"eu", "namespace", "admin", "team", "team-a", "1"}
	// NS and MEMBER stand for the names of the namespace and of the member.
	fragments = []string{
		"NS", "NS", "MEMBER", "MEMBER", "eu", "admin", "-", ".", "$", "${", "$${", "}", "${namespace.name}", "${cluster.name}",
		"${cluster.labels.env:-x}", "${HOME}", "\n", "\n---\n", " ", "\t", `"`, "'", "#", ": ", "no", "1e3", "~", "\x1b[2J", "\u2028", "é",
	}
)

type generator struct {
	*rand.Rand
}

func pick[T any](g generator, choices ...T) T {
	return choices[g.IntN(len(choices))]
}

func (g generator) text() string {
	var text strings.Builder
	for range g.IntN(5) {
		text.WriteString(pick(g, fragments...))
	}
	return text.String()
}

// value returns any JSON but null.
func (g generator) value(depth int) any {
	switch kind := g.IntN(6); {
	case depth > 0 && kind < 2:
		fields := document{}
		for range g.IntN(4) {
			fields[pick(g, "a", "b", "0", "-", "x/y~", "$patch", "clusterNames")] = g.value(depth - 1)
		}
		return fields
	case depth > 0 && kind < 4:
		items := []any{}
		for range g.IntN(3) {
			items = append(items, g.value(depth-1))
		}
		return items
	}
	return pick[any](g, g.text(), g.text(), true, int64(g.IntN(3)), int64(1<<60+1), 0.5)
}

func (g generator) data(keys int) document {
	data := document{"always": g.text()}
	for range g.IntN(keys) {
		data[fmt.Sprint("key-", g.IntN(keys))] = g.text()
	}
	return data
}

// version returns a new version of one of the objects.
func (g generator) version(slot int) document {
	var doc document
	switch slot {
	case 0:
		doc = quota(pick(g, "1", "10", "20"))
	case 1:
		doc = binding(pick(g, "admin", "view"), []string{"NS-admins", g.text(), "MEMBER"}[:1+g.IntN(3)]...)
	case 2:
		doc = configMap("settings", g.data(pick(g, 3, 3, 3, 150)))
	case 3:
		doc = object("example.com/v1", "ConfigMap", "settings", pick(g, "spec", "spec", "other"), document{"a": g.value(3)})
	default:
		doc = object("v1", "ServiceAccount", "robot", "secrets", []any{document{"name": pick(g, "a", "NS", "MEMBER")}})
	}
	if g.IntN(3) == 0 {
		doc["metadata"].(document)["annotations"] = g.data(2)
	}
	return doc
}

// fleet returns namespaces that mostly have one of a few versions of each object, some with differences among the members
// that other namespaces have too.
func (g generator) fleet(size int) namespaces {
	const slots = 5
	var patterns [slots][]map[string]document
	for slot := range slots {
		for range 1 + g.IntN(3) {
			versions := []document{g.version(slot), g.version(slot), g.version(slot), nil}
			pattern := map[string]document{}
			for _, member := range randomMembers {
				pattern[member] = pick(g, versions[0], pick(g, versions...))
			}
			patterns[slot] = append(patterns[slot], pattern)
		}
	}

	imported := namespaces{}
	for i := range size {
		name := fmt.Sprint("team-", i)
		if i < len(randomNamespaces) {
			name = randomNamespaces[i]
		}
		var chosen [slots]map[string]document
		for slot := range slots {
			if g.IntN(size+2) > 0 {
				chosen[slot] = pick(g, patterns[slot]...)
			}
		}
		home, tier := pick(g, randomMembers...), pick(g, "gold", "silver")
		for _, member := range randomMembers {
			if member == home || g.IntN(3) > 0 {
				imported.put(name, member, g.contents(chosen[:], name, member, tier))
			}
		}
	}
	return imported
}

func (g generator) contents(patterns []map[string]document, name, member, tier string) objects {
	names := strings.NewReplacer("NS", name, "MEMBER", member)
	var manifests []document
	for slot, pattern := range patterns {
		doc := pattern[member]
		if pattern != nil && g.IntN(12) == 0 {
			doc = pick(g, g.version(slot), g.version(slot), nil)
		}
		if doc != nil {
			named := mapStrings(runtime.DeepCopyJSON(doc), nil, func(_ []string, s string) string { return names.Replace(s) })
			manifests = append(manifests, named.(document))
		}
	}
	labels := map[string]string{"team": name, "tier": tier, "example.com/member": member}
	if member == "us" {
		labels["zone"] = "west"
	}
	if g.IntN(15) == 0 {
		labels[pick(g, "tier", "zone", "extra")] = pick(g, "", "other")
	}
	if g.IntN(30) == 0 {
		labels = nil
	}
	return contentsOf(labels, manifests...)
}

func TestOutputRendersToTheImportedObjects(t *testing.T) {
	const seeds = 80
	seen, ran := map[string]int{}, 0
	features := []string{"NamespaceProfile", namespaceVariable, clusterVariable, escape, "patch:", "set:", "remove:", "omit:"}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 0))}
			size := 1 + g.IntN(8)
			if seed%40 == 0 {
				size = 110 // enough for profiles with exceptions
			}
			imported, host := g.fleet(size), newHost()
			out, err := build(imported, host, 0)
			must(t, err)
			text := printed(t, out, "")
			wantRendered(t, pick(g, text, text, printed(t, out, cli.JSON)), host, imported, randomMembers)

			again, err := build(imported, host, 0)
			must(t, err)
			if printed(t, again, "") != text {
				t.Error("the same objects gave another output")
			}
			ran++
			for _, feature := range features {
				seen[feature] += strings.Count(text, feature)
			}
		})
	}
	for feature, count := range seen {
		if count == 0 && ran == seeds {
			t.Errorf("no output had %s", feature)
		}
	}
}
