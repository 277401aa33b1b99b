package render

import (
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestTextThatStartsLikeAVariableGetsAWarning(t *testing.T) {
	const warning = "Atoll knows no such variable, so the members get this as it is written: "
	for value, want := range map[string]string{
		"a ${cluster.label.env} b":   warning + "${cluster.label.env}",
		"${cluster.labels.tier:std}": warning + "${cluster.labels.tier:std}",
		"${cluster.labels.env":       warning + "${cluster.labels.env",
		"${cluster.labels.env:-dev":  warning + "${cluster.labels.env:-dev",
		"${namespace.uid}":           warning + "${namespace.uid}",
		"${cluster.name} ${cluster.labels.tier:-std} $${cluster.label.env} ${HOME}": "",
	} {
		revision := encodeRevision("owner", fields{"variables": true, "manifests": []any{fields{"data": fields{"a": value}}}})
		expect.Equal(t, value, want, revision.VariablesWarning())
	}
}
