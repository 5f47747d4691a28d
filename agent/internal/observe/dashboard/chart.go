package dashboard

import (
	"slices"
	"sort"
	"sync"
	"time"

	"bulkhead/agent/internal/proc/resources"
)

const (
	sampleInterval = 250 * time.Millisecond
	// maxSamples is a quarter of an hour, in 115 KB.
	maxSamples = 3600
	// sampleAfterPoll is how long sampling continues after a page last polled. With no page open
	// and no command running nothing is sampled, so the chart has gaps.
	sampleAfterPoll = 3 * time.Second
)

// sample is a reading of memory in bytes, at a time in Unix milliseconds.
type sample struct {
	Time  int64 `json:"time"`
	Used  int64 `json:"used"`
	Cache int64 `json:"cache"`
	Limit int64 `json:"limit"`
}

// chart samples memory while a command runs or a page is open, and at no other time.
type chart struct {
	read func() resources.Memory

	mu       sync.Mutex
	samples  []sample
	commands int
	until    time.Time
	timer    *time.Timer // nil while not sampling
	closed   bool
}

// keepSampling samples until release is called. The first sample is taken after one interval,
// so a shorter command is not slowed.
func (c *chart) keepSampling() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commands++
	c.scheduleSample()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.commands--
	}
}

// samplesAfter returns the samples that are newer than a Unix time, and keeps sampling for
// sampleAfterPoll.
func (c *chart) samplesAfter(milliseconds int64) []sample {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.until = time.Now().Add(sampleAfterPoll)
	c.scheduleSample()
	first := sort.Search(len(c.samples), func(i int) bool { return c.samples[i].Time > milliseconds })
	return append([]sample{}, c.samples[first:]...)
}

func (c *chart) scheduleSample() {
	if c.timer == nil && !c.closed {
		c.timer = time.AfterFunc(sampleInterval, c.tick)
	}
}

func (c *chart) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	memory, now := c.read(), time.Now()
	if len(c.samples) == maxSamples {
		c.samples = slices.Delete(c.samples, 0, 1)
	}
	c.samples = append(c.samples, sampleOf(memory, now))
	c.timer = nil
	if c.commands > 0 || now.Before(c.until) {
		c.scheduleSample()
	}
}

func (c *chart) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.timer != nil {
		c.timer.Stop()
	}
}

func sampleOf(memory resources.Memory, at time.Time) sample {
	return sample{Time: at.UnixMilli(), Used: memory.Used, Cache: memory.Cache, Limit: memory.Limit}
}
