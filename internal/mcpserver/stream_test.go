package mcpserver_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"bulkhead/internal/mcpserver"
)

// peer is the client's end of a stream.
type peer struct {
	t       *testing.T
	in      *io.PipeWriter
	replies *bufio.Reader
}

func (f *fixture) stream(t *testing.T) peer {
	requests, in := io.Pipe()
	replies, out := io.Pipe()
	served := make(chan error, 1)
	go func() { served <- f.ServeStream(t.Context(), "stdio", requests, out) }()
	t.Cleanup(func() {
		_, _ = in.Close(), replies.Close()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return peer{t, in, bufio.NewReader(replies)}
}

func (p peer) send(line string) { must(io.WriteString(p.in, line+"\n")) }

func (p peer) expect(wants ...string) {
	p.t.Helper()
	contains(p.t, must(p.replies.ReadString('\n')), wants...)
}

func request(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

func toolCall(id int, tool, args string) string {
	return request(id, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, args))
}

func initialize(revision string) string {
	return request(0, "initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"test","version":"1"}}`, revision))
}

const statelessMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

func TestAllFiveRevisionsAreServed(t *testing.T) {
	f := newFixture(mcpserver.Options{ToolSet: mcpserver.ToolSet{Instructions: "Be careful."}})
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		p := f.stream(t)
		p.send(initialize(revision))
		p.expect(`"protocolVersion":"`+revision+`"`, "Be careful.")
		p.send(toolCall(1, "older", "{}"))
		p.expect(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"done"}]}}`)
	}
	p := f.stream(t)
	p.send(request(1, "server/discover", "{"+statelessMeta+"}"))
	p.expect("2026-07-28", "Be careful.")
	p.send(request(2, "tools/call", `{"name":"older",`+statelessMeta+"}"))
	p.expect(`"resultType":"complete"`, `"text":"done"`)
}

func TestTheListHasAllAnnotationsAndNoUnlistedTool(t *testing.T) {
	p := newFixture(mcpserver.Options{}).stream(t)
	p.send(request(1, "tools/list", "{}"))
	list := must(p.replies.ReadString('\n'))
	contains(t, list, `{"annotations":{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":false,"openWorldHint":false},"inputSchema":{"type":"object","properties":{}},"name":"mutate"}`)
	if strings.Contains(list, `"older"`) || strings.Contains(list, `"off"`) || strings.Contains(list, "unknown") {
		t.Errorf("the list shows too much: %s", list)
	}
}

func TestAStuckCallDelaysNoOtherAndNothingFollowsACancellation(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	p := f.stream(t)
	for id := 1; id <= 20; id++ {
		p.send(request(id, "tools/call", `{"name":"wait","_meta":{"progressToken":"p"}}`))
		p.expect("waiting")
		<-f.started
	}
	p.send(toolCall(1, "older", "{}"))
	p.expect(`"id":null`, "still running")
	for id := 1; id <= 20; id++ {
		p.send(cancellation(id))
	}
	p.send(toolCall(21, "older", "{}"))
	p.expect(`"id":21`)
	for range 20 {
		<-f.ended
	}
	p.send(toolCall(22, "older", "{}"))
	p.expect(`"id":22`)
}

func TestProgressComesBeforeTheResult(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	close(f.release)
	p := f.stream(t)
	for id := range 50 {
		p.send(request(id, "tools/call", `{"name":"wait","_meta":{"progressToken":"p"}}`))
		p.expect(`"notifications/progress"`, `"progressToken":"p"`, `"message":"waiting"`)
		p.expect("released")
	}
}

func TestHangingUpEndsCallsButPipedRequestsAreAnswered(t *testing.T) {
	f := newFixture(mcpserver.Options{})
	var out strings.Builder
	// As PowerShell pipes them, and with no final line break.
	in := "\uFEFF" + toolCall(1, "wait", "{}") + "\r\n\r\n" + toolCall(2, "older", "{}")
	if err := f.ServeStream(t.Context(), "stdio", strings.NewReader(in), &out); err != nil {
		t.Fatal(err)
	}
	contains(t, out.String(), `"text":"done"`, "CANCELLED: ")
}

func TestRefusedMessagesAreAnsweredByIDAndTheStreamGoesOn(t *testing.T) {
	p := newFixture(mcpserver.Options{MaxMessage: 100_000}).stream(t)
	huge := `{"text":"` + strings.Repeat("x", 300_000) + `"}`
	for _, c := range []struct{ line, id, want string }{
		{toolCall(1, "say", huge), `"id":1,`, "limit of 100000 bytes"},
		{`{"method":"tools/call","params":{"id":9,"arguments":` + huge + `},"jsonrpc":"2.0","id":"two"}`, `"id":"two",`, "limit of 100000 bytes"},
		{toolCall(3, "say", strings.Repeat("[", 5000)+strings.Repeat("]", 5000)), `"id":3,`, "more than 64 levels"},
		{toolCall(4, "say", "{\"text\":\"caf\xe9\"}"), `"id":4,`, "not valid UTF-8"},
		{"{not json", `"id":null`, "-32700"},
		{toolCall(5, "say", `{"text":"\\\"`+strings.Repeat("[", 5000)+`"}`), `"id":5,`, `"result"`},
	} {
		p.send(c.line)
		p.expect(c.id, c.want)
	}
}

func TestABatchGetsOneReplyForEachRequest(t *testing.T) {
	p := newFixture(mcpserver.Options{}).stream(t)
	p.send("[" + toolCall(1, "older", "{}") + "," + cancellation(7) + "," + request(2, "ping", "{}") + "]")
	p.expect(`[{"jsonrpc":"2.0","id":1,`, `},{"jsonrpc":"2.0","id":2,"result":{}}]`)
	p.send("[" + strings.Repeat(request(1, "tools/list", "{}")+",", 64) + request(2, "ping", "{}") + "]")
	p.expect("-32600", "65 messages", "from 1 to 64")
	p.send("[]")
	p.expect("-32600", "0 messages")
}

func TestASubscriptionIsAcknowledgedBeforeItEnds(t *testing.T) {
	p := newFixture(mcpserver.Options{}).stream(t)
	for id := range 50 {
		p.send(request(id, "subscriptions/listen", `{"notifications":{"toolsListChanged":true},`+statelessMeta+"}"))
		p.expect("notifications/subscriptions/acknowledged")
		p.expect(`"result"`)
	}
}

func TestAStreamIsNotReadWhileTooManyRepliesAreUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sent, limit = 2000, 1216
		var ran atomic.Int64
		requests, in := io.Pipe()
		// A call that waits for the stream's lock would keep synctest.Wait from
		// returning, so the calls are held before they get that far.
		read := make(chan struct{})
		f := newFixture(mcpserver.Options{Observe: onRecord(func(mcpserver.Record) { ran.Add(1); <-read })})
		go func() {
			defer in.Close()
			for id := range sent {
				must(io.WriteString(in, toolCall(id, "control", "{}")+"\n"))
			}
		}()
		go func() {
			synctest.Wait()
			if ran.Load() != limit {
				t.Errorf("%d replies piled up", ran.Load())
			}
			close(read)
		}()
		var out strings.Builder
		if err := f.ServeStream(t.Context(), "stdio", requests, &out); err != nil || strings.Count(out.String(), "done") != sent {
			t.Errorf("%d replies came, and %v", strings.Count(out.String(), "done"), err)
		}
	})
}

