package ui

import (
	"embed"
	"html/template"
	"regexp"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

//go:embed templates
var templateFiles embed.FS

var templates = parseTemplates()

// parseTemplates drops each line break that follows a tag or an action, with the indentation after it. Otherwise white
// space would be half of a page, and the script would have to match it up with each update.
func parseTemplates() *template.Template {
	lineBreak := regexp.MustCompile(`(>|}})\r?\n\s*`)
	all := template.New("")
	entries, _ := templateFiles.ReadDir("templates") // embedded files can always be read
	for _, entry := range entries {
		source, _ := templateFiles.ReadFile("templates/" + entry.Name())
		template.Must(all.New(entry.Name()).Parse(lineBreak.ReplaceAllString(string(source), "$1")))
	}
	return all
}

// render returns the page as HTML. Characters that don't print are escaped, so that a message can't hide or reorder the
// text around it.
func (p *page) render() (string, error) {
	var html strings.Builder
	err := templates.ExecuteTemplate(&html, "page.html", p)
	return cli.Lines(html.String()), err
}
