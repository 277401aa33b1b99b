// Package text handles text from users and members. It makes text safe for a status, an event or a log line, and
// decodes the files that users write.
package text

import (
	"bufio"
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// ToUTF8 removes a byte order mark. It also converts UTF-16 with a byte order mark, which Windows PowerShell writes.
func ToUTF8(data []byte) []byte {
	converted, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return data
	}
	return converted
}

// YAMLDocuments returns a reader that splits UTF-8 text into YAML documents. Every line that it returns ends with LF.
func YAMLDocuments(text []byte) *yaml.YAMLReader {
	// Make the buffer larger than the text. Otherwise the reader drops a last line that has no line break and ends
	// exactly at the end of the buffer.
	return yaml.NewYAMLReader(bufio.NewReaderSize(bytes.NewReader(text), len(text)+1))
}
