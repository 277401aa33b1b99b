package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Format is the value of -o. The zero Format is text for people.
type Format string

// The formats for programs.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// AddFlag gives cmd the flag -o, for a command that prints its result.
func (f *Format) AddFlag(cmd *cobra.Command) {
	f.AddFlagWithUsage(cmd, "Print the result as json or yaml.")
}

// AddFlagWithUsage is AddFlag for a command in which -o means something else.
func (f *Format) AddFlagWithUsage(cmd *cobra.Command, usage string) {
	cmd.Flags().VarP(f, "output", "o", usage)
	Complete(cmd, "output", cobra.FixedCompletions([]string{string(JSON), string(YAML)}, cobra.ShellCompDirectiveNoFileComp))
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

// IsSet reports whether the output is for a program.
func (f *Format) IsSet() bool { return *f != "" }

// Print writes one value.
func (f *Format) Print(out io.Writer, value any) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if encoded = append(encoded, '\n'); err == nil && *f == YAML {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = out.Write(encoded)
	}
	return err
}

// PrintObjects writes manifests in a form that kubectl applies: YAML documents, or a JSON List.
func (f *Format) PrintObjects(out io.Writer, objects ...any) error {
	if *f == JSON {
		return f.Print(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
	}
	for _, object := range objects {
		fmt.Fprintln(out, "---")
		if err := f.Print(out, object); err != nil {
			return err
		}
	}
	return nil
}
