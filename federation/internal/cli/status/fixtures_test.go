package status

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
)

var update = flag.Bool("update", false, "Rewrite the golden files in testdata.")

func expectGolden(t *testing.T, file, got string) {
	t.Helper()
	path := filepath.Join("testdata", file)
	if *update {
		expect.Equal(t, "writing "+path, nil, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, path, string(want), got)
}

func expectGoldenJSON(t *testing.T, file string, value any) {
	t.Helper()
	var out strings.Builder
	expect.Equal(t, "printing", nil, new(cli.JSON).Print(&out, value))
	expectGolden(t, file, out.String())
}

func pageOfWidth(width int) page {
	return page{program: cli.Program, width: width}
}

func overviewOf(s *snapshot.Snapshot, width int, l limits) overview {
	return newOverview(pageOfWidth(width), l, s.Fleet(), false)
}
