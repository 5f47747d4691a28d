package mcpserver_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/mcpserver"
)

func TestASessionOutlivesARestartButNotItsEnd(t *testing.T) {
	before := newFixture(mcpserver.Options{}).site(t, mcpserver.HTTPOptions{})
	id := before.expect(200, "POST", "/t/sesame/mcp", initialize("2025-06-18")).header.Get("Mcp-Session-Id")

	after := newFixture(mcpserver.Options{}).site(t, mcpserver.HTTPOptions{})
	contains(t, after.expect(200, "POST", "/t/sesame/mcp", toolCall(1, "older", "{}"), "Mcp-Session-Id", id).body, "done")
	after.expect(404, "POST", "/t/sesame/mcp", toolCall(1, "older", "{}"), "Mcp-Session-Id", "made-up")
	after.expect(200, "DELETE", "/t/sesame/mcp", "", "Mcp-Session-Id", id)
	after.expect(404, "POST", "/t/sesame/mcp", toolCall(1, "older", "{}"), "Mcp-Session-Id", id)
	after.expect(404, "POST", "/t/sesame/mcp", "["+toolCall(1, "older", "{}")+"]", "Mcp-Session-Id", id)
	after.expect(404, "GET", "/t/sesame/mcp", "", "Mcp-Session-Id", id)
}

func TestACallOrABatchNeedsASessionAndAKnownRevision(t *testing.T) {
	s := newFixture(mcpserver.Options{}).site(t, mcpserver.HTTPOptions{})
	id := s.expect(200, "POST", "/t/sesame/mcp", initialize("2025-03-26")).header.Get("Mcp-Session-Id")
	call := toolCall(1, "older", "{}")
	for body, begins := range map[string]string{call: `{"jsonrpc":"2.0","id":1,"result"`, "[" + call + "]": `[{"jsonrpc":"2.0","id":1,"result"`} {
		contains(t, s.expect(200, "POST", "/t/sesame/mcp", body, "Mcp-Session-Id", id).body, begins)
		contains(t, s.expect(400, "POST", "/t/sesame/mcp", body).body, "Send initialize first")
		for _, revision := range []string{"1999-01-01", "2026-07-28"} {
			s.expect(400, "POST", "/t/sesame/mcp", body, "Mcp-Session-Id", id, "Mcp-Protocol-Version", revision)
		}
	}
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

func TestACallKnowsItsClientAndItsConnection(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	s := f.site(t, mcpserver.HTTPOptions{})
	who := toolCall(1, "caller", "{}")
	id := s.expect(200, "POST", "/t/sesame/mcp", initialize("2025-03-26")).header.Get("Mcp-Session-Id")
	contains(t, s.expect(200, "POST", "/t/sesame/mcp", who, "Mcp-Session-Id", id).body, `"http test `+id+`"`)
	contains(t, s.expect(200, "POST", "/t/sesame/mcp", "["+who+"]", "Mcp-Session-Id", id).body, id)

	events := s.events()
	s.expect(202, "POST", events.endpoint, who)
	_, id, _ = strings.Cut(events.endpoint, "sessionId=")
	contains(t, events.next(), `"sse `, id)

	ask := func(p peer) string {
		p.send(initialize("2025-06-18"))
		p.expect()
		p.send(who)
		return must(p.replies.ReadString('\n'))
	}
	one, other := f.stream(t), f.stream(t)
	if first := ask(one); !strings.Contains(first, `"stdio test `) || ask(one) != first || ask(other) == first {
		t.Errorf("streams are not told apart: %s", first)
	}
}
