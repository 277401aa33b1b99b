package text

import (
	"bufio"
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// ToUTF8 takes off a byte order mark, and converts the UTF-16 that Windows PowerShell writes.
func ToUTF8(data []byte) []byte {
	converted, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return data
	}
	return converted
}

// YAMLDocuments splits UTF-8 text into YAML documents, each line of which ends in LF.
func YAMLDocuments(text []byte) *yaml.YAMLReader {
	// The reader drops a last line that has no line break and ends just where its buffer does.
	return yaml.NewYAMLReader(bufio.NewReaderSize(bytes.NewReader(text), len(text)+1))
}
