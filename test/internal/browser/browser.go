// Package browser drives the headless Chromium of this machine. It never downloads one.
//
// It guarantees that:
//   - the browser can connect only to 127.0.0.1;
//   - Close leaves no process and no file;
//   - a Window records every sign that its page misbehaves.
package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/chromedp/chromedp"
)

// binaries are the names under which the browser is looked for on PATH.
var binaries = []string{"chromium", "chromium-browser", "google-chrome"}

// Browser is a running Chromium with a new profile.
type Browser struct {
	ctx  context.Context
	stop context.CancelFunc
	home string
}

// Start starts a browser, which runs until Close or until ctx ends.
func Start(ctx context.Context) (*Browser, error) {
	found := slices.IndexFunc(binaries, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	if found < 0 {
		return nil, fmt.Errorf("none of %v is on PATH; install Chromium, on Debian with apt-get install chromium", binaries)
	}
	// The name is short, because it becomes part of a socket's path.
	home, err := os.MkdirTemp("", "chromium")
	if err != nil {
		return nil, err
	}
	b := &Browser{home: home}
	ctx, b.stop = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(binaries[found]),
		chromedp.Env("HOME="+home, "TMPDIR="+home, "XDG_CONFIG_HOME="+home, "XDG_CACHE_HOME="+home),
		// The sandbox works neither for root nor in most containers, and the browser gets only the project's own pages.
		chromedp.NoSandbox,
		chromedp.DisableGPU,
		chromedp.Flag("disable-lcd-text", true), // its coloured edges suit only one kind of screen
		// The rule applies to IP addresses too.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true),
	)...)
	b.ctx, _ = chromedp.NewContext(ctx) // stop cancels it
	if err := chromedp.Do(b.ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", binaries[found], err), b.Close())
	}
	return b, nil
}

// Close ends the browser with all its windows.
func (b *Browser) Close() error {
	b.stop()
	return os.RemoveAll(b.home)
}
