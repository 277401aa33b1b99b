package logs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
)

// maxLine is the number of a line's bytes that are printed.
const maxLine = 1 << 20

// stream is the log of one container, across its restarts and across connections. It is not safe for concurrent use.
type stream struct {
	*options
	pod, container, prefix string
	// initialLines is the number of existing lines to start with, or -1 for all. It applies only to the first response.
	initialLines int64
	position     position
}

// position says how far a log has been read. A timestamp alone can't, because lines can share one, and a line of stdout can
// be older than the line of stderr before it.
type position struct {
	// time is the latest timestamp so far, and lines counts the lines from the first one that has it.
	time  time.Time
	lines int
}

func (p *position) advance(at time.Time) {
	if at.After(p.time) {
		*p = position{time: at}
	}
	p.lines++
}

func (p *position) isAfter(other position) bool {
	return p.time.After(other.time) || p.time.Equal(other.time) && p.lines > other.lines
}

func (o *options) newStream(member fanout.Member, c container, tail int64) *stream {
	return &stream{options: o, pod: c.pod, container: c.name, prefix: o.out.prefix(member.Name, c), initialLines: tail}
}

// read prints the unread lines of the container's latest or previous run. With --follow, it lasts as long as the run.
func (s *stream) read(ctx context.Context, connection *fanout.Connection, previous bool) error {
	request := corev1.PodLogOptions{Previous: previous}
	if s.initialLines == 0 && s.follow {
		// To resume later, the stream needs the position of the last line, which it must not print.
		request.TailLines = new(int64(1))
		if err := s.request(ctx, connection, request, func(string) {}); err != nil {
			return err
		}
		request.TailLines = nil
	}
	if s.initialLines >= 0 {
		request.TailLines = new(s.initialLines)
	}
	request.Follow = s.follow && !previous
	return s.request(ctx, connection, request, func(line string) { s.out.print(s.prefix, line) })
}

func (s *stream) request(
	ctx context.Context, connection *fanout.Connection, request corev1.PodLogOptions, emit func(string),
) error {
	request.Container = s.container
	request.Timestamps = true
	if !s.position.time.IsZero() {
		request.SinceTime = &metav1.Time{Time: s.position.time}
	} else if !s.sinceTime.IsZero() {
		request.SinceTime = &metav1.Time{Time: s.sinceTime}
	}
	body, err := connection.Kube.CoreV1().Pods(s.workload.Namespace).GetLogs(s.pod, &request).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	s.initialLines = -1
	return s.scan(body, request.TailLines != nil, emit)
}

// scan emits the lines that come after the position, and advances it. A resumed log starts with lines that were read
// before, because sinceTime has whole seconds. A kubelet that fails after it has sent the status 200 ends the body with
// its error, which has neither a timestamp nor a line break.
func (s *stream) scan(body io.Reader, isTail bool, emit func(string)) error {
	lines := bufio.NewReader(body)
	var replayed position
	for {
		line, unfinished, err := readLine(lines)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		stamp, message, _ := strings.Cut(line, " ")
		at, err := time.Parse(time.RFC3339Nano, stamp)
		if err != nil && unfinished {
			return errors.New(line)
		}
		if err != nil {
			// This is the rest of a long line that began before sinceTime.
			if !s.position.isAfter(replayed) {
				emit(line)
			}
			continue
		}
		replayed.advance(at)
		if isTail && s.position.time.IsZero() {
			// A tail can start amid the lines of one write, which share a timestamp. Count them all as read.
			replayed.lines = math.MaxInt / 2
		}
		if !replayed.isAfter(s.position) {
			continue
		}
		s.position = replayed
		if s.timestamps {
			message = line
		}
		emit(message)
	}
}

// readLine returns the next line without its ending, and cut to maxLine. It drops a line that an error interrupts.
func readLine(lines *bufio.Reader) (text string, unfinished bool, err error) {
	var line []byte
	length := 0
	for {
		piece, err := lines.ReadSlice('\n')
		if err == nil {
			piece = piece[:len(piece)-1]
		}
		length += len(piece)
		line = append(line, piece[:min(len(piece), maxLine-len(line))]...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil && (length == 0 || err != io.EOF): // only a plain EOF is the end of the log
			return "", false, err
		case length > maxLine:
			return fmt.Sprintf("%s [%d more bytes]", line, length-maxLine), err != nil, nil
		}
		return strings.TrimSuffix(string(line), "\r"), err != nil, nil
	}
}
