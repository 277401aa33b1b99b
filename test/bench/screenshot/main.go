// Command screenshot photographs atollctl ui in headless Chromium. The host and the controller-manager are real, and the
// members are simulated. Run it with make screenshot.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/simulated"
	"github.com/atoll-federation/atoll/test/internal/browser"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// pages has the path of each kind of page, by the name of its files.
var pages = map[string]string{
	"overview":          "",
	"members":           "member",
	"namespaces":        "fedns",
	"workloads":         "fedwl",
	"addons":            "fedaddon",
	"profiles":          "nsprofile",
	"member":            "member/dublin-1",
	"member-down":       "member/tokyo-2",
	"namespace":         "fedns/checkout",
	"namespace-held":    "fedns/legacy-reports",
	"workload-rollout":  "fedwl/checkout/web",
	"workload-failover": "fedwl/search/api",
	"addon":             "fedaddon/ingress",
	"profile":           "nsprofile/baseline",
	"no-match":          "?q=absent",
	"not-found":         "member/absent",
}

// shot is one PNG.
type shot struct {
	file, path, scheme string
	width              int64
	// height is 0 for the whole page, with all its colours.
	height int64
}

func main() {
	all := flag.String("all", "", "Write every kind of page into this `folder`, in both themes and at two widths.")
	flag.Parse()
	// The signals stay caught to the end, so that a second one can't cut the clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if err := run(ctx, *all); err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, all string) error {
	root, err := localfleet.RepoRoot()
	if err != nil {
		return err
	}
	shots := []shot{{file: filepath.Join(root, "docs", "images", "overview.png"), scheme: "light", width: 1440, height: 1500}}
	if all != "" {
		shots = everyShot(all)
	}
	if err := os.MkdirAll(filepath.Dir(shots[0].file), 0o755); err != nil {
		return err
	}
	b, err := browser.Start(ctx)
	if err != nil {
		return err
	}
	options := harness.Options{Binary: filepath.Join(root, "bin", "controller-manager")}
	err = simulated.WithShowcase(ctx, options, func(url string) error {
		window, err := b.NewWindow(url)
		if err != nil {
			return err
		}
		for _, s := range shots {
			if err := s.take(window); err != nil {
				return fmt.Errorf("taking %s: %w", s.file, err)
			}
			fmt.Println(s.file)
		}
		// A page that is not found counts as a failed request.
		return browser.Record{Faults: window.Record().Faults}.Err()
	})
	return errors.Join(err, b.Close())
}

func everyShot(folder string) (shots []shot) {
	for name, path := range pages {
		for _, scheme := range []string{"light", "dark"} {
			for _, width := range []int64{1440, 400} {
				file := filepath.Join(folder, fmt.Sprintf("%s-%s-%d.png", name, scheme, width))
				shots = append(shots, shot{file: file, path: path, scheme: scheme, width: width})
			}
		}
	}
	return shots
}

func (s shot) take(window *browser.Window) error {
	if err := errors.Join(window.Emulate(s.width, max(s.height, 800), s.scheme), window.Open(s.path)); err != nil {
		return err
	}
	if err := window.AwaitPaint(`document.getElementById("liveness").innerText.includes("Live")`); err != nil {
		return err
	}
	picture, err := window.Screenshot(s.height == 0)
	if err == nil && s.height > 0 {
		picture, err = shrink(picture)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(s.file, picture, 0o644)
}
