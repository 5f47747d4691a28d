package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"bulkhead/agent/internal/observe/metrics"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/resources"
)

// scrape returns the handler's reply, which Prometheus's own parser must accept.
func scrape(t *testing.T, counters *metrics.Counters, gauges metrics.Gauges) string {
	t.Helper()
	reply := httptest.NewRecorder()
	counters.Handler(func() metrics.Gauges { return gauges }).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	if _, err := parser.TextToMetricFamilies(strings.NewReader(reply.Body.String())); err != nil {
		t.Errorf("%v in:\n%s", err, reply.Body)
	}
	return reply.Body.String()
}

func checkLines(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !slices.Contains(strings.Split(text, "\n"), "bulkhead_"+want) {
			t.Errorf("no line bulkhead_%s in:\n%s", want, text)
		}
	}
}

func TestANewAgentExportsItsGaugesAndEveryGuardActionAtZero(t *testing.T) {
	text := scrape(t, new(metrics.Counters), metrics.Gauges{
		Version: "1.0 \"beta\"\n", Commands: 2, Memory: resources.Memory{Limit: 1000, Used: 300, Cache: 50},
	})
	checkLines(t, text, `build_info{version="1.0 \"beta\"\n"} 1`, "commands_running 2",
		"memory_limit_bytes 1000", "memory_used_bytes 300", "memory_cache_bytes 50", "memory_headroom_bytes 700")
	for _, action := range []string{"delayed", "refused", "paused", "resumed", "ended", "kernel_killed"} {
		checkLines(t, text, `guard_actions_total{action="`+action+`"} 0`)
	}
}

func TestCallsAreCountedByTheirLabelsAndTimedByTool(t *testing.T) {
	var counters metrics.Counters
	counters.Call(metrics.Call{Tool: "read", Transport: "stdio", Outcome: "ok"}, 250*time.Millisecond)
	counters.Call(metrics.Call{Tool: "read", Transport: "stdio", Outcome: "ok"}, 500*time.Millisecond)
	counters.Call(metrics.Call{Tool: "read", Transport: "http", Outcome: "NOT_FOUND"}, time.Hour)
	counters.Call(metrics.Call{Tool: "write", Transport: "stdio", Outcome: "ok"}, 0)
	checkLines(t, scrape(t, &counters, metrics.Gauges{}),
		`calls_total{outcome="ok",tool="read",transport="stdio"} 2`,
		`calls_total{outcome="NOT_FOUND",tool="read",transport="http"} 1`,
		`call_duration_seconds_bucket{tool="read",le="0.05"} 0`,
		`call_duration_seconds_bucket{tool="read",le="0.25"} 1`,
		`call_duration_seconds_bucket{tool="read",le="300"} 2`,
		`call_duration_seconds_bucket{tool="read",le="+Inf"} 3`,
		`call_duration_seconds_sum{tool="read"} 3600.75`,
		`call_duration_seconds_count{tool="write"} 1`)
}

func TestNoCountIsLostDuringScrapes(t *testing.T) {
	var counters metrics.Counters
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for range 20 {
				counters.Call(metrics.Call{Tool: "read"}, 0)
				counters.Guard(memguard.Paused)
				scrape(t, &counters, metrics.Gauges{})
			}
		})
	}
	workers.Wait()
	checkLines(t, scrape(t, &counters, metrics.Gauges{}), `call_duration_seconds_count{tool="read"} 160`, `guard_actions_total{action="paused"} 160`)
}
