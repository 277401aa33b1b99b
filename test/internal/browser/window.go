package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// timeout is generous, because it only delays a failure.
const timeout = 3 * time.Minute

// Window shows one page at a time. Unlike a tab, it stays visible while there are others.
type Window struct {
	ctx context.Context
	// Close closes the window.
	Close context.CancelFunc
	// base is how the URL of every request must start.
	base string

	mu     sync.Mutex
	record Record
}

// Record is what has happened in a window.
type Record struct {
	// Loads counts the documents that it has loaded.
	Loads int
	// Faults are exceptions, errors in the console, violations of the content security policy, dialogs, and requests to
	// elsewhere.
	Faults []string
	// FailedRequests got no response, or one with an error status.
	FailedRequests []string
}

// NewWindow opens an empty window of 1440 by 900 pixels, for the pages whose URLs start with base.
func (b *Browser) NewWindow(base string) (*Window, error) {
	w := &Window{base: base}
	w.ctx, w.Close = chromedp.NewContext(b.ctx, chromedp.WithNewWindow(true))
	if err := chromedp.Listen(w.ctx, w.observe); err != nil {
		return nil, err
	}
	return w, w.Emulate(1440, 900, "light")
}

func (w *Window) observe(event any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fault := func(format string, args ...any) {
		w.record.Faults = append(w.record.Faults, fmt.Sprintf(format, args...))
	}
	switch e := event.(type) {
	case *page.EventFrameNavigated:
		w.record.Loads++
	case *page.EventJavascriptDialogOpening:
		fault("a dialog: %s", e.Message)
	case *runtime.EventExceptionThrown:
		details, _ := json.Marshal(e.ExceptionDetails) // it was decoded from JSON
		fault("an exception: %s", details)
	case *runtime.EventConsoleAPICalled:
		args, _ := json.Marshal(e.Args)
		fault("console.%s: %s", e.Type, args)
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, w.base) {
			fault("a request to %s", e.Request.URL)
		}
	case *log.EventEntryAdded:
		if e.Entry.Source == "network" {
			w.record.FailedRequests = append(w.record.FailedRequests, e.Entry.URL+": "+e.Entry.Text)
		} else if e.Entry.Level == "error" || e.Entry.Source == "security" {
			fault("%s: %s", e.Entry.Source, e.Entry.Text)
		}
	}
}

// Record returns what has happened so far.
func (w *Window) Record() Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Record{w.record.Loads, slices.Clone(w.record.Faults), slices.Clone(w.record.FailedRequests)}
}

// Err returns the faults and the failed requests, or nil.
func (r Record) Err() error {
	if all := slices.Concat(r.Faults, r.FailedRequests); len(all) > 0 {
		return errors.New("the browser has reported:\n" + strings.Join(all, "\n"))
	}
	return nil
}

func run[T any](w *Window, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(w.ctx, timeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (w *Window) do(action chromedp.Action[chromedp.Void]) error {
	_, err := run(w, action)
	return err
}

// Emulate sets the window's size, and the colour scheme that the user's system prefers: light or dark.
func (w *Window) Emulate(width, height int64, scheme string) error {
	_, err := chromedp.Call(w.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	return errors.Join(err, w.do(chromedp.EmulateViewport(width, height)))
}

// Open loads the page whose URL is the window's base and then path.
func (w *Window) Open(path string) error {
	return w.do(chromedp.Navigate(w.base + path))
}

// Reload loads the current page again.
func (w *Window) Reload() error {
	return w.do(chromedp.Reload())
}

// Press presses a key for each character. Tab is \t, Enter is \r and Backspace is \b.
func (w *Window) Press(keys string) error {
	for _, key := range keys {
		// The character is part of the key's own event, as with a keyboard. As an event of its own, which is how chromedp sends
		// it, it would be typed even if the page prevents that.
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		_, downErr := chromedp.Call(w.ctx, input.DispatchKeyEvent, down)
		_, upErr := chromedp.Call(w.ctx, input.DispatchKeyEvent, up)
		if err := errors.Join(downErr, upErr); err != nil {
			return err
		}
	}
	return nil
}

// Click waits until an element is visible, and clicks on it with the mouse.
func (w *Window) Click(selector string) error {
	return w.do(chromedp.Click(chromedp.CSS(selector)))
}

// Screenshot returns a PNG of the window or, if whole is true, of all of its page.
func (w *Window) Screenshot(whole bool) ([]byte, error) {
	if whole {
		return run(w, chromedp.FullScreenshot(100)) // any other quality gives a JPEG
	}
	return run(w, chromedp.CaptureScreenshot())
}

// Eval returns the value of a JavaScript expression. For a promise, it waits.
func Eval[T any](w *Window, expression string) (T, error) {
	return run(w, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// AwaitPaint returns once a JavaScript expression is true, and the browser has drawn a frame since. It evaluates the
// expression whenever the document changes, so no polling interval adds to the time.
func (w *Window) AwaitPaint(condition string) error {
	_, err := Eval[bool](w, `new Promise((resolve) => {
		const observer = new MutationObserver(check);
		function check() {
			if (`+condition+`) {
				observer.disconnect();
				requestAnimationFrame(() => setTimeout(resolve, 0, true));
			}
		}
		observer.observe(document, {subtree: true, childList: true, characterData: true, attributes: true});
		check();
	})`)
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", condition, err)
	}
	return nil
}
