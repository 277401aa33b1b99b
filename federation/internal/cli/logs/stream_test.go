package logs

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/atoll-federation/atoll/test/expect"
)

// stamped returns a log whose lines are given as "SECONDS TEXT".
func stamped(lines ...string) (log string) {
	for _, line := range lines {
		log += "2026-01-01T00:00:0" + strings.Replace(line, " ", "Z ", 1) + "\n"
	}
	return log
}

func scanAll(s *stream, bodies ...io.Reader) (lines []string) {
	for _, body := range bodies {
		if err := s.scan(body, false, func(line string) { lines = append(lines, line) }); err != nil {
			lines = append(lines, "error: "+err.Error())
		}
	}
	return lines
}

func TestResumedLogRepeatsAndLosesNoLine(t *testing.T) {
	log := stamped("1.1 a", "1.2 same", "1.2 same", "1.2 same", "1.5 b", "1.4 older", "2 c")
	want := []string{"a", "same", "same", "same", "b", "older", "c"}
	for cut := range len(log) {
		broken := io.MultiReader(strings.NewReader(log[:cut]), iotest.ErrReader(io.ErrUnexpectedEOF))
		got := scanAll(&stream{options: &options{}}, broken, strings.NewReader(log), strings.NewReader(log))
		at := strings.Count(log[:cut], "\n")
		expect.Equal(t, fmt.Sprintf("cut at %d", cut), fmt.Sprint(want[:at], "error: unexpected EOF", want[at:]),
			fmt.Sprint(got[:at], got[at], got[at+1:]))
	}
}

func TestLines(t *testing.T) {
	const stamp = "2026-01-01T00:00:01Z "
	long := strings.Repeat("x", maxLine-len(stamp))
	body := stamp + "windows\r\n" + stamp + "\n" + stamp + long + "yyy\n" + stamp + "unfinished"
	expect.Equal(t, "lines", []string{"windows", "", long + " [3 more bytes]", "unfinished"},
		scanAll(&stream{options: &options{}}, strings.NewReader(body)))
	expect.Equal(t, "with timestamps", []string{stamp + "a"},
		scanAll(&stream{options: &options{timestamps: true}}, strings.NewReader(stamp+"a\n")))
}

func TestLinesWithoutTimestamp(t *testing.T) {
	const failure = "failed to create fsnotify watcher: too many open files"
	expect.Equal(t, "a kubelet's error", []string{"a", "error: " + failure},
		scanAll(&stream{options: &options{}}, strings.NewReader(stamped("1 a")+failure)))

	// sinceTime can fall between the pieces of a long line, and only the first piece has a timestamp.
	first, resumed := stamped("0.9 long line", "1.1 b"), "line\n"+stamped("1.1 b", "2 c")
	expect.Equal(t, "the rest of a line that was read", []string{"long line", "b", "c"},
		scanAll(&stream{options: &options{}}, strings.NewReader(first), strings.NewReader(resumed)))
	expect.Equal(t, "the rest of a line that was not read", []string{"line", "b", "c"},
		scanAll(&stream{options: &options{}}, strings.NewReader(resumed)))
}

func TestPrinterKeepsLinesWholeAndHarmless(t *testing.T) {
	var out strings.Builder
	p := &printer{out: &out}
	prefix := p.prefix("eu", container{pod: "web\n\x1b", name: "app"})
	var running sync.WaitGroup
	for range 100 {
		running.Go(func() { p.print(prefix, "\x1b[31mred\x1b[0m\t\r[us/web/app] \x1b]0;title\a") })
	}
	running.Wait()
	expect.Equal(t, "output", strings.Repeat("[eu/web /app] red\t"+`\r[us/web/app] \x1b]0;title\a`+"\n", 100), out.String())
}

func TestPrinterStopsAfterAnError(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	calls := 0
	p := &printer{out: writer, onError: func() { calls++ }}
	p.print("", "a")
	p.print("", "b")
	expect.Equal(t, "calls", 1, calls)
	expect.Equal(t, "the error is kept", true, errors.Is(p.err, io.ErrClosedPipe))
}
