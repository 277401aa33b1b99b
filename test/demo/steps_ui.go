package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/atoll-federation/atoll/test/internal/webui"
)

// serveUI starts atollctl ui for the rest of the demo. If it exits, it aborts the demo with errEnded.
func (d *demo) serveUI(ctx context.Context) error {
	d.act("$ atollctl ui")
	// With the flag, the commands on the page work in any terminal.
	ui, err := webui.Start(ctx, d.fleet.Dir, filepath.Join(d.bin, "atollctl"), os.DevNull, "--kubeconfig", d.fleet.Kubeconfig)
	if err != nil {
		return err
	}
	d.ui = ui
	go func() {
		_ = ui.Wait() // its log says why
		d.abort(fmt.Errorf("atollctl ui %w:\n%s", errEnded, logTail(ui.Log())))
	}()
	say("%s\n\nOpen that address in a browser to watch the rest of the tour.", ui.URL)

	links := []string{"fedns/shop", "fedns/blog"}
	for _, m := range d.members {
		links = append(links, "member/"+m.name)
	}
	return d.await(ctx, "the overview shows the three members and both namespaces", d.pageShows("", links...))
}

// pageShows checks that the HTML of a page has some words.
func (d *demo) pageShows(path string, words ...string) check {
	return func(ctx context.Context) error {
		html, err := d.ui.Get(ctx, path)
		if err != nil {
			return err
		}
		for _, word := range words {
			if !strings.Contains(html, word) {
				return fmt.Errorf("%s%s lacks %q", d.ui.URL, path, word)
			}
		}
		return nil
	}
}
