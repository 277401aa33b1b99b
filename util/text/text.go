// Package text makes words that came from users or members fit for a status, an event or a log line.
package text

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// MaxMessage is the maximum length of a message in a status or an event, in bytes.
const MaxMessage = 1024

// Line returns s as one line of printable UTF-8 of at most limit bytes. A truncated line ends with "...".
func Line(s string, limit int) string {
	s = strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	s = strings.ToValidUTF8(s, "?")
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len("...")], "") + "..."
}

// Shorten is like Line, but cuts out the middle. An error starts with what has failed, and ends with the cause.
func Shorten(s string, limit int) string {
	const gap = " ... "
	s = Line(s, math.MaxInt)
	if len(s) <= limit {
		return s
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(strings.TrimSpace(s[:half])+gap+strings.TrimSpace(s[len(s)-half:]), "")
}

// Message is Shorten with the limit MaxMessage.
func Message(s string) string {
	return Shorten(s, MaxMessage)
}

// List joins the first five items with commas, and adds the number of the remaining items.
func List(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Plural returns a number with its noun, as in "2 members".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// JoinNonEmpty is strings.Join without the empty parts.
func JoinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

var plainWord = regexp.MustCompile(`^[\w./-][\w./,:=@+-]*$`)

// ShellQuote returns a word in a form that a POSIX shell reads back unchanged.
func ShellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
