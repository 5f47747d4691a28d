package mcpserver_test

import (
	"encoding/json"
	"testing"

	"bulkhead/internal/mcpserver"
)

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
	contains(t, s.expect(400, "GET", "/t/stale/", "", "Accept", "text/html,*/*").body, "<!doctype html>", "Run the url command.")
	contains(t, s.expect(400, "GET", "/t/stale/sse", "", "Accept", "text/event-stream").body, `{"error":"STALE_URL"`)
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
