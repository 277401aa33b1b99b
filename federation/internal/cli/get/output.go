package get

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// annotationMember names the member that an object comes from. It exists only in the output.
const annotationMember = v1alpha1.KeyPrefix + "member"

const (
	formatWide = "wide"
	// tablePatience is how long a member's rows wait for the other members, so that all are aligned and sorted.
	tablePatience = 2 * time.Second
)

// output prints answers in the format that the flags ask for.
type output struct {
	format                                   string
	noHeaders, showLabels, showManagedFields bool
	withNamespace                            bool

	// printObjects is nil for the members' own tables.
	printObjects printer
	// printed is true once a table has been printed.
	printed bool
}

// printer prints objects that have annotationMember.
type printer func(out io.Writer, objects []unstructured.Unstructured) error

func (o *output) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVarP(&o.format, "output", "o", "",
		"The format: wide, name, json, yaml, jsonpath=TEMPLATE, go-template=TEMPLATE or custom-columns=HEADER:PATH,...")
	f.BoolVar(&o.noHeaders, "no-headers", false, "Print tables without headers.")
	f.BoolVar(&o.showLabels, "show-labels", false, "Print the labels as the last column of the default or the wide table.")
	f.BoolVar(&o.showManagedFields, "show-managed-fields", false, "Keep metadata.managedFields in the objects.")
	cli.CompleteChoices(cmd, "output", formatWide, "name", "json", "yaml", "jsonpath=", "go-template=", "custom-columns=")
}

func (o *output) parse() (err error) {
	name, template, _ := strings.Cut(o.format, "=")
	switch {
	case o.format == "", o.format == formatWide:
		return nil
	case o.showLabels:
		return fmt.Errorf("--show-labels can't be combined with -o %s", name)
	case o.format == "name":
		o.printObjects = printNames
	case o.format == string(cli.JSON):
		o.printObjects = printJSON
	case o.format == string(cli.YAML):
		o.printObjects = printYAML
	case name == "jsonpath" && template != "":
		o.printObjects, err = jsonPathPrinter(template)
	case name == "go-template" && template != "":
		o.printObjects, err = goTemplatePrinter(template)
	case name == "custom-columns" && template != "":
		o.printObjects, err = o.columnsPrinter(template)
	default:
		return fmt.Errorf("-o %q: give wide, name, json, yaml, jsonpath=TEMPLATE, go-template=TEMPLATE or "+
			"custom-columns=HEADER:PATH", o.format)
	}
	if err != nil {
		return fmt.Errorf("-o %s: %w", name, err)
	}
	return nil
}

func (o *output) isTable() bool {
	return o.printObjects == nil
}

// patience returns how long an answer may wait for the others. The formats for scripts are printed once, in a stable order.
func (o *output) patience() time.Duration {
	if o.isTable() {
		return tablePatience
	}
	return math.MaxInt64
}

// print prints a batch of answers. It prints nothing, not even an empty List, if all of them have failed.
func (o *output) print(out io.Writer, answers []answer) error {
	buffered := bufio.NewWriter(out)
	var err error
	if o.isTable() {
		err = o.printTables(buffered, answers)
	} else if slices.ContainsFunc(answers, answer.isUsable) {
		err = o.printObjects(buffered, o.objectsOf(answers))
	}
	return cmp.Or(err, buffered.Flush())
}

// objectsOf returns the objects of all answers. It overwrites annotationMember, so a member can't pass for another.
func (o *output) objectsOf(answers []answer) (objects []unstructured.Unstructured) {
	for _, a := range answers {
		for _, p := range a.pages {
			for _, object := range p.objects {
				annotations := object.GetAnnotations()
				if annotations == nil {
					annotations = map[string]string{}
				}
				annotations[annotationMember] = a.member.Name
				object.SetAnnotations(annotations)
				if !o.showManagedFields {
					object.SetManagedFields(nil)
				}
				objects = append(objects, object)
			}
		}
	}
	return objects
}

func memberOf(object *unstructured.Unstructured) string {
	return object.GetAnnotations()[annotationMember]
}

// listOf returns a List, whatever the number of objects, so that a script works for any number of members.
func listOf(objects []unstructured.Unstructured) map[string]any {
	items := []any{}
	for _, object := range objects {
		items = append(items, object.Object)
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
}

func printNames(out io.Writer, objects []unstructured.Unstructured) error {
	for _, object := range objects {
		name := qualifiedName(object.GroupVersionKind().GroupKind(), object.GetName())
		if _, err := fmt.Fprintln(out, memberOf(&object), cli.Line(name)); err != nil {
			return err
		}
	}
	return nil
}

func printYAML(out io.Writer, objects []unstructured.Unstructured) error {
	format := cli.YAML
	return format.Print(out, listOf(objects))
}

// printJSON also escapes the non-printable characters that JSON allows in strings. Terminals obey some, such as U+009B.
func printJSON(out io.Writer, objects []unstructured.Unstructured) error {
	var encoded, safe bytes.Buffer
	format := cli.JSON
	if err := format.Print(&encoded, listOf(objects)); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(out)
	return err
}
