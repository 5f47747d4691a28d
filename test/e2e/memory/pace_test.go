package memory_test

import (
	"strings"
	"testing"

	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

func TestEightWorkersFinishBesideTheBystander(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	startBystander(t, c, "200")
	// No worker ends before one has been paused, so they overlap however slowly they start.
	rig.Background(t, bash(c, "until pgrep --runstates T -x load; do sleep 0.05; done; touch /tmp/paused"))
	r := a.mustFinish(t, loads.Workers(8, "load -mib 60 -until /tmp/paused -hold 1s"), 8)
	if r.PausedMs == 0 {
		t.Errorf("no pause was reported: %+v", r)
	}
	rig.Contains(t, r.Advice, "paused for", "at a time")
}

// At the guard's own priority, this many workers would leave it no processor time.
func TestFortyWorkersThatAllocateAtOnceAllFinish(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	a.mustFinish(t, loads.Workers(40, "load -mib 60 -hold 100ms"), 40)
	checkNoKernelKills(t, c)
}

func TestFourWorkersThatGrowSlowlyAllFinish(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	a.mustFinish(t, loads.Workers(4, "load -mib 300 -over 1500ms"), 4)
	checkNoKernelKills(t, c)
}

func TestAnOverParallelBuildFinishes(t *testing.T) {
	t.Parallel()
	for _, build := range loads.Builds() {
		t.Run(build.Name, func(t *testing.T) {
			t.Parallel()
			c := build.Container(t)
			r := connect(t, c).mustFinish(t, build.Command(8), 0)
			rig.Contains(t, r.Advice, "paused for", build.Advice)
			checkNoKernelKills(t, c)
			loads.CheckKilledUnguarded(t, c, build.Command(8))
		})
	}
}

func TestWhatFitsFinishes(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	a.mustFinish(t, loads.Workers(8, "load -mib 40 -work 100ms"), 8)
	a.mustFinish(t, loads.Pipeline, 1)
	if r := a.mustFinish(t, loads.Workers(4, "load -mib 20 -over 300ms"), 4); r.PausedMs != 0 || strings.Contains(r.Advice, "paused") {
		t.Errorf("under a quarter of the limit: %+v", r)
	}
	checkNoKernelKills(t, c)
}

func TestAJobControlShellGivesItsTrueExitCode(t *testing.T) {
	t.Parallel()
	_, a := start(t)
	// The foreground command is the smaller, so it is the one that would be paused.
	r := a.run(t, "set -m; load -mib 240 -over 1s & load -mib 150 -over 1s -exit 7; code=$?; wait; exit $code")
	if r.ExitCode != 7 || r.PausedMs != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestPacingCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	// The workers never end, so they overlap however slowly they start.
	workers := loads.Workers(4, "load -mib 300 -over 2s -hold 1h")
	for _, r := range []result{
		a.exec(t, rig.Args{"command": workers, "pace": false}),
		connect(t, c, "--pace=false").run(t, workers),
	} {
		if r.EndedBy != "memory_guard" || r.PausedMs != 0 {
			t.Errorf("got %+v", r)
		}
	}
}

// pausedPair starts two workers. The second stays paused for as long as the first computes.
const pausedPair = "load -mib 300 -work 1h -ready /tmp/ready & until [ -e /tmp/ready ]; do sleep 0.05; done; load -mib 300 -over 1s & wait"

func TestStoppingAJobEndsItsPausedWorkers(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	job := a.exec(t, rig.Args{"command": pausedPair, "background": true})
	rig.Until(t, "a worker to be paused", func() bool { return countStopped(t, c) > 0 })
	rig.Contains(t, a.OK(t, "job_stop", rig.Args{"jobId": job.JobID}).String(), "paused for")
	if left := c.Sh(t, "pgrep -cx load || true"); left != "0" {
		t.Errorf("%s workers are left", left)
	}
}

func TestNoWorkerStaysFrozenWhenTheAgentIsKilled(t *testing.T) {
	t.Parallel()
	c := loads.Container(t, rig.Debian(t), "1g", nil)
	// The pair exceeds the budget but fits the container, so both survive once the guard is
	// gone.
	connect(t, c, "--memory-budget=512m").exec(t, rig.Args{"command": "setsid bash -c '" + pausedPair + "'", "background": true})
	rig.Until(t, "a worker to be paused", func() bool { return countStopped(t, c) > 0 })
	worker := c.Sh(t, "pgrep -nx load")
	c.Sh(t, "kill -KILL $(pgrep -ox bulkhead)")
	rig.Until(t, "the worker to finish", func() bool { return c.Sh(t, "ps -o state= -p "+worker+" || true") == "" })
	if n := countStopped(t, c); n != 0 {
		t.Errorf("%d processes are frozen", n)
	}
}
