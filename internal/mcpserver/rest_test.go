package mcpserver_test

import (
	"testing"

	"bulkhead/internal/mcpserver"
)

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
