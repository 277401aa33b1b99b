package get

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/util/text"
)

// noValue fills an empty cell, as in kubectl.
const noValue = "<none>"

// memberPage is a page, with the name of the member that has sent it.
type memberPage struct {
	page
	member string
}

// printTables prints one table for each kind that has objects.
func (o *output) printTables(out io.Writer, answers []answer) error {
	var pages []memberPage
	for _, a := range answers {
		for _, p := range a.pages {
			if len(p.table.Rows) > 0 {
				pages = append(pages, memberPage{p, a.member.Name})
			}
		}
	}
	// Members can resolve one spelling to different kinds, or to kinds of different scopes.
	kinds, pagesOf := cli.GroupBy(pages, func(p memberPage) string { return fmt.Sprint(p.kind, p.namespaced) })
	for _, kind := range kinds {
		if err := o.printRows(out, o.mergePages(pagesOf[kind], len(kinds) > 1)); err != nil {
			return err
		}
	}
	return nil
}

// mergePages returns a header, followed by the rows of one kind. It has every column that any member has sent.
func (o *output) mergePages(pages []memberPage, withKind bool) [][]string {
	var names []string
	positions := make([][]int, len(pages))
	for i, p := range pages {
		names, positions[i] = o.placeColumns(names, p.table.ColumnDefinitions)
	}
	rows := [][]string{o.decorate(pages[0].page, "MEMBER", "NAMESPACE", names, "LABELS")}
	for i, p := range pages {
		for _, row := range p.table.Rows {
			cells := make([]string, len(names))
			for column, value := range row.Cells[:min(len(row.Cells), len(positions[i]))] {
				if positions[i][column] < 0 || value == nil {
					continue
				}
				cell := fmt.Sprint(value)
				if (withKind || p.amongKinds) && p.table.ColumnDefinitions[column].Format == "name" {
					cell = qualifiedName(p.kind, cell)
				}
				cells[positions[i][column]] = cell
			}
			object := metadataOf(row)
			rows = append(rows, o.decorate(p.page, p.member, object.GetNamespace(), cells, labels.Set(object.GetLabels()).String()))
		}
	}
	return rows
}

// placeColumns adds the columns that names lacks. It returns the position of each column in names, or -1 if it is hidden.
func (o *output) placeColumns(names []string, columns []metav1.TableColumnDefinition) (all []string, positions []int) {
	for _, column := range columns {
		if column.Priority != 0 && o.format != formatWide {
			positions = append(positions, -1)
			continue
		}
		name := strings.ToUpper(column.Name)
		position := 0
		for position < len(names) && (names[position] != name || slices.Contains(positions, position)) {
			position++
		}
		if position == len(names) {
			names = append(names, name)
		}
		positions = append(positions, position)
	}
	return names, positions
}

// decorate surrounds a member's cells with those that atollctl adds.
func (o *output) decorate(p page, member, namespace string, cells []string, objectLabels string) []string {
	row := []string{member}
	if o.withNamespace && p.namespaced {
		row = append(row, namespace)
	}
	row = append(row, cells...)
	if o.showLabels {
		row = append(row, objectLabels)
	}
	return row
}

func metadataOf(row metav1.TableRow) metav1.Object {
	if object, isDecoded := row.Object.Object.(metav1.Object); isDecoded {
		return object
	}
	var object metav1.PartialObjectMetadata
	_ = json.Unmarshal(row.Object.Raw, &object) // a row without metadata has no namespace and no labels
	return &object
}

// defaultTable returns the table of a kind for which the member makes none.
func defaultTable(objects []unstructured.Unstructured) metav1.Table {
	table := metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Name", Format: "name"}, {Name: "Age"}}}
	for _, object := range objects {
		var age any
		if created := object.GetCreationTimestamp(); !created.IsZero() {
			age = duration.HumanDuration(time.Since(created.Time))
		}
		row := metav1.TableRow{Cells: []any{object.GetName(), age}, Object: runtime.RawExtension{Object: &object}}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// printRows prints a header and its rows in aligned columns. Each cell becomes one line of printable text.
func (o *output) printRows(out io.Writer, rows [][]string) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if o.noHeaders {
		rows = rows[1:]
	} else if o.printed {
		fmt.Fprintln(w)
	}
	o.printed = true
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(text.Line(row[i], text.MaxMessage), noValue)
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}
