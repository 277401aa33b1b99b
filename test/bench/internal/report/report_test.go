package report

import (
	"bytes"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func sample() *Report {
	origin := Origin{
		Command: "make bench", Commit: "abc1234", Date: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Hardware: Hardware{CPU: "Test CPU", Cores: 2, MemoryMiB: 8192}, Go: "go1.26.0", Kubernetes: "v1.34.3",
	}
	return &Report{Results: []*Result{
		{Scenario: "fill", Origin: origin, Notes: []string{"a note"}, Figures: []*Figure{
			figureOf("time", RatioAtMost(1.25), []float64{5, 4, 6}, []float64{8}),
			figureOf("cpu", NoTarget, []float64{1234.5}, nil),
		}},
		{Scenario: "idle", Simulated: true, Origin: origin, Figures: []*Figure{
			figureOf(`<b> & "c"`, AlwaysAtMost(0), []float64{0, 0, 3}, nil),
		}},
	}}
}

func read(t *testing.T, content string) (*Report, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "results.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestReadTakesTheRunsAndNotTheVerdicts(t *testing.T) {
	var written strings.Builder
	if err := sample().WriteJSON(&written); err != nil {
		t.Fatal(err)
	}
	edited := strings.Replace(written.String(), `"verdict": "missed"`, `"verdict": "met"`, 1)
	if edited == written.String() {
		t.Fatalf("no verdict is missed in %s", edited)
	}
	got, err := read(t, edited)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sample(), got); diff != "" {
		t.Errorf("-written +read:\n%s", diff)
	}
}

func TestReadRefuses(t *testing.T) {
	for content, want := range map[string]string{
		`{"results": [`:       "is not a file of benchmark results",
		`{"name": "other"}`:   `unknown field "name"`,
		`{"results": [null]}`: "results[0] names no scenario",
		`{"results": [{"scenario": "a", "figures": [{"name": "f"}]}]}`:                           "figures[0] has no runs",
		`{"results": [{"scenario": "a", "figures": [{"runs": [1], "target": {"of": "mean"}}]}]}`: `is of "mean"`,
	} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("reading %s gives %v, want %q", content, err, want)
		}
	}
}

func TestMergeKeepsPlacesAndOrigins(t *testing.T) {
	r := sample()
	r.Merge(&Result{Scenario: "new", Origin: Origin{Commit: "1111111"}},
		&Result{Scenario: "fill", Origin: Origin{Commit: "2222222"}})
	var got []string
	for _, result := range r.Results {
		got = append(got, result.Scenario+" "+result.Origin.Commit)
	}
	if diff := cmp.Diff([]string{"fill 2222222", "idle abc1234", "new 1111111"}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestTable(t *testing.T) {
	var table strings.Builder
	if err := sample().WriteTable(&table); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(table.String()), " ")
	for _, want := range []string{
		"fill (real API servers) make bench; commit abc1234; 2026-01-02T03:04:05Z Test CPU, 2 cores, 8.0 GiB; go1.26.0; Kubernetes v1.34.3",
		"time 5 s 5 4 6 baseline: 8 s (8) 0.625 ≤ 1.25× met cpu 1234 s 1234 - a note",
		"idle (simulated members)",
		"0 s 0 0 3 ≤ 0 s in every run missed",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the table lacks %q:\n%s", want, &table)
		}
	}
}

func TestRoundingHidesNoMiss(t *testing.T) {
	f := figureOf("writes", AlwaysAtMost(1), []float64{5001.0 / 5000, 1, 1.23456}, nil)
	if got, want := f.numbers(f.Runs), "1.0002 1 1.23"; got != want {
		t.Errorf("the runs read %q, want %q", got, want)
	}
}

func TestChart(t *testing.T) {
	var drawn bytes.Buffer
	if err := sample().WriteChart(&drawn); err != nil {
		t.Fatal(err)
	}
	type rect struct {
		Class string `xml:"class,attr"`
		Width int    `xml:"width,attr"`
	}
	type row struct {
		Rects []rect   `xml:"rect"`
		Texts []string `xml:"text"`
	}
	var svg struct {
		Rows []row `xml:"g"`
	}
	if err := xml.Unmarshal(drawn.Bytes(), &svg); err != nil {
		t.Fatalf("%v:\n%s", err, &drawn)
	}
	want := []row{
		{[]rect{{"track", 140}, {"met", 70}}, []string{"time", " 0.625× (5 s; baseline: 8 s), target ≤ 1.25×"}},
		{[]rect{{"track", 140}, {"missed", 280}}, []string{`<b> & "c"`, " 3 s, target ≤ 0 s in every run"}},
	}
	if diff := cmp.Diff(want, svg.Rows); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if !strings.Contains(drawn.String(), "idle (simulated members)") {
		t.Error("the chart doesn't say what was simulated")
	}
	if err := new(Report).WriteChart(&drawn); err == nil {
		t.Error("an empty chart was drawn")
	}
}
