package docs_test

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"
)

// reasonConstant captures the value of a constant such as ReasonHealthy.
var reasonConstant = regexp.MustCompile(`(?m)^(?:const |\t)Reason\w+[\w ]*= "(\w+)"`)

func TestEveryReasonIsDocumented(t *testing.T) {
	page := prose(t, repository, "docs/reference/reasons.md")
	files, err := fs.Glob(repository, "federation/apis/*/*.go")
	if err != nil {
		t.Fatal(err)
	}
	var reasons []string
	for _, file := range files {
		source, err := fs.ReadFile(repository, file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range reasonConstant.FindAllSubmatch(source, -1) {
			reasons = append(reasons, string(match[1]))
		}
	}
	if len(reasons) == 0 {
		t.Fatal("found no reason in the API")
	}
	for _, reason := range reasons {
		if !strings.Contains(page, "\n| `"+reason+"` |") {
			t.Errorf("docs/reference/reasons.md has no row for %s", reason)
		}
	}
}
