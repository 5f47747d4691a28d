// Package metrics counts calls and the guard's actions, and serves them with
// the memory figures in Prometheus's text format.
//
// It builds on Prometheus's data model and encoder. The registry of
// client_golang is left out, since its package initialisers set up collectors
// in every process, scraped or not.
package metrics

import (
	"cmp"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	model "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/resources"
)

// Call holds the labels of the call counter. Each distinct value is kept forever, so no field
// may hold text that a client chose.
type Call struct{ Tool, Transport, Outcome string }

// Gauges are what is read at the time of a scrape.
type Gauges struct {
	Version  string
	Memory   resources.Memory
	Commands int
}

// Counters accumulate from the agent's start. The zero value is ready, and safe
// for concurrent use.
type Counters struct {
	mu        sync.Mutex
	calls     map[Call]uint64
	latencies map[string]latency
	actions   map[memguard.Action]uint64
}

// latencyBuckets are the latency buckets in seconds, from a cached read to the longest timeout.
var latencyBuckets = [...]float64{0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5, 30, 120, 300}

type latency struct {
	buckets [len(latencyBuckets)]uint64
	count   uint64
	seconds float64
}

// Call counts a call that has ended.
func (c *Counters) Call(call Call, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls == nil {
		c.calls, c.latencies = map[Call]uint64{}, map[string]latency{}
	}
	c.calls[call]++
	l := c.latencies[call.Tool]
	l.count++
	l.seconds += took.Seconds()
	for i, bound := range latencyBuckets {
		if took.Seconds() <= bound {
			l.buckets[i]++
		}
	}
	c.latencies[call.Tool] = l
}

// Guard counts an action.
func (c *Counters) Guard(action memguard.Action) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.actions == nil {
		c.actions = map[memguard.Action]uint64{}
	}
	c.actions[action]++
}

// Handler answers scrapes. It holds no lock while it writes.
func (c *Counters) Handler(read func() Gauges) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		for _, f := range append(read().families(), c.families()...) {
			if len(f.Metric) == 0 {
				continue
			}
			if _, err := expfmt.MetricFamilyToText(w, f); err != nil {
				return // The scraper has gone.
			}
		}
	})
}

func (g Gauges) families() []*model.MetricFamily {
	gauge := func(name, help string, value int64, pairs ...*model.LabelPair) *model.MetricFamily {
		f := family(name, help, model.MetricType_GAUGE)
		f.Metric = []*model.Metric{{Label: pairs, Gauge: &model.Gauge{Value: new(float64(value))}}}
		return f
	}
	return []*model.MetricFamily{
		gauge("build_info", "The agent's version, as a label.", 1, label("version", g.Version)),
		gauge("commands_running", "Commands and jobs that are running.", int64(g.Commands)),
		gauge("goroutines", "The agent's goroutines.", int64(runtime.NumGoroutine())),
		gauge("memory_limit_bytes", "The tightest memory limit on commands.", g.Memory.Limit),
		gauge("memory_used_bytes", "Memory under that limit which the kernel cannot take back.", g.Memory.Used),
		gauge("memory_cache_bytes", "Memory under that limit which the kernel can take back.", g.Memory.Cache),
		gauge("memory_headroom_bytes", "How much more memory commands can use without swapping.", g.Memory.Headroom()),
	}
}

func (c *Counters) families() []*model.MetricFamily {
	c.mu.Lock()
	callCounts, latencies, actionCounts := maps.Clone(c.calls), maps.Clone(c.latencies), maps.Clone(c.actions)
	c.mu.Unlock()

	calls := family("calls_total", "Tool calls that have ended, refused ones included.", model.MetricType_COUNTER)
	for _, call := range slices.SortedFunc(maps.Keys(callCounts), compareCalls) {
		calls.Metric = append(calls.Metric,
			counter(callCounts[call], label("outcome", call.Outcome), label("tool", call.Tool), label("transport", call.Transport)))
	}

	durations := family("call_duration_seconds", "How long tool calls took.", model.MetricType_HISTOGRAM)
	for _, tool := range slices.Sorted(maps.Keys(latencies)) {
		l := latencies[tool]
		histogram := &model.Histogram{SampleCount: &l.count, SampleSum: &l.seconds}
		for i, bound := range latencyBuckets {
			histogram.Bucket = append(histogram.Bucket, &model.Bucket{UpperBound: &bound, CumulativeCount: &l.buckets[i]})
		}
		durations.Metric = append(durations.Metric, &model.Metric{Label: []*model.LabelPair{label("tool", tool)}, Histogram: histogram})
	}

	// Every action is exported from the start. Otherwise increase() would miss its first
	// occurrence, which is the one to alert on.
	actions := family("guard_actions_total", "What the memory guard did, or saw the kernel do.", model.MetricType_COUNTER)
	for _, action := range []memguard.Action{memguard.Delayed, memguard.Refused, memguard.Paused, memguard.Resumed, memguard.Ended, memguard.KernelKilled} {
		actions.Metric = append(actions.Metric, counter(actionCounts[action], label("action", string(action))))
	}
	return []*model.MetricFamily{calls, durations, actions}
}

func compareCalls(a, b Call) int {
	return cmp.Or(cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Transport, b.Transport), cmp.Compare(a.Outcome, b.Outcome))
}

func family(name, help string, kind model.MetricType) *model.MetricFamily {
	return &model.MetricFamily{Name: new("bulkhead_" + name), Help: &help, Type: &kind}
}

func counter(value uint64, pairs ...*model.LabelPair) *model.Metric {
	return &model.Metric{Label: pairs, Counter: &model.Counter{Value: new(float64(value))}}
}

func label(name, value string) *model.LabelPair { return &model.LabelPair{Name: &name, Value: &value} }
