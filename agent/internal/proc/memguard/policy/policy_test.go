package policy_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
)

const ms = time.Millisecond

func container(outside int64, builds ...*build) *simulation {
	return &simulation{limit: 512, outside: outside, cpus: 2, builds: builds}
}

func compiler(peak int64) task { return task{name: "cc", peak: peak, grow: 1500 * ms, hold: 500 * ms} }

func runaway() *build { return parallel(1, task{name: "hog", peak: 2048, grow: time.Second}) }

func unpaced(builds ...*build) []*build {
	for _, b := range builds {
		b.unpaced = true
	}
	return builds
}

func makeJobs(width int, tasks ...task) *build {
	return &build{parent: "make", width: width, queue: tasks}
}

func TestWorkersThatDoNotFitTogetherAllFinish(t *testing.T) {
	quick := task{name: "w", peak: 60, grow: 40 * ms, hold: 5 * time.Second, sleepy: true}
	for name, w := range map[string]*simulation{
		"sleepers beside a bystander": container(210, parallel(8, quick)),
		"each a command of its own":   container(210, parallel(1, quick), parallel(1, quick), parallel(1, quick), parallel(1, quick), parallel(1, quick), parallel(1, quick)),
		"four that grow slowly":       container(10, parallel(4, task{name: "w", peak: 300, grow: 20 * time.Second, sleepy: true})),
		"eight that grow fast":        container(10, parallel(8, task{name: "w", peak: 300, grow: 200 * ms})),
		"a bare make -j":              container(10, makeJobs(200, slices.Repeat([]task{{name: "cc", peak: 100, grow: 100 * ms}}, 40)...)),
		"small files, then large":     container(10, makeJobs(8, slices.Concat(slices.Repeat([]task{compiler(50)}, 8), slices.Repeat([]task{compiler(200)}, 8))...)),
		"larger than the first":       container(80, makeJobs(8, slices.Concat([]task{compiler(200)}, slices.Repeat([]task{{name: "cc", peak: 280, grow: 2200 * ms}}, 7))...)),
	} {
		t.Run(name, func(t *testing.T) {
			if w.run(t); w.overLimit || w.pauses == 0 || slices.ContainsFunc(w.builds, func(b *build) bool { return b.ended }) {
				t.Errorf("at %v: overflown %v, %d pauses, first command ended %v", w.now, w.overLimit, w.pauses, w.builds[0].ended)
			}
		})
	}
}

func TestPacingCostsLittleSimulatedTime(t *testing.T) {
	pipeline := func() *build {
		stage := task{name: "stage", peak: 120, grow: time.Second, hold: 500 * ms}
		source, relay, sink := stage, stage, stage
		source.out, relay.in, relay.out, sink.in = 1, 1, 2, 2
		return makeJobs(3, source, relay, sink)
	}
	busy := task{name: "w", peak: 40, grow: 30 * ms, hold: time.Second}
	files := slices.Repeat([]task{compiler(173)}, 8)
	for name, c := range map[string]struct {
		paced, best *build
		within      float64
	}{
		"make -j8 against -j2":  {makeJobs(8, files...), makeJobs(2, files...), 1.3},
		"busy workers that fit": {parallel(8, busy), parallel(8, busy), 1.1},
		"a pipeline that fits":  {pipeline(), pipeline(), 1.01},
	} {
		paced, best := container(10, c.paced).run(t), container(10, unpaced(c.best)...).run(t)
		if ratio := float64(paced.now) / float64(best.now); ratio > c.within || c.paced.ended || c.best.ended {
			t.Errorf("%s: %v against %v; ended %v", name, paced.now, best.now, c.paced.ended)
		}
	}
}

func TestASecondRunStartsFromWhatTheFirstShowed(t *testing.T) {
	workers := func() *build { return parallel(4, task{name: "w", peak: 90, grow: time.Second, sleepy: true}) }
	w := container(10, workers()).run(t)
	if w.pauses == 0 {
		t.Fatal("the first run was not paced, so this shows nothing")
	}
	w.builds, w.pauses = []*build{workers()}, 0
	if w.run(t); w.pauses != 0 {
		t.Errorf("the second run was paused %d times", w.pauses)
	}
}

