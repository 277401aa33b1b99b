package main

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func managerPage(flags *pflag.FlagSet) *page {
	p := newPage("controller-manager flags", "the flags' help texts")
	p.block("The controller-manager runs on the host. Separate the values of a list with commas. A list replaces the\n" +
		"default list and does not add to it. For Pull members, see also the [member-agent flags](member-agent.md).")
	p.flags(flags)
	return p
}

func agentPage(flags *pflag.FlagSet) *page {
	p := newPage("member-agent flags", "the flags' help texts")
	p.block("The agent runs in each Pull member. It has no flags for the federation's name, the allowed kinds, the\n" +
		"health path or pausing. It receives those settings from the host's [controller-manager](controller-manager.md).")
	p.flags(flags)
	return p
}

func commandsPage(root *cobra.Command) *page {
	p := newPage(root.Name(), "the commands' help texts")
	p.text(root.Long)
	p.codeBlock("sh", root.Example)
	commands := descendants(root)
	var rows [][]string
	for _, cmd := range commands {
		rows = append(rows, []string{link(cmd.CommandPath()), escape(cmd.Short)})
	}
	p.table([]string{"Command", "Description"}, rows)
	p.block("## Global flags")
	p.flags(root.PersistentFlags())

	for _, cmd := range commands {
		p.block("## %s", cmd.CommandPath())
		p.codeBlock("text", cmd.UseLine())
		p.text(cmd.Long)
		p.codeBlock("sh", cmd.Example)
		p.flags(cmd.LocalFlags())
	}
	return p
}

func descendants(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			all = append(all, cmd)
			all = append(all, descendants(cmd)...)
		}
	}
	return all
}

func (p *page) flags(flags *pflag.FlagSet) {
	var rows [][]string
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		rows = append(rows, []string{code(flagNames(f)...), flagValue(f, value), code(flagDefault(f)...), escape(usage)})
	})
	p.table([]string{"Flag", "Value", "Default", "Description"}, rows)
}

func flagNames(f *pflag.Flag) []string {
	switch f.Shorthand {
	case "":
		return []string{"--" + f.Name}
	case f.Name:
		return []string{"-" + f.Name}
	}
	return []string{"-" + f.Shorthand, "--" + f.Name}
}

// plainTypes maps pflag's names of value types to names that don't require knowledge of Go.
var plainTypes = map[string]string{
	"int32":          "integer",
	"float":          "number",
	"int":            "integer",
	"float32":        "number",
	"strings":        "list",
	"stringArray":    "string, repeatable",
	"stringToString": "list of key=value",
}

func flagValue(f *pflag.Flag, name string) string {
	if f.Value.Type() == "bool" {
		return "boolean"
	}
	return cmp.Or(plainTypes[name], escape(name))
}

func flagDefault(f *pflag.Flag) []string {
	if list, ok := f.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	if f.DefValue == "[]" { // an empty map
		return nil
	}
	return []string{f.DefValue}
}
