package get

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// checkUsesItems refuses a template that was written for one object. On a List, it would find nothing and succeed.
func checkUsesItems(text string) error {
	if strings.Contains(text, "items") || strings.Contains(text, "..") {
		return nil
	}
	return errors.New("the template gets a List, even for one object: start with .items")
}

func jsonPathPrinter(text string) (printer, error) {
	path := jsonpath.New("output").AllowMissingKeys(true)
	return templatePrinter(path.Execute), cmp.Or(path.Parse(text), checkUsesItems(text))
}

func goTemplatePrinter(text string) (printer, error) {
	decode := func(encoded string) (string, error) {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		return string(decoded), err
	}
	parsed, err := template.New("output").Funcs(template.FuncMap{"base64decode": decode}).Parse(text)
	if err != nil {
		return nil, err
	}
	return templatePrinter(parsed.Execute), checkUsesItems(text)
}

// templatePrinter returns a printer that executes a template on the List, and escapes the control characters in the result.
func templatePrinter(execute func(io.Writer, any) error) printer {
	return func(out io.Writer, objects []unstructured.Unstructured) error {
		var result strings.Builder
		if err := execute(&result, listOf(objects)); err != nil {
			return fmt.Errorf("the template of -o fails on the List of objects: %s", cli.Line(err.Error()))
		}
		_, err := io.WriteString(out, cli.Lines(result.String()))
		return err
	}
}

// columnsPrinter returns a printer for HEADER:PATH,... As in kubectl, a path may lack its braces and its first dot.
func (o *output) columnsPrinter(columns string) (printer, error) {
	header := []string{"MEMBER"}
	var paths []*jsonpath.JSONPath
	for column := range strings.SplitSeq(columns, ",") {
		name, expression, _ := strings.Cut(column, ":")
		if name == "" || expression == "" {
			return nil, fmt.Errorf("%q: give HEADER:PATH, as in NAME:.metadata.name", column)
		}
		path := jsonpath.New(name).AllowMissingKeys(true)
		if err := path.Parse("{." + strings.TrimPrefix(strings.Trim(expression, "{}"), ".") + "}"); err != nil {
			return nil, fmt.Errorf("%q: %w", column, err)
		}
		header = append(header, name)
		paths = append(paths, path)
	}

	return func(out io.Writer, objects []unstructured.Unstructured) error {
		rows := [][]string{header}
		for _, object := range objects {
			row := []string{memberOf(&object)}
			for _, path := range paths {
				row = append(row, cellAt(path, object.Object))
			}
			rows = append(rows, row)
		}
		return o.printRows(out, rows)
	}, nil
}

// cellAt returns the values at a path, separated by commas. An object that the path doesn't fit hides no other object.
func cellAt(path *jsonpath.JSONPath, object map[string]any) string {
	results, err := path.FindResults(object)
	if err != nil {
		return "<error: " + err.Error() + ">"
	}
	var values []string
	for _, result := range results {
		for _, value := range result {
			if value.IsValid() && value.Interface() != nil {
				values = append(values, fmt.Sprint(value.Interface()))
			}
		}
	}
	return strings.Join(values, ",")
}