func TestTheRunawayIsEndedAndNotTheLargerServerBesideIt(t *testing.T) {
	for _, name := range []string{"server", "hog"} {
		server := &build{parent: "npm", width: 1, queue: []task{{name: name, peak: 400, grow: time.Second, hold: 20 * time.Second, sleepy: true}}}
		hog := runaway()
		hog.startAt = 10 * time.Second
		if w := container(10, server, hog).run(t); !hog.ended || server.ended || w.overLimit {
			t.Errorf("beside %s: runaway ended %v, server ended %v, overflown %v", name, hog.ended, server.ended, w.overLimit)
		}
	}
}

func TestAnotherGuardsRunawayIsLeftToIt(t *testing.T) {
	ours, theirs := parallel(1, task{name: "test", peak: 100, grow: 100 * ms, hold: 8 * time.Second, sleepy: true}), runaway()
	theirs.peer, theirs.startAt = true, 5*time.Second
	if container(10, ours, theirs).run(t); ours.ended {
		t.Error("our quiet command was ended for it")
	}
}

func TestACommandThatFitsIsNotEnded(t *testing.T) {
	for name, w := range map[string]*simulation{
		"slowly, to 12 MiB short": container(10, parallel(1, task{name: "w", peak: 490, grow: 5 * time.Second, hold: time.Second})),
		"at once, to 47 short":    container(10, parallel(1, task{name: "w", peak: 455, grow: 200 * ms, hold: time.Second})),
		"tiny, in a full house":   container(508, parallel(1, task{name: "ls", peak: 3, grow: 10 * ms, hold: time.Second})),
		"with swap to go to":      {limit: 512, swap: 512, cpus: 2, builds: []*build{parallel(1, compiler(800))}},
	} {
		if w.run(t); w.builds[0].ended || w.pauses > 0 {
			t.Errorf("%s: ended %v after %d pauses", name, w.builds[0].ended, w.pauses)
		}
	}
}

func TestARunawayIsEndedWithTwiceTheRoomWhereOneKillEndsTheContainer(t *testing.T) {
	for _, grow := range []time.Duration{4 * time.Second, time.Minute} {
		var left [2]int64
		for i, killsWholeGroup := range []bool{false, true} {
			w := container(10, parallel(1, task{name: "hog", peak: 2048, grow: grow}))
			w.killsWholeGroup = killsWholeGroup
			if left[i] = w.limit*mib - w.run(t).peak; !w.builds[0].ended || w.overLimit {
				t.Errorf("over %v: ended %v, overflown %v", grow, w.builds[0].ended, w.overLimit)
			}
		}
		if left[1] < left[0]*9/5 {
			t.Errorf("over %v: it was ended with %d bytes left, and otherwise with %d", grow, left[1], left[0])
		}
	}
}

func TestASmallCommandDoesNotQueueBehindABuild(t *testing.T) {
	status := parallel(1, task{name: "git", peak: 12, grow: 50 * ms, sleepy: true})
	status.startAt = time.Second
	w := container(10, parallel(8, compiler(300)), status)
	for ; w.now < 1100*ms; w.now += step {
		w.advance()
		w.decide(t)
	}
	if w.pauses == 0 || !status.finished {
		t.Errorf("%d pauses; the small command finished: %v", w.pauses, status.finished)
	}
}

func TestWorkersThatNeverLetGoAreEndedInBoundedTime(t *testing.T) {
	barrier := parallel(40, task{name: "w", peak: 10, grow: 10 * ms, hold: time.Hour, sleepy: true})
	w := &simulation{limit: 256, outside: 10, cpus: 2, builds: []*build{barrier}}
	if w.run(t); !barrier.ended || w.overLimit || w.now > time.Minute {
		t.Errorf("after %v: ended %v, overflown %v", w.now, barrier.ended, w.overLimit)
	}
}

