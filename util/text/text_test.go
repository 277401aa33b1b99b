package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func TestLine(t *testing.T) {
	for name, test := range map[string]struct{ in, want string }{
		"nothing":                             {"", ""},
		"only white space":                    {" \r\n\t", ""},
		"line breaks and runs become a space": {" a\r\n\tb   c\n", "a b c"},
		"terminal escapes are removed":        {"a\x1b[0m\x00b", "a [0m b"},
		"invisible characters are removed":    {"a\u202eb\u2028c\uFEFF", "a b c"},
		"other scripts stay":                  {"é 東京", "é 東京"},
		"invalid UTF-8 is replaced":           {"a\xff\xfeb", "a?b"},
		"exactly the limit":                   {"0123456789", "0123456789"},
		"one byte more is cut":                {"0123456789a", "0123456..."},
		"the cut splits no character":         {"東京東京", "東京..."},
		"white space doesn't count":           {"01234" + strings.Repeat(" ", 50) + "6789", "01234 6789"},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, Line(test.in, 10)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func FuzzMessage(f *testing.F) {
	for _, seed := range []string{"", "a\nb", "\xe6\n\x9d", strings.Repeat("東", 400), strings.Repeat("a ", 600)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, in string) {
		got := Message(in)
		hasUnprintable := strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) })
		if len(got) > 1024 || !utf8.ValidString(got) || hasUnprintable {
			t.Errorf("%q is not a printable line of at most 1024 bytes", got)
		}
		if again := Message(got); again != got {
			t.Errorf("a second pass turns %q into %q", got, again)
		}
	})
}

func TestList(t *testing.T) {
	for items, want := range map[string]string{
		"":            "",
		"a":           "a",
		"a b c d e":   "a, b, c, d, e",
		"a b c d e f": "a, b, c, d, e and 1 more",
	} {
		if got := List(strings.Fields(items)); got != want {
			t.Errorf("List(%s) = %q, want %q", items, got, want)
		}
	}
}
