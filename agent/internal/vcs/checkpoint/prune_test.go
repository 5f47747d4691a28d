package checkpoint

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/internal/fault"
)

func (a *agent) storeSize() (total int) {
	a.tasks.Wait()
	for _, content := range rootstest.Read(a.t, a.store.dir) {
		total += len(content)
	}
	return total
}

// mergeAll merges every step but the newest into one.
func (a *agent) mergeAll() {
	steps, err := a.store.heads()
	rootstest.Must(a.t, err)
	_, err = a.replaceRun(steps[:len(steps)-1])
	rootstest.Must(a.t, err)
	rootstest.Must(a.t, a.sweep())
}

// noise is text that hardly compresses.
func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	return base64.StdEncoding.EncodeToString(content)
}

func TestTheStartOfALongRunIsReachedWithinTheSizeLimit(t *testing.T) {
	t.Parallel()
	const steps, limit, size = 5000, 4 << 20, 4 << 10 // The run stores five times the limit.
	start := layout{"0": "first", "deleted": "early"}
	a := newAgent(t, start, Options{MaxBytes: limit})
	a.objects.gcCounter.unit = 1 << 20 // As in a store of 1 GiB, a sweep is due every 500 steps or so.
	a.options.MaxBytes += sweepAtUnits << 20
	a.delete("deleted")
	now, marked := layout{"0": "first"}, layout{}
	for id := 2; id <= steps; id++ {
		name := fmt.Sprint(id % 10)
		now[name] = noise(size)
		if a.write(name, now[name]); id == 1234 {
			a.mark("early")
			marked = maps.Clone(now)
		}
	}
	rootstest.Must(t, a.sweep())
	total, kept := a.storeSize(), len(a.summaries())
	if t.Logf("%d steps are kept as %d, in %d bytes", steps, kept, total); total > limit || kept > a.options.MaxSteps+oldSteps {
		t.Error("that is too much")
	}
	a.undo(Request{ID: steps - 150, Only: true, Force: true, DryRun: true})
	a.undo(Request{To: "early"})
	a.wantLayout(marked)
	says(t, a.undo(Request{To: "0"}), "Undid checkpoints 1 to 5001.")
	a.wantLayout(start)
}

func TestNewerStepsAreMergedTooToStayWithinTheSize(t *testing.T) {
	const limit = 1 << 20
	a := newAgent(t, layout{"a": "first"}, Options{MaxBytes: limit})
	for range 30 {
		a.write("a", noise(100<<10))
	}
	if total := a.storeSize(); total > limit || total < limit/2 {
		t.Errorf("the store holds %d bytes", total)
	}
	a.undo(Request{ID: 1})
	a.wantLayout(layout{"a": "first"})
}

func TestAStepIsDroppedOnlyIfEvenTheNetChangeIsTooLarge(t *testing.T) {
	a := newAgent(t, layout{"a": noise(600 << 10), "b": noise(600 << 10)}, Options{MaxBytes: 1 << 20})
	b := a.picture()["b"].content
	a.delete("a")
	a.delete("b")
	a.write("c", "1")
	rootstest.Must(t, a.sweep())
	says(t, a.refused(Request{To: "0"}, fault.NotFound), "older than the checkpoints that are kept", "earliest point is 1")
	a.undo(Request{To: "1"})
	a.wantLayout(layout{"b": b})
}

func TestAMergedStepKeepsItsConflictsAndItsMeaning(t *testing.T) {
	a := newAgent(t, layout{".gitignore": "build\n", "build/model": "x", "gap": "0", "plain": "0", "kept": "snapshot"}, Options{ShortRun: 1})
	a.command("printf 1 | tee gap plain; touch made")
	a.sh("printf mine > gap")
	a.command("printf 2 | tee gap plain")
	a.command("mv build out")
	end := a.job("serve")
	a.sh("printf mine > doubted")
	end()
	a.write("last", "")
	a.mergeAll()
	if a.objects.size(blob("1")) != 0 || a.objects.size(blob("snapshot")) == 0 {
		t.Error("the sweep did not remove just the garbage")
	}
	says(t, a.refused(Request{To: "0"}, Conflict), "Conflicts (3)", "gap (changed by something else", "doubted (perhaps changed by a person", "out/model (may be the only copy")
	says(t, a.refused(Request{ID: 3}, fault.NotFound), "within checkpoints 1 to 4", "Give 1 to include them all, or 5")
	says(t, a.refused(Request{To: "2"}, fault.NotFound), "Give 0 for the point before them, or 4")
	says(t, a.refused(Request{ID: 1, Only: true}, fault.NotFound), "no longer be undone alone")
	a.undo(Request{To: "0", Paths: a.paths("gap", "plain"), Force: true})
	a.sh("grep -qx 0 gap; grep -qx 0 plain")
}

func TestAKillDuringAMergeRepeatsNoStep(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	for i := range 4 {
		a.write("a", fmt.Sprint(i+1))
	}
	steps, saved := a.store.join(stepsDir), t.TempDir()
	a.sh(fmt.Sprintf("cp %s/[23] %s", steps, saved))
	a.mergeAll()
	a.sh(fmt.Sprintf("cp %s/* %s", saved, steps))
	a.wantSteps("checkpoints 1 to 3 (modified a)", "modified a")
	a.undo(Request{ID: 1})
	a.wantLayout(layout{"a": "0"})
	rootstest.Must(t, a.sweep())
	if ids, _ := a.store.ids(); strings.Trim(fmt.Sprint(ids), "[]") != "1 4 5" {
		t.Errorf("the store has the steps %v", ids)
	}
}
