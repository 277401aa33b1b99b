// Package textfile reads text as editors and shells save it.
package textfile

import (
	"bufio"
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// UTF8 takes off a byte order mark, and converts the UTF-16 that Windows PowerShell writes.
func UTF8(data []byte) []byte {
	converted, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return data
	}
	return converted
}

// Documents splits UTF-8 text into YAML documents, each line of which ends in LF.
func Documents(text []byte) *yaml.YAMLReader {
	// The reader drops a last line that has no line break and ends just where its buffer does.
	return yaml.NewYAMLReader(bufio.NewReaderSize(bytes.NewReader(text), len(text)+1))
}
