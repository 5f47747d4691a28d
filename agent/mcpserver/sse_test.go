package mcpserver_test

import (
	"bufio"
	"strings"
	"testing"

	"bulkhead/agent/mcpserver"
)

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
