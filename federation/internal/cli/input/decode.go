package input

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/jsondepth"
	"github.com/atoll-federation/atoll/util/text"
)

const byteOrderMark = "\ufeff"

// maxDepth leaves room for the levels around a manifest or a patch, in a source that is in a List.
const maxDepth = manifest.MaxDepth + 6

var errTooDeep = fmt.Errorf("a manifest or a patch %w", manifest.ErrTooDeep)

// decode adds the objects of one file. Empty documents are not counted in the document numbers.
func (r *Reader) decode(file string, data []byte) error {
	// If several files were concatenated, each can start with its own byte order mark.
	data = bytes.ReplaceAll(text.ToUTF8(data), []byte("\n"+byteOrderMark), []byte("\n"))
	documents := text.YAMLDocuments(data)
	number, line := 1, 1
	place := func() string { return fmt.Sprintf("%s, document %d (line %d)", file, number, line) }
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			// An invalid separator is the only possible error when reading from memory. The original error is
			// not used, because it quotes the line, which may be part of a private key.
			return fmt.Errorf("%s: a line has text after ---; "+
				"indent it, or remove the text if --- separates documents", place())
		}
		values, err := r.parse(document, line, func(duplicates string) {
			r.Warn("%s: %s; the last value is used", place(), duplicates)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", place(), err)
		}
		for _, value := range values {
			if err := r.add(value, place()); err != nil {
				return err
			}
			number++
		}
		line += bytes.Count(document, []byte("\n")) + 1 // one more for the separator
	}
}

// parse returns the values in a document: none, one YAML value, or a stream of JSON values. line is the number of the
// document's first line in its file.
func (r *Reader) parse(document []byte, line int, onDuplicateKeys func(string)) ([]any, error) {
	if values, isJSON := parseJSON(document); isJSON {
		if jsondepth.Exceeds(document, maxDepth) {
			return nil, errTooDeep
		}
		return values, nil
	}
	// Leading empty lines make the line numbers in the parser's errors match the file.
	padded := func() []byte { return append(bytes.Repeat([]byte("\n"), line-1), document...) }
	aliasBytes, err := text.AliasBytes(document)
	if err != nil {
		_, paddedErr := text.AliasBytes(padded())
		return nil, explain(cmp.Or(paddedErr, err), document)
	}
	if err := r.count(aliasBytes); err != nil {
		return nil, fmt.Errorf("with its YAML aliases expanded, %w", err)
	}
	converted, err := yaml.YAMLToJSONStrict(document)
	if err != nil {
		converted, err = yaml.YAMLToJSON(padded())
		if err != nil {
			return nil, explain(err, document)
		}
		// The strict parser also reports a key that overrides one from a YAML merge (<<), although that is valid.
		if _, err := yaml.YAMLToJSONStrict(padded()); err != nil && !bytes.Contains(document, []byte("<<")) {
			message := strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:")
			onDuplicateKeys(strings.Join(strings.Fields(message), " "))
		}
	}
	if hasTrailingContent(document) {
		return nil, errors.New("there is text after the end of the document, which kubectl would ignore: " +
			"put a line with --- between documents, and end lines with LF or CRLF")
	}
	if jsondepth.Exceeds(converted, maxDepth) {
		return nil, errTooDeep
	}
	var value any
	if err := utiljson.Unmarshal(converted, &value); err != nil || value == nil {
		return nil, err
	}
	return []any{value}, nil
}

// explain replaces a parser's error that names the parser's own limit of nesting, or that could quote a Secret's value.
// Syntax errors quote nothing, so it keeps them.
func explain(err error, document []byte) error {
	if errors.Is(err, text.ErrAliasesTooLarge) {
		return err
	}
	if jsondepth.Exceeds(document, maxDepth) {
		return errTooDeep
	}
	isSyntax := strings.HasPrefix(err.Error(), "yaml: line ") || strings.HasPrefix(err.Error(), "yaml: found ")
	if !isSyntax && bytes.Contains(document, []byte("Secret")) {
		return errors.New("the YAML is invalid, and the parser's error is hidden because it could quote a Secret: " +
			"look for an unquoted value that starts with *, ! or {")
	}
	return err
}

// hasTrailingContent reports whether anything follows the first value. That is possible after "..." or a closing brace.
func hasTrailingContent(document []byte) bool {
	var value skipped
	decoder := goyaml.NewDecoder(bytes.NewReader(document))
	return decoder.Decode(&value) == nil && !errors.Is(decoder.Decode(&value), io.EOF)
}

// skipped is a YAML value that is parsed but not decoded, so its aliases are not expanded.
type skipped struct{}

func (*skipped) UnmarshalYAML(func(any) error) error { return nil }

// parseJSON parses a stream of JSON values. It must be tried before YAML, because the YAML parser stops after the first
// value and does not support all of JSON's escapes.
func parseJSON(document []byte) (values []any, isJSON bool) {
	if !utilyaml.IsJSONBuffer(document) {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	for {
		var raw json.RawMessage
		var value any
		if err := decoder.Decode(&raw); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		if utiljson.Unmarshal(raw, &value) != nil {
			return nil, false
		}
		values = append(values, value)
	}
}

// add adds one object, or the items of a List. Its errors quote no value, because the value could be a Secret's.
func (r *Reader) add(value any, place string) error {
	fields, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("%s: expected an object with apiVersion, kind and metadata", place)
	}
	object := Object{Unstructured: &unstructured.Unstructured{Object: fields}, Location: place}
	if items, listed := fields["items"].([]any); listed && strings.HasSuffix(object.GetKind(), "List") {
		for i, item := range items {
			if err := r.add(item, fmt.Sprintf("%s, item %d", place, i+1)); err != nil {
				return err
			}
		}
		return nil
	}
	for _, field := range []string{"apiVersion", "kind"} {
		content, _ := fields[field].(string)
		if content == "" {
			return fmt.Errorf("%s: %s is missing, or is not a string", place, field)
		}
		if strings.ContainsAny(content, "\r\n") {
			return fmt.Errorf("%s: %s has a line break", place, field)
		}
	}
	if version, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil || version.Version == "" {
		return fmt.Errorf("%s: apiVersion: write a version or group/version, such as v1 or apps/v1", place)
	}
	r.objects = append(r.objects, object)
	if len(r.objects) > maxObjects {
		return fmt.Errorf("%s: there are more than %d objects; give fewer at a time", place, maxObjects)
	}
	return nil
}
