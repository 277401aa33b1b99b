// Package docs_test checks the documentation against the repository.
package docs_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

var (
	repository = os.DirFS("../..")

	fenced   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan = regexp.MustCompile("`[^`]*`")
	// link captures the target of an inline link or image.
	link    = regexp.MustCompile(`\]\(([^)\s]+)`)
	heading = regexp.MustCompile(`(?m)^#+ +(.+)$`)
	// notInAnchor is what GitHub drops from a heading.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksResolve(t *testing.T) {
	pages, err := fs.Glob(repository, "*.md")
	if err != nil {
		t.Fatal(err)
	}
	err = fs.WalkDir(repository, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages = append(pages, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		for _, target := range brokenLinks(t, repository, page) {
			t.Errorf("%s links to %s, which doesn't exist", page, target)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"docs/a.md": {Data: []byte("# The `--x` flag, it's here\n## Twice\n## Twice\n" +
			"```sh\n# comment\n[](fenced)\n```\n`[](code)`" +
			"[](#the---x-flag-its-here) [](#twice-1) [](../b.md#b) [](../docs) [](https://example.com)\n" +
			"[](#comment) [](#twice-2) [`b`](b.md) [](../b.md#twice)")},
		"b.md": {Data: []byte("# B")},
	}
	want := []string{"#comment", "#twice-2", "b.md", "../b.md#twice"}
	if diff := cmp.Diff(want, brokenLinks(t, files, "docs/a.md")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// brokenLinks returns the relative links of a page whose file or heading doesn't exist.
func brokenLinks(t *testing.T, files fs.FS, page string) (broken []string) {
	t.Helper()
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, files, page), ""), -1) {
		target := match[1]
		if strings.Contains(target, "://") {
			continue
		}
		relative, anchor, _ := strings.Cut(target, "#")
		file := page
		if relative != "" {
			file = path.Join(path.Dir(page), relative)
		}
		_, err := fs.Stat(files, file)
		if err != nil || anchor != "" && !slices.Contains(anchors(prose(t, files, file)), anchor) {
			broken = append(broken, target)
		}
	}
	return broken
}

// anchors returns the anchors that GitHub generates for the headings in text.
func anchors(text string) (all []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := name
		if seen[name] > 0 {
			anchor = fmt.Sprintf("%s-%d", name, seen[name])
		}
		seen[name]++
		all = append(all, anchor)
	}
	return all
}

// prose returns a page without its code blocks.
func prose(t *testing.T, files fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(files, page)
	if err != nil {
		t.Fatal(err)
	}
	return fenced.ReplaceAllString(string(text), "")
}
