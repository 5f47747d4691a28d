package mcpserver_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"bulkhead/agent/mcpserver"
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

func TestOnlyHealthIsOpenAndEachRefusalSaysWhatToDo(t *testing.T) {
	s := newFixture(mcpserver.Options{}).site(t, mcpserver.HTTPOptions{})
	hello := initialize("2025-06-18")
	if got := s.expect(200, "GET", "/health", "").body; got != `{"status":"ok"}`+"\n" {
		t.Errorf("health tells %s", got)
	}
	for _, path := range []string{"/mcp", "/sse", "/messages", "/api/older", "/api-docs", "/openapi.json", "/", "/health/../mcp", "//t/sesame/mcp"} {
		contains(t, s.expect(401, "POST", path, hello).body, "UNAUTHORIZED", "Run the url command.")
		s.expect(401, "POST", path, hello, "Authorization", "Bearer wrong")
		s.expect(401, "POST", path, hello, "Authorization", "Bearer ")
		contains(t, s.expect(400, "POST", "/t/stale"+path, hello).body, "STALE_URL", "Run the url command.")
	}
	s.expect(400, "POST", "/t//mcp", hello)
	s.expect(200, "POST", "/mcp", hello, "Authorization", "bearer sesame")
	s.expect(200, "POST", "/t/sesame/mcp", hello, "Host", "forwarded.example:49152")
	contains(t, s.expect(405, "POST", "/t/sesame/sse", hello).body, "/mcp")
	contains(t, s.expect(404, "GET", "/t/sesame/nope", "").body, "/mcp", "/sse")
	for _, path := range []string{"/.well-known/oauth-authorization-server", "/.well-known/oauth-protected-resource/t/x/mcp", "/t/x/.well-known/openid-configuration"} {
		if body := s.expect(404, "GET", path, "").body; !json.Valid([]byte(body)) {
			t.Errorf("%s: %s", path, body)
		}
	}
}

func TestOnlyAllowedOriginsGetIn(t *testing.T) {
	s := newFixture(mcpserver.Options{}).site(t, mcpserver.HTTPOptions{AllowOrigins: []string{"https://app.example"}})
	for _, origin := range []string{"https://evil.example", "null", "http://localhost:1", "https://app.example.evil.example"} {
		got := s.expect(403, "POST", "/t/sesame/api/older", "", "Origin", origin)
		contains(t, got.body, "--allow-origin")
		if got.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s got CORS headers", origin)
		}
	}
	s.expect(403, "POST", "/t/sesame/api/older", "", "Origin", "http://rebound.example", "Host", "rebound.example")
	s.expect(201, "POST", "/t/sesame/api/older", "", "Origin", s.URL)
	s.expect(401, "POST", "/api/older", "", "Origin", "https://app.example")
	preflight := s.expect(204, "OPTIONS", "/mcp", "", "Origin", "https://app.example", "Access-Control-Request-Headers", "authorization")
	contains(t, preflight.header.Get("Access-Control-Allow-Origin"), "https://app.example")
}

func TestWithoutATokenOnlyLoopbackNamesAreServed(t *testing.T) {
	s := newFixture(mcpserver.Options{}).site(t, mcpserver.HTTPOptions{NoAuth: true})
	for _, host := range []string{"localhost:1", "127.0.0.1", "[::1]:3001"} {
		s.expect(201, "POST", "/api/older", "", "Host", host)
	}
	for _, host := range []string{"rebound.example", "localhost.rebound.example", "127.0.0.1.rebound.example:3001"} {
		contains(t, s.expect(403, "POST", "/api/older", "", "Host", host).body, "FORBIDDEN_HOST")
	}
}

func TestASessionOutlivesARestartButNotItsEnd(t *testing.T) {
	before := newFixture(mcpserver.Options{}).site(t, mcpserver.HTTPOptions{})
	id := before.expect(200, "POST", "/t/sesame/mcp", initialize("2025-06-18")).header.Get("Mcp-Session-Id")

	after := newFixture(mcpserver.Options{}).site(t, mcpserver.HTTPOptions{})
	contains(t, after.expect(200, "POST", "/t/sesame/mcp", toolCall(1, "older", "{}"), "Mcp-Session-Id", id).body, "done")
	after.expect(404, "POST", "/t/sesame/mcp", toolCall(1, "older", "{}"), "Mcp-Session-Id", "made-up")
	after.expect(200, "DELETE", "/t/sesame/mcp", "", "Mcp-Session-Id", id)
	after.expect(404, "POST", "/t/sesame/mcp", toolCall(1, "older", "{}"), "Mcp-Session-Id", id)
}

