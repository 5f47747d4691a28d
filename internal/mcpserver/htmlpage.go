package mcpserver

import (
	_ "embed"
	"fmt"
	"html"
	"net/http"
	"strings"
)

// pageHead is the style of every page.
//
//go:embed pagehead.html
var pageHead string

// htmlPage builds a page. html/template would make the agent a quarter larger, because it
// keeps the linker from dropping unused methods.
type htmlPage struct{ strings.Builder }

func newHTMLPage(title string) *htmlPage {
	page := &htmlPage{}
	page.add(`<!doctype html><html lang="en"><meta charset="utf-8"><title>%s</title>`, title)
	page.WriteString(pageHead)
	return page
}

// add writes format with each text escaped, for an element or a quoted attribute.
func (p *htmlPage) add(format string, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = html.EscapeString(text)
	}
	fmt.Fprintf(p, format+"\n", escaped...)
}

// addProse writes a paragraph, and shows its parts in backquotes as code.
func (p *htmlPage) addProse(text string) {
	p.WriteString(`<p class="prose">`)
	for i, part := range strings.Split(html.EscapeString(text), "`") {
		if i%2 == 1 {
			part = "<code>" + part + "</code>"
		}
		p.WriteString(part)
	}
}

// serve sends the page. It may run no script, and only VS Code's built-in browser may frame it.
func (p *htmlPage) serve(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors vscode-webview: vscode-file:")
	w.WriteHeader(status)
	fmt.Fprint(w, p.String())
}
