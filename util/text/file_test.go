package text

import (
	"strings"
	"testing"
)

func TestToUTF8(t *testing.T) {
	for _, saved := range []string{"aé", "\ufeffaé", "\xff\xfea\x00\xe9\x00", "\xfe\xff\x00a\x00\xe9"} {
		if got := string(ToUTF8([]byte(saved))); got != "aé" {
			t.Errorf("ToUTF8(%q) = %q", saved, got)
		}
	}
}

func TestYAMLDocumentsKeepsLastLineOfAnyLength(t *testing.T) {
	for _, length := range []int{1, 15, 16, 4095, 4096, 4097, 8192} {
		for _, start := range []string{"", "a\n"} {
			text := start + strings.Repeat("b", length)
			if got, err := YAMLDocuments([]byte(text)).Read(); err != nil || string(got) != text+"\n" {
				t.Errorf("the input has %d bytes; got %d bytes and the error %v", len(text), len(got), err)
			}
		}
	}
}
