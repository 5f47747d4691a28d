package bridge

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bulkhead/internal/fault"
)

// end is one side of a conversation in lines.
type end struct {
	t *testing.T
	net.Conn
	lines *bufio.Reader
}

func (e end) CloseWrite() error { return e.Close() }

func (e end) says(line string) { fmt.Fprintln(e, line) }

func (e end) hears(wants ...string) {
	e.t.Helper()
	line, err := e.lines.ReadString('\n')
	for _, want := range wants {
		if !strings.Contains(line, want) {
			e.t.Fatalf("heard %q (%v), want %q", line, err, want)
		}
	}
}

func pair(t *testing.T) (near, far end) {
	a, b := net.Pipe()
	return end{t, a, bufio.NewReader(a)}, end{t, b, bufio.NewReader(b)}
}

// bridged runs a bridge. Each call of comeUp lets it dial once, and returns the agent's end.
func bridged(t *testing.T) (client end, comeUp func() end) {
	client, near := pair(t)
	links := make(chan Link, 1)
	stdio := &Stdio{Timeout: time.Minute, Retry: time.Second, Dial: func(context.Context) (Link, error) {
		select {
		case link := <-links:
			return link, nil
		default:
			return nil, fault.New("NOT_RUNNING", "it is stopped").Next("Start it.")
		}
	}}
	go func() { _ = stdio.Run(t.Context(), near, near) }()
	t.Cleanup(func() { _ = client.Close() })
	return client, func() end {
		agent, link := pair(t)
		links <- link
		return agent
	}
}

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

func call(id, method string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `"}`
}
func answer(id, result string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + `}`
}

func (e end) expectsReplay() {
	e.t.Helper()
	e.hears(`"method":"initialize"`, replayID, "2025-06-18")
	e.says(answer(replayID, "{}"))
	e.hears(initialized)
}

func TestALostCallFailsOnceAndTheNextReplaysOnlyTheHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, comeUp := bridged(t)
		agent := comeUp()
		for _, request := range []string{initialize, initialized, call(`"\u0061"`, "tools/list"), call("2", "tools/call"), call("3", "tools/call"),
			`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}`} {
			client.says(request)
			agent.hears(request)
		}
		for _, reply := range []string{answer("0", "{}"), answer(`"a"`, `{"tools":["known"]}`)} {
			agent.says(reply)
			client.hears(reply)
		}
		_, _ = io.WriteString(agent, `{"jsonrpc":"2.0","id":2,"resu`)
		_ = agent.Close()
		client.hears(`"id":2`, `"isError":true`, "not repeated")

		client.says(call("4", "tools/call"))
		client.hears(`"id":4`, `"isError":true`, "NOT_RUNNING: it is stopped. Start it.")
		client.says(call("5", "tools/list"))
		client.hears(`"id":5`, "known")
		client.says(call("6", "resources/read"))
		client.hears(`"id":6`, `"error"`, "Start it.")

		agent = comeUp()
		client.says(call("7", "tools/call"))
		agent.expectsReplay()
		agent.hears(call("7", "tools/call"))
		agent.says(answer("7", "{}"))
		client.hears(answer("7", "{}"))
	})
}

func TestAClientThatStartsFirstIsToldWhenTheToolsAppear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, comeUp := bridged(t)
		client.says(initialize)
		client.hears(`"id":0`, `"protocolVersion":"2025-06-18"`, `"listChanged":true`, "Start it.")
		client.says(initialized)
		client.says(call("1", "tools/list"))
		client.hears(`"tools":[]`)

		comeUp().expectsReplay()
		client.hears("notifications/tools/list_changed")
	})
}

func TestALineWithNoEndFailsItsCallAndTheNextCallReconnects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, comeUp := bridged(t)
		agent := comeUp()
		client.says(call("1", "tools/call"))
		agent.hears(`"id":1`)
		if taken, err := agent.Write(make([]byte, maxMessage+1<<20)); err == nil {
			t.Fatalf("the bridge took all %d bytes", taken)
		}
		client.hears(`"id":1`, `"isError":true`, "TOO_LARGE", "32 MiB")

		agent = comeUp()
		client.says(call("2", "tools/call"))
		agent.hears(`"id":2`)
	})
}
