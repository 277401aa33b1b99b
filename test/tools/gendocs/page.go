package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// page builds a Markdown page, one block at a time.
type page struct{ strings.Builder }

func newPage(title, source string) *page {
	p := &page{}
	fmt.Fprintf(p, "<!-- Generated from %s by `make generate`. DO NOT EDIT. -->\n", source)
	p.block("# %s", title)
	p.block("[All documentation](../README.md) | [Glossary](../concepts/glossary.md)")
	return p
}

func (p *page) block(format string, args ...any) {
	fmt.Fprintf(p, "\n"+format+"\n", args...)
}

func (p *page) codeBlock(language, text string) {
	p.block("```%s\n%s\n```", language, unindent(text))
}

// text writes a help text. A paragraph with indented lines becomes a code block, to keep its layout.
func (p *page) text(help string) {
	for paragraph := range strings.SplitSeq(strings.Trim(help, "\n"), "\n\n") {
		if strings.Contains("\n"+paragraph, "\n ") {
			p.codeBlock("text", paragraph)
		} else {
			p.block("%s", escape(paragraph))
		}
	}
}

// table writes a table, or nothing if there are no rows.
func (p *page) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.block("| %s |\n|%s", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		for _, cell := range row {
			p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		p.WriteString("|\n")
	}
}

func (p *page) save(dir, name string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), []byte(p.String()), 0o644)
}

var escaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "[", `\[`, "~", `\~`)

// escape joins plain text into one line, and escapes the characters that Markdown would interpret.
func escape(text string) string {
	return escaper.Replace(strings.Join(strings.Fields(text), " "))
}

// code formats words as a comma-separated list of code spans.
func code(words ...string) string {
	if strings.Join(words, "") == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

// link returns a link to a heading on the same page. The heading must contain only letters, hyphens and spaces.
func link(heading string) string {
	return fmt.Sprintf("[%s](#%s)", heading, strings.ReplaceAll(strings.ToLower(heading), " ", "-"))
}

// unindent removes the two spaces that start each line of an example in a help text.
func unindent(text string) string {
	if !strings.HasPrefix(text, "  ") {
		return text
	}
	return strings.ReplaceAll(text[2:], "\n  ", "\n")
}
