package status

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/observe"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

// The terminal's escape sequences.
const (
	enterScreen, leaveScreen = "\x1b[?1049h", "\x1b[?1049l"
	wrapOff, wrapOn          = "\x1b[?7l", "\x1b[?7h"
	home                     = "\x1b[H"
	eraseLine, eraseBelow    = "\x1b[K", "\x1b[J"
)

// follow reports until it is interrupted, which is no failure. A name that the host lacks may yet come.
func (o *options) follow(ctx context.Context, env *cli.Env) error {
	host, err := env.Host(ctx)
	if err != nil {
		return err
	}
	show := o.printChanges(env)
	if _, height := cli.Size(env.Out); height > 0 && cli.IsTerminal(env.Out) && !o.format.IsSet() {
		fmt.Fprint(env.Out, enterScreen)
		defer fmt.Fprint(env.Out, leaveScreen)
		show = o.redraw(env)
	}
	var failed error
	err = observe.About(o.sources...).Follow(ctx, env, host, func(s standing.Snapshot) bool {
		fleet := standing.Assess(s)
		if missing := o.missing(fleet); missing != nil {
			fleet.Warnings = append(fleet.Warnings, missing.Error())
		}
		failed = show(o.apply(fleet))
		return failed != nil
	})
	if err == nil || ctx.Err() != nil {
		return failed
	}
	return err
}

// redraw writes each report over the last, in one piece, so that nothing flickers.
func (o *options) redraw(env *cli.Env) func(standing.Fleet) error {
	return func(fleet standing.Fleet) error {
		_, height := cli.Size(env.Out)
		// The last line is the cursor's.
		lines := o.report(env, fleet).within(max(height-1, 1))
		// Erasing comes first: after a line as wide as the screen, it would take the last character.
		_, err := fmt.Fprint(env.Out, wrapOff+home+eraseLine+strings.Join(lines, "\n"+eraseLine)+"\n"+eraseBelow+wrapOn)
		return err
	}
}

// printChanges prints each report that differs from the last.
func (o *options) printChanges(env *cli.Env) func(standing.Fleet) error {
	var last string
	return func(fleet standing.Fleet) error {
		var now strings.Builder
		if !o.format.IsSet() {
			fmt.Fprint(&now, o.report(env, fleet))
		} else if err := o.format.Print(&now, fleet); err != nil {
			return err
		}
		if now.String() == last {
			return nil
		}
		last = now.String()
		separator := map[cli.Format]string{"": "--- " + standing.Timestamp(time.Now()) + "\n", cli.YAML: "---\n"}[o.format]
		_, err := io.WriteString(env.Out, separator+last)
		return err
	}
}
