package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// page is Markdown, written block by block.
type page struct{ strings.Builder }

func newPage(title, source string) *page {
	p := &page{}
	fmt.Fprintf(p, "<!-- Generated from %s by `make generate`. DO NOT EDIT. -->\n", source)
	p.block("# %s", title)
	return p
}

func (p *page) block(format string, args ...any) {
	fmt.Fprintf(p, "\n"+format+"\n", args...)
}

func (p *page) fence(language, text string) {
	p.block("```%s\n%s\n```", language, unindent(text))
}

// text writes a help text. A paragraph with indented lines keeps its layout.
func (p *page) text(help string) {
	for paragraph := range strings.SplitSeq(strings.Trim(help, "\n"), "\n\n") {
		if strings.Contains("\n"+paragraph, "\n ") {
			p.fence("text", paragraph)
		} else {
			p.block("%s", prose(paragraph))
		}
	}
}

// table writes nothing if there are no rows.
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

func (p *page) save(folder, name string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, name), []byte(p.String()), 0o644)
}

var escaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "[", `\[`, "~", `\~`)

// prose puts plain text on one line that Markdown shows as it is.
func prose(text string) string {
	return escaper.Replace(strings.Join(strings.Fields(text), " "))
}

// code lists the words as code.
func code(words ...string) string {
	if strings.Join(words, "") == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

// link leads to a heading of letters, hyphens and spaces on the same page.
func link(heading string) string {
	return fmt.Sprintf("[%s](#%s)", heading, strings.ReplaceAll(strings.ToLower(heading), " ", "-"))
}

// unindent takes off the two spaces that help texts put before every line of an example.
func unindent(text string) string {
	if !strings.HasPrefix(text, "  ") {
		return text
	}
	return strings.ReplaceAll(text[2:], "\n  ", "\n")
}
