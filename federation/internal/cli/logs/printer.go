package logs

import (
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// colorSequence matches the escape sequences with which applications color their logs.
var colorSequence = regexp.MustCompile("\x1b\\[[0-9;]*m")

// printer writes whole lines from many goroutines.
type printer struct {
	out     io.Writer
	painter cli.Painter
	// onError is called after the first write that fails, whose error is kept in err.
	onError func()

	mu  sync.Mutex
	err error
}

func (p *printer) prefix(member string, c container) string {
	return p.painter.Paint(cli.Cyan, cli.Line(fmt.Sprintf("[%s/%s/%s]", member, c.pod, c.name))) + " "
}

// print removes a line's colors and escapes its other control characters, so that it can't hide or forge a prefix.
func (p *printer) print(prefix, line string) {
	line = prefix + cli.Lines(colorSequence.ReplaceAllString(line, "")) + "\n"
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return
	}
	_, p.err = io.WriteString(p.out, line)
	if p.err != nil {
		p.onError()
	}
}
