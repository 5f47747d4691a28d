package mcpserver

import (
	_ "embed"
	"net/http"
)

// apiIntroduction is the part of the API page that is the same for every server.
//
//go:embed apidocs.html
var apiIntroduction string

func (s *Server) serveAPIDocs(w http.ResponseWriter, _ *http.Request) {
	page := newHTMLPage(s.options.Name + " REST API")
	page.WriteString(apiIntroduction)
	page.add("<nav>")
	for _, tool := range s.listed() {
		page.add(`<a href="#%[1]s">%[1]s</a>`, tool.Name)
	}
	page.add("</nav>")
	for _, tool := range s.listed() {
		page.addRoute(tool)
	}
	page.serve(w, http.StatusOK)
}

func (p *htmlPage) addRoute(tool Tool) {
	p.add(`<h2 id="%[1]s">POST /api/%[1]s</h2><p>%[2]s`, tool.Name, tool.Description)
	if tool.Effect.Mutates() {
		p.add("<em>Refused in plan mode.</em>")
	}
	arguments := tool.Arguments()
	if len(arguments) == 0 {
		return
	}
	p.add("<table><tr><th>Argument<th>Type<th>Default<th>Meaning")
	for _, argument := range arguments {
		if argument.Required {
			argument.Default = "required"
		}
		p.add("<tr><td><code>%s</code><td>%s<td>%s<td>%s", argument.Name, argument.Type, argument.Default, argument.Doc)
	}
	p.add("</table>")
}