func TestBadArgumentsToAPromptAreTheClientsError(t *testing.T) {
	p := newFixture(mcpserver.Options{ToolSet: mcpserver.ToolSet{Prompts: []mcpserver.Prompt{
		mcpserver.DeclarePrompt("greet", "", func(args sayArgs) string { return "Hello, " + args.Text }),
	}}}).stream(t)
	p.send(request(1, "prompts/get", `{"name":"greet","arguments":{"text":"you"}}`))
	p.expect("Hello, you")
	p.send(request(2, "prompts/get", `{"name":"greet"}`))
	p.expect("-32602", "text is missing")
}

func TestOnlyAToolsArgumentsMayBeLarge(t *testing.T) {
	p := newFixture(mcpserver.Options{}).stream(t)
	text := func(size int) string { return `{"text":"` + strings.Repeat("x", size) + `"}` }
	p.send(request(1, "ping", text(300<<10)))
	p.expect(`"id":1,`, "more than 262144 bytes outside a tool's arguments")
	p.send(toolCall(2, "say", text(1<<20)))
	p.expect(`"id":2,`, "xxx")
	p.send(toolCall(3, "say", text(4<<20)))
	p.expect(`"id":3,`, "TOO_LARGE", "more than 4194304 bytes of text")
}

func TestABatchStopsCallingOnceItsRepliesAreLarge(t *testing.T) {
	p := newFixture(mcpserver.Options{MaxReply: 4 << 20}).stream(t)
	var calls []string
	for id := range 4 {
		calls = append(calls, toolCall(id, "say", `{"text":"`+strings.Repeat("x", 3<<20)+`"}`))
	}
	p.send("[" + strings.Join(calls, ",") + "]")
	p.expect(`"id":2,"result":{"content":[{"type":"text","text":"xxx`, "CANCELLED")
}