func TestAStatelessCallEndsWithItsRequestAndNotWithAnothersCancellation(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	s := f.site(t, mcpserver.HTTPOptions{})
	wait := request(1, "tools/call", `{"name":"wait",`+statelessMeta+"}")
	headers := []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "wait"}

	var calls sync.WaitGroup
	abandoned, hangUp := context.WithCancel(t.Context())
	calls.Go(func() {
		if response, err := s.open(abandoned, "POST", "/t/sesame/mcp", wait, headers...); err == nil {
			t.Error("an abandoned call was answered", response.Body.Close())
		}
	})
	<-f.started
	hangUp()
	<-f.ended

	calls.Go(func() { contains(t, s.expect(200, "POST", "/t/sesame/mcp", wait, headers...).body, "released") })
	<-f.started
	s.expect(202, "POST", "/t/sesame/mcp", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,`+statelessMeta+"}}",
		"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "notifications/cancelled")
	close(f.release)
	calls.Wait()
}

func TestAnSSEStreamKeepsItsPrefixLosesNoReplyAndEndsItsCalls(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	s := f.site(t, mcpserver.HTTPOptions{})
	stream, err := s.open(t.Context(), "GET", "/t/sesame/sse", "")
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	if origin := stream.Header.Get("Access-Control-Allow-Origin"); origin != "" {
		t.Errorf("the stream allows the origin %q", origin)
	}
	events := bufio.NewReader(stream.Body)
	next := func() string {
		for {
			if data, ok := strings.CutPrefix(must(events.ReadString('\n')), "data: "); ok {
				return strings.TrimSpace(data)
			}
		}
	}
	endpoint := next()
	contains(t, endpoint, "/t/sesame/messages?sessionId=")

	// More than mcp-go's queue and the socket hold, while nothing is read.
	const calls = 400
	for id := range calls {
		s.expect(202, "POST", endpoint, toolCall(id, "say", `{"text":"`+strings.Repeat("x", 20_000)+`"}`))
	}
	for range calls {
		contains(t, next(), `"result"`)
	}
	s.expect(202, "POST", endpoint, "["+request(1, "ping", "{}")+"]")
	contains(t, next(), `[{"jsonrpc":"2.0","id":1,`)

	s.expect(202, "POST", endpoint, toolCall(calls, "wait", "{}"))
	<-f.started
	_ = stream.Body.Close()
	<-f.ended
}

func TestLimitsHoldOnEveryHTTPRoute(t *testing.T) {
	s := newFixture(mcpserver.Options{MaxMessage: 1000}).site(t, mcpserver.HTTPOptions{})
	for _, path := range []string{"/t/sesame/mcp", "/t/sesame/messages", "/t/sesame/api/say"} {
		contains(t, s.expect(413, "POST", path, toolCall(1, "say", `"`+strings.Repeat("x", 1000)+`"`)).body, "limit of 1000 bytes")
		contains(t, s.expect(400, "POST", path, strings.Repeat("[", 100)).body, "64 levels")
		contains(t, s.expect(400, "POST", path, "\"\xff\"").body, "UTF-8")
	}
	contains(t, s.expect(200, "POST", "/t/sesame/mcp", "["+toolCall(1, "older", "{}")+"]").body, `[{"jsonrpc":"2.0","id":1,`)
}

func TestRESTHasAibdsStatusesAndObeysTheMode(t *testing.T) {
	s := newFixture(mcpserver.Options{Mode: mcpserver.NewSwitch(mcpserver.Plan, false, nil)}).site(t, mcpserver.HTTPOptions{})
	post := func(status int, tool, body, want string) {
		t.Helper()
		contains(t, s.expect(status, "POST", "/t/sesame/api/"+tool, body).body, want)
	}
	post(201, "say", "\uFEFF{\"text\":\"hi\"}\r\n", `{"isError":false,"content":[{"type":"text","text":"hi"}]}`)
	post(201, "echo", `{"text":"hi"}`, `{"isError":false,"content":[{"type":"json","data":{"text":"hi","depth":1}}]}`)
	post(500, "mutate", "", `{"isError":true,"content":[{"type":"text","text":"PLAN_MODE: `)
	post(400, "echo", `{"txt":1}`, `{"error":"INVALID_ARGUMENT","details":"unknown argument`)
	post(400, "echo", `{`, "not JSON")
	post(404, "nope", "", `{"error":"UNKNOWN_TOOL","message":`)
	post(404, "off", "", "Pass --on.")

	contains(t, s.expect(200, "GET", "/t/sesame/openapi.json", "").body, `"/api/echo":{"post":{"operationId":"echo"`, `"required":["text"]`)
	page := s.expect(200, "GET", "/t/sesame/api-docs", "")
	contains(t, page.body, "POST /api/echo", "changes[].oldText", "Says &lt;b&gt;it&lt;/b&gt; back.")
	contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
}

func TestEveryCallIsRecordedWithItsCaller(t *testing.T) {
	records := make(chan mcpserver.Record, 1)
	f := newFixture(mcpserver.Options{Observe: func(r mcpserver.Record) { records <- r }})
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

func TestRacingServersAgreeOnOnePrivateToken(t *testing.T) {
	file := mcpserver.TokenFile(filepath.Join(t.TempDir(), "token"))
	tokens := make([]string, 8)
	var loads sync.WaitGroup
	for i := range tokens {
		loads.Go(func() { tokens[i] = must(file.Load()) })
	}
	loads.Wait()
	if first := tokens[0]; len(first) < 26 || strings.Join(tokens, "") != strings.Repeat(first, len(tokens)) {
		t.Errorf("tokens = %q", tokens)
	}
	if err := file.Rotate(); err != nil || must(file.Load()) == tokens[0] {
		t.Errorf("the token was not replaced: %v", err)
	}
	if mode := must(os.Stat(string(file))).Mode(); mode != 0o600 {
		t.Errorf("mode = %s", mode)
	}
}
