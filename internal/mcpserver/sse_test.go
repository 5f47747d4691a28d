package mcpserver_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/mcpserver"
)

// events is the client's end of an SSE stream.
type events struct {
	*http.Response
	lines    *bufio.Reader
	endpoint string
}

func (s site) events() events {
	response := must(s.open(s.t.Context(), "GET", "/t/sesame/sse", "")) //nolint:bodyclose // the test's context ends it
	e := events{Response: response, lines: bufio.NewReader(response.Body)}
	e.endpoint = e.next()
	return e
}

func (e events) next() string {
	for {
		if data, ok := strings.CutPrefix(must(e.lines.ReadString('\n')), "data: "); ok {
			return strings.TrimSpace(data)
		}
	}
}

func TestAnSSEStreamKeepsItsPrefixAndEndsItsCalls(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	s := f.site(t, mcpserver.HTTPOptions{})
	stream := s.events()
	contains(t, stream.endpoint, "/t/sesame/messages?sessionId=")
	if stream.Header.Get("Access-Control-Allow-Origin") != "" || stream.Header.Get("X-Accel-Buffering") != "no" {
		t.Errorf("headers = %v", stream.Header)
	}
	s.expect(202, "POST", stream.endpoint, toolCall(1, "wait", "{}"))
	<-f.started
	_ = stream.Body.Close()
	<-f.ended
}

func TestAnUnreadSSEStreamLosesNoReplySilently(t *testing.T) {
	s := newFixture(mcpserver.Options{}).site(t, mcpserver.HTTPOptions{})
	stream := s.events()
	batch := "[" + request(-1, "ping", "{}") + "]"
	s.expect(202, "POST", stream.endpoint, batch)
	contains(t, stream.next(), `[{"jsonrpc":"2.0","id":-1,`)

	// A batch is refused once mcp-go's queue and the socket are full.
	due := 0
	for full := false; !full; {
		if due > 10_000 {
			t.Fatal("no batch was refused")
		}
		for range 50 {
			s.expect(202, "POST", stream.endpoint, toolCall(due, "say", `{"text":"`+strings.Repeat("x", 20_000)+`"}`))
			due++
		}
		response, err := s.open(t.Context(), "POST", stream.endpoint, batch)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if full = response.StatusCode == http.StatusServiceUnavailable; !full {
			due++
		}
	}
	for range due {
		contains(t, stream.next(), `"result"`)
	}
}

func TestProgressComesBeforeTheResultOnSSE(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	close(f.release)
	s := f.site(t, mcpserver.HTTPOptions{})
	stream := s.events()
	for id := range 100 {
		s.expect(202, "POST", stream.endpoint, request(id, "tools/call", `{"name":"wait","_meta":{"progressToken":"p"}}`))
		contains(t, stream.next(), "waiting")
		contains(t, stream.next(), "released")
	}
}
