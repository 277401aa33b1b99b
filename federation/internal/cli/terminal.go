package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/atoll-federation/atoll/util/text"
)

const (
	colorAuto   = "auto"
	colorAlways = "always"
	colorNever  = "never"
)

var colorChoices = []string{colorAuto, colorAlways, colorNever}

func checkColor(choice string) error {
	if !slices.Contains(colorChoices, choice) {
		return fmt.Errorf("--color=%q: give auto, always or never", choice)
	}
	return nil
}

// Color is an ANSI attribute.
type Color string

// The colours. No meaning rests on one alone.
const (
	Plain  Color = ""
	Bold   Color = "1"
	Faint  Color = "2"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
	Cyan   Color = "36"
)

// Painter colours text. The zero Painter leaves it plain.
type Painter bool

// Paint returns s in a colour.
func (p Painter) Paint(color Color, s string) string {
	if !p || color == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(color) + "m" + s + "\x1b[0m"
}

// Painter returns the one for standard output.
func (e *Env) Painter() Painter {
	return e.painterFor(e.Out)
}

func (e *Env) painterFor(stream any) Painter {
	return e.color == colorAlways || e.color == colorAuto && os.Getenv("NO_COLOR") == "" && Painter(IsTerminal(stream))
}

// IsTerminal reports whether a stream is a terminal that understands escape sequences.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Size returns the columns and rows of a terminal, and zeros for any other stream.
func Size(stream any) (columns, rows int) {
	if file, ok := stream.(*os.File); ok {
		columns, rows, _ = term.GetSize(int(file.Fd())) // zeros, if it fails
	}
	return max(columns, 0), max(rows, 0)
}

// Line returns foreign words as one line that can't steer a terminal.
func Line(s string) string {
	return text.Line(s, 4*text.MaxMessage)
}

// Lines keeps the lines and the spaces of foreign text, and spells out whatever else is not printable.
func Lines(s string) string {
	var safe strings.Builder
	for _, r := range s {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// Say tells a person of a step that was taken, on standard output.
func (e *Env) Say(format string, args ...any) {
	e.print(e.Out, "", fmt.Sprintf(format, args...))
}

// Note tells of something that is no part of the result, on standard error.
func (e *Env) Note(format string, args ...any) {
	e.print(e.Err, "", fmt.Sprintf(format, args...))
}

// Warn tells of something that doesn't stop the command.
func (e *Env) Warn(format string, args ...any) {
	e.print(e.Err, e.painterFor(e.Err).Paint(Yellow, "warning: "), fmt.Sprintf(format, args...))
}

// Fail tells why the command stopped.
func (e *Env) Fail(err error) {
	e.print(e.Err, e.painterFor(e.Err).Paint(Red, "error: "), err.Error())
}

func (e *Env) print(stream io.Writer, prefix, message string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.eraseProgress()
	fmt.Fprintln(stream, prefix+Lines(message))
}

// Confirm returns nil only if a person answers yes. With nobody to ask, it fails and names --yes.
func (e *Env) Confirm(ctx context.Context, question string) error {
	if file, ok := e.In.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return errors.New("nothing was changed: standard input is no terminal, so give --yes to go ahead")
	}
	fmt.Fprintf(e.Err, "%s [y/N] ", Lines(question))
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(e.In).ReadString('\n') // the end of input is a no
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answered:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}
