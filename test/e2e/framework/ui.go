package framework

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/test/internal/browser"
	"github.com/atoll-federation/atoll/test/internal/webui"
)

// UI is a running atollctl ui, and a browser for it. Both end with the test.
type UI struct {
	*webui.Server
	browser *browser.Browser
}

// StartUI starts atollctl ui as the host's admin, unless flags have another --kubeconfig.
func (e *Env) StartUI(flags ...string) *UI {
	e.Helper()
	flags = append([]string{"--kubeconfig", fleet.Kubeconfig}, flags...)
	server, err := webui.Start(e.Ctx, e.TempDir(), e.Binary("atollctl"), os.DevNull, flags...)
	e.NoError(err)
	e.Cleanup(func() {
		server.Kill()
		e.CheckLog("atollctl ui", server.Log())
	})
	b, err := browser.Start(e.Ctx)
	e.NoError(err)
	e.Cleanup(func() { e.NoError(b.Close()) })
	return &UI{Server: server, browser: b}
}

// Page is a window of the browser. The test fails if the window records a fault or a failed request, or if it loads a
// document that the test didn't ask for. So what Await sees has arrived as a live update.
type Page struct {
	*browser.Window
	// ExpectFailedRequests keeps the test from failing for those.
	ExpectFailedRequests bool

	e     *Env
	loads int
}

// OpenPage opens a new window. path follows the overview's address, as in "member/eu".
func (e *Env) OpenPage(ui *UI, path string) *Page {
	e.Helper()
	window, err := ui.browser.NewWindow(ui.URL)
	e.NoError(err)
	p := &Page{Window: window, e: e}
	e.Cleanup(func() {
		defer window.Close()
		record := window.Record()
		if p.ExpectFailedRequests {
			record.FailedRequests = nil
		}
		e.NoError(record.Err())
		if !e.Failed() {
			e.WantEqual("the documents that the window has loaded", p.loads, record.Loads)
		}
	})
	p.Go(path)
	return p
}

// Go loads another page.
func (p *Page) Go(path string) {
	p.e.Helper()
	p.Load(func() error { return p.Open(path) })
}

// Load does something that loads one document, and waits for that.
func (p *Page) Load(action func() error) {
	p.e.Helper()
	p.loads++
	p.e.NoError(action())
	p.e.Eventually("a document", func() error { return ErrorUnless(p.Record().Loads >= p.loads, "none is loading") })
	p.AwaitValue("document.readyState", "complete")
}

// ID returns the CSS selector of an element whose ID may have slashes.
func ID(id string) string {
	return fmt.Sprintf("[id=%q]", id)
}

// Strings returns the value of a JavaScript expression that is an array of strings.
func (p *Page) Strings(expression string) []string {
	p.e.Helper()
	values, err := browser.Eval[[]string](p.Window, expression)
	p.e.NoError(err)
	return values
}

// AwaitValue waits until a JavaScript expression, as a string, is want.
func (p *Page) AwaitValue(expression, want string) {
	p.e.Helper()
	p.await(fmt.Sprintf("%s to be %q", expression, want), "String("+expression+")", func(got string) bool { return got == want })
}

// Await waits until the visible text of the elements that match a CSS selector mentions each of some words. It ignores
// case and line breaks, which depend on the style sheet.
func (p *Page) Await(selector string, mentions ...string) {
	p.e.Helper()
	p.await(fmt.Sprintf("%s to mention %q", selector, mentions), textOf(selector), func(text string) bool {
		return text != "" && !slices.ContainsFunc(mentions, func(words string) bool { return !containsWords(text, words) })
	})
}

// AwaitNot is Await for none of the words. It is also satisfied if no element matches.
func (p *Page) AwaitNot(selector string, mentions ...string) {
	p.e.Helper()
	p.await(fmt.Sprintf("%s not to mention %q", selector, mentions), textOf(selector), func(text string) bool {
		return !slices.ContainsFunc(mentions, func(words string) bool { return containsWords(text, words) })
	})
}

func textOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map((element) => element.innerText).join(" ")`, selector)
}

func containsWords(text, words string) bool {
	return strings.Contains(strings.ToLower(strings.Join(strings.Fields(text), " ")), strings.ToLower(words))
}

func (p *Page) await(what, expression string, matches func(string) bool) {
	p.e.Helper()
	p.e.Eventually(what, func() error {
		p.e.NoError(browser.Record{Faults: p.Record().Faults}.Err())
		got, err := browser.Eval[string](p.Window, expression)
		if err != nil || matches(got) {
			return err
		}
		page, _ := browser.Eval[string](p.Window, `location.href + "\n" + document.body.innerText`) // only for the message
		return fmt.Errorf("it is %q, on the page %s", got, page)
	})
}

// Command waits until an element shows a command that has some words, and returns it.
func (p *Page) Command(selector, words string) string {
	p.e.Helper()
	p.Await(selector+" code", words)
	commands := p.Strings(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((code) => code.textContent)`, selector+" code"))
	return commands[slices.IndexFunc(commands, func(command string) bool { return containsWords(command, words) })]
}

// RunPasted runs a command line in a shell that has atollctl, but no kubeconfig of its own.
func (e *Env) RunPasted(command string) Result {
	e.Helper()
	cmd := exec.CommandContext(e.Ctx, "sh", "-c", command)
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+os.DevNull, "PATH="+filepath.Dir(e.Binary("atollctl"))+":"+os.Getenv("PATH"))
	return e.RunCommand(cmd)
}
