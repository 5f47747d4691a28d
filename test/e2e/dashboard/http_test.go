package dashboard

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"bulkhead/test/bench"
	"bulkhead/test/rig"
)

func metric(t *testing.T, scrape, series string) float64 {
	t.Helper()
	_, rest, _ := strings.Cut(scrape, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("there is no %s in:\n%s", series, scrape)
	}
	return value
}

func TestMetricsPassPromtoolAndHoldNoNameThatAClientChose(t *testing.T) {
	promtool := rig.Apt(t, "prometheus", "promtool")
	server := rig.Serve(t, t.TempDir(), "--shell", "--memory-budget", "256m")
	scrape := func() string {
		body := rig.Send(t, http.MethodGet, server.Base+"/metrics", "", http.Header{"Authorization": {"Bearer " + server.Token}}).Body
		check := exec.Command(promtool, "check", "metrics")
		check.Stdin = strings.NewReader(body)
		rig.Output(t, check)
		return body
	}
	scrape()

	model := rig.HTTP(t, server.MCP)
	model.OK(t, "get_mode", nil)
	model.OK(t, "get_mode", nil)
	model.OK(t, "shell_exec", rig.Args{"command": "sleep 0.3", "timeout": 60_000})
	model.OK(t, "shell_exec", rig.Args{"command": "sleep 300", "background": true})
	callUnknown(t, model, "made_up_1", nil)
	callUnknown(t, model, "made_up_2", nil)
	body := scrape()
	for series, want := range map[string]float64{
		`bulkhead_calls_total{outcome="ok",tool="get_mode",transport="http"}`:          2,
		`bulkhead_calls_total{outcome="UNKNOWN_TOOL",tool="unknown",transport="http"}`: 2,
		`bulkhead_call_duration_seconds_bucket{tool="shell_exec",le="300"}`:            2,
		`bulkhead_guard_actions_total{action="ended"}`:                                 0,
		`bulkhead_commands_running`:                                                    1,
		`bulkhead_memory_limit_bytes`:                                                  256 << 20,
	} {
		if got := metric(t, body, series); got != want {
			t.Errorf("%s is %v, not %v", series, got, want)
		}
	}
	if metric(t, body, `bulkhead_call_duration_seconds_bucket{tool="shell_exec",le="0.25"}`) > 1 ||
		metric(t, body, "bulkhead_memory_headroom_bytes")+metric(t, body, "bulkhead_memory_used_bytes") != 256<<20 ||
		strings.Contains(body, "made_up") {
		t.Errorf("scraped:\n%s", body)
	}
}

func TestEveryRouteNeedsTheTokenAndSetsAStrictPolicy(t *testing.T) {
	server := rig.Serve(t, t.TempDir())
	for _, route := range []string{"GET ", "GET dashboard/main.js", "POST dashboard/state", "POST dashboard/about", "POST dashboard/steps", "POST dashboard/call",
		"POST dashboard/search", "POST dashboard/result", "POST dashboard/changes", "POST dashboard/diff", "GET metrics"} {
		method, path, _ := strings.Cut(route, " ")
		const body = `{"tool":"set_mode","arguments":{"mode":"mcpAct"}}`
		bare := rig.Send(t, method, server.Base+"/"+path, body, http.Header{})
		foreign := rig.Send(t, method, server.Dashboard+path, body, http.Header{"Origin": {"http://other.invalid"}})
		own := rig.Send(t, method, server.Dashboard+path, body, http.Header{"Origin": {server.Base}})
		if bare.Status != http.StatusUnauthorized || foreign.Status != http.StatusForbidden || own.Status != http.StatusOK {
			t.Errorf("%s gave %d with no token, %d to another site and %d to the page", route, bare.Status, foreign.Status, own.Status)
		}
		policy := own.Header.Get("Content-Security-Policy")
		if own.Header.Get("Referrer-Policy") != "no-referrer" || own.Header.Get("Set-Cookie") != "" || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the headers %v", route, own.Header)
		}
		if path != "metrics" {
			rig.Contains(t, policy, "default-src 'none'", "script-src 'self';", "require-trusted-types-for 'script'", "frame-ancestors")
		}
	}
}

func TestTheButtonsObeyTheListOfTools(t *testing.T) {
	url := rig.Serve(t, t.TempDir(), "--tools", "get_mode,write_file").Dashboard + "dashboard/call"
	rig.Contains(t, rig.Post(t, url, `{"tool":"set_mode","arguments":{"mode":"mcpPlan"}}`).Body, "TOOL_DISABLED")
	rig.Contains(t, rig.Post(t, url, `{"tool":"write_file","arguments":{"path":"a","content":""}}`).Body, "no button")
	rig.Contains(t, rig.Post(t, url, `{"tool":`).Body, "INVALID_ARGUMENT")

	url = rig.Serve(t, t.TempDir(), "--read-only").Dashboard + "dashboard/call"
	rig.Contains(t, rig.Post(t, url, `{"tool":"restore_checkpoint","arguments":{}}`).Body, "read-only")
}

func TestABrowserThatStopsReadingHoldsUpNoCall(t *testing.T) {
	server := rig.Serve(t, t.TempDir())
	model := rig.HTTP(t, server.MCP)
	// A timeline of 6 MB is more than the sockets' buffers take.
	for range 400 {
		model.Refused(t, "get_mode", rig.Args{"command": strings.Repeat("x", 16<<10)})
	}
	conn, err := net.Dial("tcp", strings.TrimPrefix(server.Base, "http://"))
	rig.Must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /t/%s/dashboard/state HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}", server.Token)
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	model.OK(t, "write_file", rig.Args{"path": "a", "content": "a"})
	rig.Contains(t, rig.Post(t, server.Dashboard+"dashboard/steps", "{}").Body, "write_file")
}

func TestWithNoPageOpenTheAgentStaysWithinItsIdleMemory(t *testing.T) {
	server := rig.Serve(t, t.TempDir(), "--shell")
	rig.HTTP(t, server.MCP).OK(t, "get_mode", nil)
	// The rest of what is resident is the binary, of which each kernel maps a different part.
	if private := bench.Memory(t, server.PID, "RssAnon"); private > 8 {
		t.Errorf("it holds %.1f MiB of private memory", private)
	}
}
