package status

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

// The terminal's escape sequences.
const (
	enterScreen = "\x1b[?1049h"
	leaveScreen = "\x1b[?1049l"
	wrapOff     = "\x1b[?7l"
	wrapOn      = "\x1b[?7h"
	cursorHome  = "\x1b[H"
	eraseLine   = "\x1b[K"
	eraseBelow  = "\x1b[J"
)

// runWatch reports until it is interrupted, which is not a failure.
func (o *statusOptions) runWatch(ctx context.Context) error {
	host, err := o.env.Host(ctx)
	if err != nil {
		return err
	}
	view := openLiveView(o.env, o.format)
	defer view.close()

	var writeErr error
	err = snapshot.Watch(ctx, host, o.filter.scope(), func(s *snapshot.Snapshot) bool {
		fleet := s.Fleet()
		// An unknown name is only a warning here, since the object may still be created.
		if err := o.filter.check(s); err != nil {
			fleet.Warn("%v", err)
		}
		fleet = o.filter.apply(fleet)
		writeErr = view.show(fleet, o.overview(fleet))
		return writeErr != nil
	})
	if err == nil || ctx.Err() != nil {
		return writeErr
	}
	return o.withAdvice(err)
}

// drawing is a report as text.
type drawing interface {
	fmt.Stringer
	// fitHeight returns at most height lines.
	fitHeight(height int) []string
}

// liveView shows a report that changes.
type liveView struct {
	out    io.Writer
	format cli.Format
	// onScreen is true while the view has taken over a terminal.
	onScreen bool
	// onlyNewLines prints, in a pipe, only the lines of a drawing that the previous one lacked.
	onlyNewLines bool
	previous     string
}

func openLiveView(env *cli.Env, format cli.Format) *liveView {
	_, height := cli.Size(env.Out)
	v := &liveView{out: env.Out, format: format, onScreen: height > 0 && cli.IsTerminal(env.Out) && !format.IsSet()}
	if v.onScreen {
		fmt.Fprint(v.out, enterScreen)
	}
	return v
}

// close gives the terminal its earlier contents back. It may be called twice.
func (v *liveView) close() {
	if v.onScreen {
		fmt.Fprint(v.out, leaveScreen)
		v.onScreen = false
	}
}

// show redraws the screen or, in a pipe, prints the report if it differs from the previous one.
func (v *liveView) show(value any, d drawing) error {
	if v.onScreen {
		return v.redraw(d)
	}
	var current strings.Builder
	if err := write(&current, v.format, value, d); err != nil {
		return err
	}
	previous := v.previous
	v.previous = current.String()
	if v.previous == previous {
		return nil
	}

	text := current.String()
	now := report.Timestamp(time.Now())
	switch {
	case v.format == cli.YAML:
		text = "---\n" + text
	case !v.format.IsSet() && !v.onlyNewLines:
		text = "--- " + now + "\n" + text
	case !v.format.IsSet() && previous != "":
		text = newLines(previous, text, now+gap)
	}
	_, err := io.WriteString(v.out, text)
	return err
}

// redraw replaces the report on the screen in a single write, so that nothing flickers.
func (v *liveView) redraw(d drawing) error {
	_, height := cli.Size(v.out)
	lines := d.fitHeight(max(height-1, 1)) // the cursor needs the last line
	// Each line is erased before it is written. Erasing after a line that fills the width would remove its last
	// character.
	screen := cursorHome + eraseLine + strings.Join(lines, "\n"+eraseLine) + "\n" + eraseBelow
	_, err := fmt.Fprint(v.out, wrapOff+screen+wrapOn)
	return err
}

// newLines returns the lines of current that previous lacks, each after a prefix. It ignores the widths of columns.
func newLines(previous, current, prefix string) string {
	words := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	known := sets.New("")
	for line := range strings.Lines(previous) {
		known.Insert(words(line))
	}
	var added strings.Builder
	for line := range strings.Lines(current) {
		if !known.Has(words(line)) {
			added.WriteString(prefix + line)
		}
	}
	return added.String()
}
