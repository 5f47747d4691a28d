package dashboard

import (
	"testing"
	"testing/synctest"
	"time"

	"bulkhead/agent/internal/proc/resources"
)

func TestMemoryIsSampledOnlyWhileACommandRunsOrAPageAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &chart{read: func() resources.Memory { return resources.Memory{Used: 1} }}
		defer c.close()
		takenIn := func(span time.Duration) int {
			count := func() int {
				c.mu.Lock()
				defer c.mu.Unlock()
				return len(c.samples)
			}
			before := count()
			time.Sleep(span)
			synctest.Wait()
			return count() - before
		}

		idle := takenIn(time.Hour)
		release := c.keepSampling()
		running := takenIn(10 * time.Second)
		release()
		afterwards := takenIn(time.Hour)
		c.samplesAfter(0)
		watched := takenIn(time.Hour)
		if idle != 0 || running != 40 || afterwards != 1 || watched != int(sampleAfterPoll/sampleInterval) {
			t.Errorf("samples when idle: %d, with a command: %d, after it: %d, after a page asked: %d", idle, running, afterwards, watched)
		}
	})
}

func TestTheChartKeepsTheNewestSamples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &chart{read: func() resources.Memory { return resources.Memory{} }}
		defer c.close()
		c.keepSampling()
		time.Sleep(time.Hour)
		synctest.Wait()
		all, newest := c.samplesAfter(0), c.samplesAfter(time.Now().Add(-time.Second).UnixMilli())
		if len(all) != maxSamples || len(newest) != 4 || newest[3].Time != time.Now().UnixMilli() {
			t.Errorf("it kept %d, and the last second is %v", len(all), newest)
		}
	})
}
