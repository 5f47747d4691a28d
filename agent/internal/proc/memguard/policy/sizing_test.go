package policy_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
)

func TestOnlyATightLimitSizesACommandThatWasNeverStopped(t *testing.T) {
	for _, c := range []struct{ roomMiB, cpus, want int }{{8000, 16, 0}, {2000, 16, 10}, {100, 16, 2}, {100, 2, 0}} {
		if got := policy.SizesFor(policy.Need{}, int64(c.roomMiB)*mib, c.cpus); got != (policy.Sizes{CPUs: c.want}) {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

// Each pool has a worker for each processor, and its workers hold their memory to the end.
func TestAPoolThatWasStoppedFitsWhenItIsRunAgain(t *testing.T) {
	random, stops := rand.New(rand.NewPCG(3, 4)), 0
	for range 20 {
		machine, size := 2+random.IntN(15), int64(60+random.IntN(200))
		run := func(cpus int) *simulation {
			pool := parallel(cpus, task{name: "w", peak: size, grow: 300 * ms, hold: 40 * time.Second, sleepy: true})
			return container(20, pool).run(t)
		}
		room := policy.Room(container(20).memory(), 0)
		if first := run(machine); !first.builds[0].ended {
			continue
		}
		stops++
		need, smaller := policy.Need{}.After(policy.Stop{Room: room, CPUs: machine, Workers: machine, Largest: size * mib})
		cpus := policy.SizesFor(need, room-2*mib, machine).CPUs
		if second := run(cpus); !smaller || cpus == 0 || second.builds[0].ended || second.overLimit {
			t.Errorf("%d workers of %d MiB became %d, which did not fit", machine, size, cpus)
		}
		if got := policy.SizesFor(need, 100*room, machine); got != (policy.Sizes{}) {
			t.Errorf("with ample room it gets %+v", got)
		}
	}
	if stops < 10 {
		t.Errorf("only %d pools were stopped", stops)
	}
}

func TestNothingIsPromisedWhereSmallerSizesCannotHelp(t *testing.T) {
	for name, stop := range map[string]policy.Stop{
		"its own number of workers": {Room: 400 * mib, CPUs: 8, Workers: 8, Largest: 100 * mib, SetsWorkers: true},
		"many more than processors": {Room: 400 * mib, CPUs: 2, Workers: 40, Largest: 60 * mib},
		"one processor already":     {Room: 400 * mib, CPUs: 1, Workers: 2, Largest: 300 * mib},
		"one process of no runtime": {Room: 400 * mib, CPUs: 8, Workers: 1, Largest: 400 * mib},
		"not even one worker fits":  {Room: 400 * mib, CPUs: 8, Workers: 2, Largest: 390 * mib},
		"no room for a heap":        {Room: 30 * mib, CPUs: 8, Workers: 1, Largest: 30 * mib, Runtime: policy.Node},
	} {
		if _, smaller := (policy.Need{}).After(stop); smaller {
			t.Errorf("%s: it would be told to run again", name)
		}
	}
}

func TestAPoolWithFewerWorkersThanProcessorsIsMadeSmallerToo(t *testing.T) {
	need, _ := policy.Need{}.After(policy.Stop{Room: 16000 * mib, CPUs: 64, Workers: 6, Largest: 2700 * mib})
	if got := policy.SizesFor(need, 16000*mib, 64).CPUs; got != 3 {
		t.Errorf("six workers that did not fit get %d processors", got)
	}
}

func TestAPoolThatIgnoresItsProcessorsGetsThemBackAndNoSecondPromise(t *testing.T) {
	stop := policy.Stop{Room: 4000 * mib, CPUs: 16, Workers: 8, Largest: 500 * mib}
	need, _ := policy.Need{}.After(stop)
	for _, stop.CPUs = range []int{4, 16} {
		var smaller bool
		if need, smaller = need.After(stop); smaller || policy.SizesFor(need, stop.Room, 16).CPUs != 0 {
			t.Errorf("after a stop on %d processors: %+v, %t", stop.CPUs, need, smaller)
		}
	}
	if !need.Outlived(3000*mib, 16) {
		t.Error("that is still held against it after a success")
	}
}

func TestAnIdleCommandIsEndedForAnOutsiderOnlyIfThatLasts(t *testing.T) {
	for mibPerSecond, wantKill := range map[int64]bool{2: true, 200: false} {
		w := container(100, parallel(1, task{name: "server", peak: 200, grow: ms, hold: time.Hour, sleepy: true}))
		var decision policy.Decision
		for ; decision.Kill == 0 && w.memory().Headroom() > 0; w.now += 5 * ms {
			w.outside = 100 + max(0, w.now-10*time.Second).Milliseconds()*mibPerSecond/1000
			w.advance()
			decision, w.history = policy.Decide(w.history, w.sample())
		}
		if killed := decision.Kill != 0; killed != wantKill || len(decision.Idle) != 1 || killed == (len(decision.Exempt) == 1) {
			t.Errorf("at %d MiB a second: %+v", mibPerSecond, decision)
		}
	}
}
