package e2e

import (
	"fmt"
	"testing"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// tabTo presses Tab until a JavaScript expression is want.
func tabTo(e *framework.Env, page *framework.Page, expression, want string) {
	e.Helper()
	e.Eventually("Tab to reach "+want, func() error {
		e.NoError(page.Press("\t"))
		got := page.Strings("[" + expression + "]")[0]
		return framework.ErrorUnless(got == want, "it is at %q", got)
	})
}

func TestUITakesInput(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManagerNoElection()
	e.Join(eu, us)
	e.SetMemberLabel("env", "prod", "eu")
	shop, blog := framework.UniqueName("shop"), framework.UniqueName("blog")
	e.Federate(shop, spec{})
	e.Federate(blog, spec{})
	// Each missing profile is a problem of its own, and together they are more than the overview shows at once.
	for i := range 7 {
		e.Federate(framework.UniqueName("broken"), spec{Profiles: []string{fmt.Sprint("missing-", i)}})
	}
	ui := e.StartUI()
	const focused = "document.activeElement.id"

	e.Run("the search and the filters are in the URL", func(e *framework.Env) {
		page := e.OpenPage(ui, "")
		page.Await("#grid", shop, blog)
		page.Await("#state", "Synced")
		e.NoError(page.Press("/o\tenv=prod"))
		tabTo(e, page, focused, "state")
		e.NoError(page.Press("Synced"))
		want := func() {
			e.Helper()
			page.AwaitValue("location.search", "?q=o&member=env%3Dprod&state=Synced")
			page.AwaitValue(`[...document.querySelectorAll("#grid thead a")].map((a) => a.textContent)`, "eu")
			page.AwaitNot("#grid", "broken")
			page.Await("#grid", shop, blog)
			page.AwaitValue(`[...new FormData(document.querySelector("#search")).values()].filter(Boolean)`, "o,env=prod,Synced")
		}
		want()
		page.Load(page.Reload)
		want()
	})

	e.Run("an update keeps what the user is doing", func(e *framework.Env) {
		page := e.OpenPage(ui, "")
		e.NoError(page.Click("#problems summary"))
		e.NoError(page.Press("/bro"))
		page.AwaitNot("#grid", shop)
		e.Federate(framework.UniqueName("broken"), spec{Profiles: []string{"missing-7"}})
		page.Await("#problems", "missing-0", "missing-1", "missing-2", "missing-3", "missing-4", "missing-5", "missing-6", "missing-7")
		page.AwaitValue(focused, "q")
		e.NoError(page.Press("ken"))
		page.AwaitValue("location.search", "?q=broken")
	})

	e.Run("the keyboard leads to a page", func(e *framework.Env) {
		page := e.OpenPage(ui, "fedns")
		e.NoError(page.Press("\t\r"))
		page.AwaitValue(focused, "main")
		e.NoError(page.Press("/" + shop + "\r"))
		page.AwaitNot("#grid", blog)
		tabTo(e, page, "document.activeElement.textContent", shop)
		page.Load(func() error { return page.Press("\r") })
		page.Await("#title", "FederatedNamespace", shop)
	})

	e.Run("Back undoes a search that followed a link within the page", func(e *framework.Env) {
		page := e.OpenPage(ui, "fedns")
		e.NoError(page.Press("\t\r"))
		page.AwaitValue("location.hash", "#main")
		e.NoError(page.Press("/" + shop))
		page.AwaitNot("#grid", blog)
		page.Load(func() error {
			page.Strings("[String(history.back())]")
			return nil
		})
		page.Await("#grid", blog)
		page.AwaitValue(`document.querySelector("#q").value`, "")
	})

	e.Run("the theme is the system's until the user switches it", func(e *framework.Env) {
		const isDark = `getComputedStyle(document.body).color.match(/\d+/)[0] > 128` // the text is light
		page := e.OpenPage(ui, "")
		page.AwaitValue(isDark, "false")
		e.NoError(page.Emulate(1440, 900, "dark"))
		page.AwaitValue(isDark, "true")
		e.NoError(page.Click("#theme"))
		page.AwaitValue(isDark, "false")
		page.Go("member")
		page.AwaitValue(isDark, "false")
		e.NoError(page.Click("#theme"))
		page.AwaitValue(isDark, "true")
	})
}