func TestDecideLeavesItsArgumentsAsTheyWere(t *testing.T) {
	w := container(10, makeJobs(8, slices.Repeat([]task{{name: "cc", peak: 200, grow: 100 * ms, hold: 200 * ms}}, 4)...), runaway())
	for ; w.now < 2*time.Second; w.now += step {
		w.advance()
		before := fmt.Sprint(w.history, w.sample())
		s := w.sample()
		first, firstHistory := policy.Decide(w.history, s)
		second, secondHistory := policy.Decide(w.history, s)
		if before != fmt.Sprint(w.history, s) || !reflect.DeepEqual(first, second) || !reflect.DeepEqual(firstHistory, secondHistory) {
			t.Fatalf("at %v, two calls differ", w.now)
		}
		w.decide(t)
	}
}

// The simulation checks the package's promises at each sample, and that every load comes to an
// end.
func TestPromisesHoldOnRandomLoads(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := randomSimulation(rand.New(rand.NewPCG(seed, 0)))
			peers := slices.ContainsFunc(w.builds, func(b *build) bool { return b.peer })
			if w.run(t); w.overLimit && !peers {
				t.Error("the kernel would have killed")
			}
		})
	}
}

func randomSimulation(r *rand.Rand) *simulation {
	w := &simulation{limit: 256 << r.IntN(4), cpus: 1 << r.IntN(3)}
	w.outside = r.Int64N(w.limit / 2)
	for range 1 + r.IntN(3) {
		b := &build{
			parent: []string{"sh", "make"}[r.IntN(2)], width: 1 + r.IntN(12), startAt: time.Duration(r.IntN(1000)) * ms,
			peer: r.IntN(10) == 0, unpaced: r.IntN(8) == 0,
		}
		scale := w.limit >> r.IntN(4)
		for i := range uint64(1 + r.IntN(12)) {
			k := task{
				name: []string{"cc", "ld"}[r.IntN(2)], peak: 1 + r.Int64N(scale), hold: time.Duration(r.IntN(500)) * ms,
				sleepy: r.IntN(3) == 0, ownGroup: r.IntN(12) == 0,
			}
			k.grow = time.Duration(k.peak*(2+r.Int64N(4))) * ms
			if r.IntN(4) == 0 {
				k.in, k.out = i, i+1
			}
			b.queue = append(b.queue, k)
		}
		w.builds = append(w.builds, b)
	}
	return w
}

// A killed process leaves the samples well before the kernel has its pages back.
func TestMemoryThatIsStillBeingFreedCostsNoSecondCommand(t *testing.T) {
	command := func(id int, size int64, peer bool) policy.Command {
		p := policy.Process{Process: procfs.Process{ID: procfs.ID{PID: id}, State: procfs.Sleeping}, Size: size * mib}
		return policy.Command{ID: id, Peer: peer, Processes: []policy.Process{p}}
	}
	var history policy.History
	for i, reading := range []struct{ used, theirs int64 }{{490, 190}, {500, 200}, {506, 0}, {506, 0}} {
		var d policy.Decision
		d, history = policy.Decide(history, policy.Sample{
			At: time.Duration(i+1) * time.Second, Memory: resources.Memory{Limit: 512 * mib, Used: reading.used * mib}, CPUs: 2,
			Commands: []policy.Command{command(1, 280, false), command(2, reading.theirs, true)},
		})
		if d.Kill != 0 {
			t.Fatalf("our quiet command was ended at look %d", i)
		}
	}
}

func TestAWorkerThatHasFreedItsMemoryIsNotPaused(t *testing.T) {
	var history policy.History
	var decision policy.Decision
	for i, first := range []int64{200, 220, 11} {
		command := policy.Command{ID: 1, Pace: true}
		for pid, size := range []int64{first, 60 + int64(i)*10, 50, 40} {
			p := procfs.Process{ID: procfs.ID{PID: pid + 1}, State: procfs.Running, CPU: time.Duration(i) * 20 * ms}
			command.Processes = append(command.Processes, policy.Process{Process: p, Size: size * mib})
		}
		decision, history = policy.Decide(history, policy.Sample{
			At: time.Duration(i+1) * 20 * ms, Memory: resources.Memory{Limit: 512 * mib, Used: (250 + first) * mib}, CPUs: 2,
			Commands: []policy.Command{command},
		})
	}
	if len(decision.Pause) == 0 || slices.Contains(decision.Pause, procfs.ID{PID: 1}) {
		t.Errorf("paused %v", decision.Pause)
	}
}
