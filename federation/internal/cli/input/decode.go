package input

import (
	"bytes"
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

	"github.com/atoll-federation/atoll/util/text"
)

const byteOrderMark = "\ufeff"

// decode adds the objects of one file. Empty documents have no number.
func (r *Reader) decode(file string, data []byte) error {
	// Files that were joined with cat have a mark each.
	data = bytes.ReplaceAll(text.ToUTF8(data), []byte("\n"+byteOrderMark), []byte("\n"))
	documents := text.YAMLDocuments(data)
	for number, line := 1, 1; ; {
		place := func() string { return fmt.Sprintf("%s, document %d (line %d)", file, number, line) }
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			// The reader has no other fault to find in memory, and its words quote the line, which may be a key's.
			return fmt.Errorf("%s: a line starts with --- and goes on; indent it, or end it there if it separates documents", place())
		}
		values, err := parse(document, line, func(err error) { r.Warn("%s: %v; the last value counts", place(), err) })
		if err != nil {
			return fmt.Errorf("%s: %w", place(), err)
		}
		for _, value := range values {
			if err := r.add(value, place()); err != nil {
				return err
			}
			number++
		}
		line += bytes.Count(document, []byte("\n")) + 1 // and the separator
	}
}

// parse returns what a document that starts at a line holds: nothing, one value, or a run of JSON values.
func parse(document []byte, line int, repeated func(error)) ([]any, error) {
	if values, isJSON := parseJSON(document); isJSON {
		return values, nil
	}
	// The parser counts lines from the start of what it is given.
	inPlace := func() []byte { return append(bytes.Repeat([]byte("\n"), line-1), document...) }
	converted, err := yaml.YAMLToJSONStrict(document)
	if err != nil {
		if converted, err = yaml.YAMLToJSON(inPlace()); err != nil {
			return nil, discreet(err, document)
		}
		// To the strict parser, a key that overrides a merged one is a repetition too.
		if _, err := yaml.YAMLToJSONStrict(inPlace()); err != nil && !bytes.Contains(document, []byte("<<")) {
			repeated(errors.New(strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:")), " ")))
		}
	}
	if hasSequel(document) {
		return nil, errors.New("more follows its end, which kubectl would drop: put a line with --- between documents, and end lines with LF or CRLF")
	}
	var value any
	if err := utiljson.Unmarshal(converted, &value); err != nil || value == nil {
		return nil, err
	}
	return []any{value}, nil
}

// discreet replaces an error that may quote a Secret's value. Those about syntax don't.
func discreet(err error, document []byte) error {
	isSyntax := strings.HasPrefix(err.Error(), "yaml: line ") || strings.HasPrefix(err.Error(), "yaml: found ")
	if !isSyntax && bytes.Contains(document, []byte("Secret")) {
		return errors.New("its YAML is faulty, and the parser's words could quote a Secret: look for a value that starts with *, ! or { and lacks quotes")
	}
	return err
}

// hasSequel reports whether anything follows the first value, as it can after "..." or a closing brace.
func hasSequel(document []byte) bool {
	var value any
	decoder := goyaml.NewDecoder(bytes.NewReader(document))
	return decoder.Decode(&value) == nil && !errors.Is(decoder.Decode(&value), io.EOF)
}

// parseJSON comes first, since YAML would stop after one value, and knows fewer escapes.
func parseJSON(document []byte) (values []any, isJSON bool) {
	if !utilyaml.IsJSONBuffer(document) {
		return nil, false
	}
	for decoder := json.NewDecoder(bytes.NewReader(document)); ; {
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

// add takes one object, or the items of a List. Its errors quote no value, which could be a Secret's.
func (r *Reader) add(value any, place string) error {
	fields, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("%s: it is not an object with apiVersion, kind and metadata", place)
	}
	object := Object{&unstructured.Unstructured{Object: fields}, place}
	if items, listed := fields["items"].([]any); listed && strings.HasSuffix(object.GetKind(), "List") {
		for i, item := range items {
			if err := r.add(item, fmt.Sprintf("%s, item %d", place, i+1)); err != nil {
				return err
			}
		}
		return nil
	}
	for _, field := range []string{"apiVersion", "kind"} {
		if text, _ := fields[field].(string); text == "" {
			return fmt.Errorf("%s: %s is missing, or is not a string", place, field)
		} else if strings.ContainsAny(text, "\r\n") {
			return fmt.Errorf("%s: %s has a line break", place, field)
		}
	}
	if version, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil || version.Version == "" {
		return fmt.Errorf("%s: apiVersion: write a version or group/version, such as v1 or apps/v1", place)
	}
	if r.objects = append(r.objects, object); len(r.objects) > maxObjects {
		return fmt.Errorf("%s: there are more than %d objects; give fewer at a time", place, maxObjects)
	}
	return nil
}
