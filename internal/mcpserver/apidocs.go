package mcpserver

import (
	_ "embed"
	"fmt"
	"html"
	"net/http"
	"strings"
)

// apiIntroduction is the part of the API page that is the same for every server.
//
//go:embed apidocs.html
var apiIntroduction string

// htmlPage builds a page. html/template would make the agent a quarter larger, because it
// keeps the linker from dropping unused methods.
type htmlPage struct{ strings.Builder }

// add writes format with each text escaped, for an element or a quoted attribute.
func (m *htmlPage) add(format string, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = html.EscapeString(text)
	}
	fmt.Fprintf(m, format+"\n", escaped...)
}

func (s *Server) serveAPIDocs(w http.ResponseWriter, _ *http.Request) {
	var page htmlPage
	page.add(`<!doctype html><html lang="en"><meta charset="utf-8"><title>%s REST API</title>`, s.options.Name)
	page.WriteString(apiIntroduction)
	page.add("<nav>")
	for _, tool := range s.listed() {
		page.add(`<a href="#%[1]s">%[1]s</a>`, tool.Name)
	}
	page.add("</nav>")
	for _, tool := range s.listed() {
		page.addRoute(tool)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	fmt.Fprint(w, page.String())
}

func (m *htmlPage) addRoute(tool Tool) {
	m.add(`<h2 id="%[1]s">POST /api/%[1]s</h2><p>%[2]s`, tool.Name, tool.Description)
	if tool.Effect.Mutates() {
		m.add("<em>Refused in plan mode.</em>")
	}
	arguments := tool.Arguments()
	if len(arguments) == 0 {
		return
	}
	m.add("<table><tr><th>Argument<th>Type<th>Default<th>Meaning")
	for _, argument := range arguments {
		if argument.Required {
			argument.Default = "required"
		}
		m.add("<tr><td><code>%s</code><td>%s<td>%s<td>%s", argument.Name, argument.Type, argument.Default, argument.Doc)
	}
	m.add("</table>")
}
