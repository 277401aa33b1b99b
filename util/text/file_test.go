package text

import (
	"strings"
	"testing"
)

func TestUTF8(t *testing.T) {
	for _, saved := range []string{"aé", "\ufeffaé", "\xff\xfea\x00\xe9\x00", "\xfe\xff\x00a\x00\xe9"} {
		if got := string(text.ToUTF8([]byte(saved))); got != "aé" {
			t.Errorf("UTF8(%q) = %q", saved, got)
		}
	}
}

func TestDocumentsKeepALastLineOfAnyLength(t *testing.T) {
	for _, length := range []int{1, 15, 16, 4095, 4096, 4097, 8192} {
		for _, start := range []string{"", "a\n"} {
			text := start + strings.Repeat("b", length)
			if got, err := text.YAMLDocuments([]byte(text)).Read(); err != nil || string(got) != text+"\n" {
				t.Errorf("of %d bytes, got %d and the error %v", len(text), len(got), err)
			}
		}
	}
}
