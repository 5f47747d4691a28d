package mcpserver_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"bulkhead/internal/mcpserver"
)

type site struct {
	*httptest.Server
	t *testing.T
}

func (f *fixture) site(t *testing.T, options mcpserver.HTTPOptions) site {
	options.Token = func() (string, error) { return "sesame", nil }
	options.TokenHelp, options.REST = "Run the url command.", &mcpserver.RESTOptions{DataTools: []string{"echo"}}
	server := httptest.NewServer(f.Handler(t.Context(), options))
	t.Cleanup(server.Close)
	return site{server, t}
}

// open sends a request; headers are pairs of name and value.
func (s site) open(ctx context.Context, method, path, body string, headers ...string) (*http.Response, error) {
	req := must(http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	for ; len(headers) > 0; headers = headers[2:] {
		req.Header.Set(headers[0], headers[1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	return s.Client().Do(req)
}

type answer struct {
	header http.Header
	body   string
}

func (s site) expect(status int, method, path, body string, headers ...string) answer {
	s.t.Helper()
	response, err := s.open(s.t.Context(), method, path, body, headers...)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	got := answer{response.Header, string(must(io.ReadAll(response.Body)))}
	if response.StatusCode != status {
		s.t.Errorf("%s %s %v: status %d, want %d: %s", method, path, headers, response.StatusCode, status, got.body)
	}
	return got
}

func TestLimitsHoldOnEveryHTTPRoute(t *testing.T) {
	s := newFixture(mcpserver.Options{MaxMessage: 1000}).site(t, mcpserver.HTTPOptions{})
	for _, path := range []string{"/t/sesame/mcp", "/t/sesame/messages", "/t/sesame/api/say"} {
		contains(t, s.expect(413, "POST", path, toolCall(1, "say", `"`+strings.Repeat("x", 1000)+`"`)).body, "limit of 1000 bytes")
		contains(t, s.expect(400, "POST", path, strings.Repeat("[", 100)).body, "64 levels")
		contains(t, s.expect(400, "POST", path, "\"\xff\"").body, "UTF-8")
	}
	s.expect(200, "POST", "/t/sesame/mcp", "\uFEFF"+initialize("2025-06-18")+"\r\n")
}

func TestEveryCallIsRecordedWithItsCaller(t *testing.T) {
	records := make(chan mcpserver.Record, 1)
	f := newFixture(mcpserver.Options{Observe: onRecord(func(r mcpserver.Record) { records <- r })})
	expect := func(want string) {
		t.Helper()
		r := <-records
		contains(t, strings.Join([]string{r.Transport, r.Client, r.Tool, r.Outcome}, " "), want)
	}
	p := f.stream(t)
	p.send(initialize("2025-06-18"))
	p.expect("protocolVersion")
	p.send(toolCall(1, "off", "{}"))
	expect("stdio test off TOOL_DISABLED")

	s := f.site(t, mcpserver.HTTPOptions{})
	id := s.expect(200, "POST", "/t/sesame/mcp", initialize("2025-06-18")).header.Get("Mcp-Session-Id")
	s.expect(200, "POST", "/t/sesame/mcp", toolCall(1, "older", "{}"), "Mcp-Session-Id", id)
	expect("http test older ok")
	contains(t, s.expect(200, "POST", "/t/sesame/mcp", toolCall(2, "nope", "{}"), "Mcp-Session-Id", id).body, "-32602")
	expect("http test nope UNKNOWN_TOOL")
	s.expect(404, "POST", "/t/sesame/api/nope", "", "User-Agent", "curl/8")
	expect("rest curl/8 nope UNKNOWN_TOOL")
}
