package dashboard

import (
	"slices"
	"sort"
	"sync"
	"time"

	"bulkhead/agent/internal/proc/resources"
)

const (
	sampleEvery = 250 * time.Millisecond
	// maxSamples is a quarter of an hour, in 115 KB.
	maxSamples = 3600
	// lease is how long sampling goes on after a page last asked.
	lease = 3 * time.Second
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

	mu      sync.Mutex
	samples []sample
	holders int
	until   time.Time
	timer   *time.Timer // nil at rest
	closed  bool
}

// hold keeps the sampling going until release. A command that ends before the
// first sample pays for none.
func (c *chart) hold() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holders++
	c.wake()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holders--
	}
}

// after gives the samples that are newer than a time, and renews the lease.
func (c *chart) after(milliseconds int64) []sample {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.until = time.Now().Add(lease)
	c.wake()
	first := sort.Search(len(c.samples), func(i int) bool { return c.samples[i].Time > milliseconds })
	return append([]sample{}, c.samples[first:]...)
}

func (c *chart) wake() {
	if c.timer == nil && !c.closed {
		c.timer = time.AfterFunc(sampleEvery, c.tick)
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
	if c.holders > 0 || now.Before(c.until) {
		c.wake()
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
