package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// Format is the value of the flag -o. The zero value means human-readable text.
type Format string

// The machine-readable formats.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// AddFlag adds the flag -o to a command that prints a result.
func (f *Format) AddFlag(cmd *cobra.Command) {
	f.AddFlagWithUsage(cmd, "Print the result as json or yaml.")
}

// AddFlagWithUsage is like AddFlag, but with a custom help text.
func (f *Format) AddFlagWithUsage(cmd *cobra.Command, usage string) {
	cmd.Flags().VarP(f, "output", "o", usage)
	CompleteChoices(cmd, "output", string(JSON), string(YAML))
}

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if format := Format(value); format != JSON && format != YAML {
		return errors.New("give json or yaml")
	}
	*f = Format(value)
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "json|yaml" }

// IsSet reports whether a machine-readable format was requested.
func (f *Format) IsSet() bool { return *f != "" }

// Print writes one value in the format.
func (f *Format) Print(out io.Writer, value any) error {
	if *f != YAML {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	encoded, err := MarshalYAML(value)
	if err != nil {
		return err
	}
	_, err = out.Write(encoded)
	return err
}

// PrintObjects writes manifests in a form that kubectl apply accepts: a JSON List, or by default YAML documents.
// firstKeys are those of MarshalYAML.
func PrintObjects[T any](out io.Writer, f Format, objects []T, firstKeys ...string) error {
	if f == JSON {
		return f.Print(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
	}
	for _, object := range objects {
		encoded, err := MarshalYAML(object, firstKeys...)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "---\n%s", encoded); err != nil {
			return err
		}
	}
	return nil
}
