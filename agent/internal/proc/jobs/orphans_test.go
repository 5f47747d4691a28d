package jobs

import (
	"context"
	"sync"
	"testing"
)

// Until its exec, a new command holds the pipes of every other job.
func TestACommandThatIsStartingIsNotTakenForAnotherJobsProcess(t *testing.T) {
	r := newRunner(t, Options{})
	other := background(t, r, Command{Args: []string{"sleep", "300"}})
	ctx, cancel := context.WithCancel(t.Context())
	var snapshots sync.WaitGroup
	defer snapshots.Wait()
	defer cancel()
	snapshots.Go(func() {
		for ctx.Err() == nil {
			if members := r.processes(0)[other]; len(members) > 1 {
				t.Errorf("a job with one process was given %+v", members)
				return
			}
		}
	})
	for i := 0; i < 100 && !t.Failed(); i++ {
		run(t, r, "true")
	}
}
