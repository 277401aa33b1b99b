package importer

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// A template is a string as it is written in a spec that has variables turned on.

const (
	namespaceVariable = "${" + manifest.VariableNamespaceName + "}"
	clusterVariable   = "${" + manifest.VariableClusterName + "}"
	escape            = "$${"
)

// templateToken matches all that has a meaning in the templates of this package.
var templateToken = regexp.MustCompile(
	regexp.QuoteMeta(escape) + "|" + regexp.QuoteMeta(namespaceVariable) + "|" + regexp.QuoteMeta(clusterVariable))

// identityPaths lead to the fields of a manifest that can't have variables.
var identityPaths = [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}}

// asTemplates returns the namespaces with every string as a template.
func asTemplates(imported namespaces) namespaces {
	escaped := imported.mapStrings(func(_ location, s string) string { return strings.ReplaceAll(s, "${", escape) })
	named := useVariable(escaped, namespaceVariable, func(at location) string { return at.namespace })
	return useVariable(named, clusterVariable, func(at location) string { return at.member })
}

// useVariable puts a variable in place of its value, but only in the fields where that gives the same template for two
// different values. So a namespace that happens to be named "admin" keeps its binding to the ClusterRole of that name.
func useVariable(templates namespaces, variable string, valueAt func(location) string) namespaces {
	type use struct {
		ref            manifest.Ref
		path, template string
	}
	firstValue, isShared := map[use]string{}, map[use]bool{}
	useAt := func(at location, template string) use {
		return use{ref: at.ref, path: pointer(at.path), template: template}
	}
	templates.mapStrings(func(at location, s string) string {
		value := valueAt(at)
		if template := substitute(s, value, variable); template != s {
			u := useAt(at, template)
			if firstValue[u] == "" {
				firstValue[u] = value
			}
			isShared[u] = isShared[u] || firstValue[u] != value
		}
		return s
	})
	return templates.mapStrings(func(at location, s string) string {
		if template := substitute(s, valueAt(at), variable); template != s && isShared[useAt(at, template)] {
			return template
		}
		return s
	})
}

// substitute replaces a value in a template wherever it is not part of a longer word. It also leaves a value after a "$",
// which would turn the variable into an escape.
func substitute(template, value, variable string) string {
	if !strings.Contains(template, value) {
		return template
	}
	isWordAt := func(i int) bool {
		if i < 0 || i >= len(template) {
			return false
		}
		c := template[i]
		return c == '$' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	}
	var result strings.Builder
	for i := 0; i < len(template); {
		rest := template[i:]
		read, written := rest[:1], rest[:1]
		switch {
		case strings.HasPrefix(rest, escape):
			read, written = escape, escape
		case strings.HasPrefix(rest, namespaceVariable):
			read, written = namespaceVariable, namespaceVariable
		case strings.HasPrefix(rest, value) && !isWordAt(i-1) && !isWordAt(i+len(value)):
			read, written = value, variable
		}
		result.WriteString(written)
		i += len(read)
	}
	return result.String()
}

// replaceToken replaces an escape or a variable in a template.
func replaceToken(template, token, with string) string {
	return templateToken.ReplaceAllStringFunc(template, func(match string) string {
		if match == token {
			return with
		}
		return match
	})
}

// location says where a string is.
type location struct {
	namespace, member string
	ref               manifest.Ref
	path              []string
}

// mapStrings returns a copy of the namespaces, with the function of that name applied to every object.
func (n namespaces) mapStrings(change func(at location, s string) string) namespaces {
	changed := namespaces{}
	n.each(func(namespace, member string, ref manifest.Ref, doc document) {
		if changed[namespace][member] == nil {
			changed.put(namespace, member, objects{})
		}
		changed[namespace][member][ref] = mapStrings(doc, nil, func(path []string, s string) string {
			return change(location{namespace: namespace, member: member, ref: ref, path: path}, s)
		}).(document)
	})
	return changed
}

// mapStrings returns a deep copy of a value in which each string that can have variables is changed. change must not keep
// the path.
func mapStrings(value any, path []string, change func(path []string, s string) string) any {
	switch value := value.(type) {
	case string:
		if !slices.ContainsFunc(identityPaths, func(identity []string) bool { return slices.Equal(identity, path) }) {
			return change(path, value)
		}
	case document:
		changed := make(document, len(value))
		for key, child := range value {
			changed[key] = mapStrings(child, append(path, key), change)
		}
		return changed
	case []any:
		changed := make([]any, len(value))
		for i, item := range value {
			changed[i] = mapStrings(item, append(path, strconv.Itoa(i)), change)
		}
		return changed
	}
	return value
}
