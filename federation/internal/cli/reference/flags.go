package main

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func managerPage(flags *pflag.FlagSet) *page {
	p := newPage("controller-manager flags", "federation/internal/managerflags")
	p.block("[Running the controller-manager](../controller-manager.md) says how they are checked. A list is separated by\n" +
		"commas, and replaces its default.")
	p.flags(flags)
	return p
}

func agentPage(flags *pflag.FlagSet) *page {
	p := newPage("member-agent flags", "federation/internal/agentflags")
	p.block("A Pull member's [agent](../install.md#the-agent) takes the federation's name, the kinds, the health path and a pause\n" +
		"from its host.")
	p.flags(flags)
	return p
}

func commandsPage(root *cobra.Command) *page {
	p := newPage(root.Name(), "its help texts")
	p.text(root.Long)
	p.fence("sh", root.Example)
	commands := descendants(root)
	var rows [][]string
	for _, cmd := range commands {
		rows = append(rows, []string{link(cmd.CommandPath()), prose(cmd.Short)})
	}
	p.table([]string{"Command", "What it does"}, rows)
	p.block("## Flags of every command")
	p.flags(root.PersistentFlags())

	for _, cmd := range commands {
		p.block("## %s", cmd.CommandPath())
		p.fence("text", cmd.UseLine())
		p.text(cmd.Long)
		p.fence("sh", cmd.Example)
		p.flags(cmd.LocalFlags())
	}
	return p
}

func descendants(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			all = append(append(all, cmd), descendants(cmd)...)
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
		rows = append(rows, []string{code(flagNames(f)...), flagValue(f, value), code(flagDefault(f)...), prose(usage)})
	})
	p.table([]string{"Flag", "Value", "Default", "Meaning"}, rows)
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

// plainTypes replaces the names of Go types in what a help text calls a flag's value.
var plainTypes = map[string]string{
	"int32": "integer",
	"float": "number",
	"int":   "integer", "float32": "number", "strings": "list", "stringArray": "string, repeatable", "stringToString": "list of key=value",
}

func flagValue(f *pflag.Flag, name string) string {
	if f.Value.Type() == "bool" {
		return "boolean"
	}
	return cmp.Or(plainTypes[name], prose(name))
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
