package memory_test

import (
	"flag"
	"strconv"
	"testing"

	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

var runaways = flag.Int("runaways", 20, "how many runaways to stop beside the bystander")

func TestARunawayIsStoppedAndExplainedEveryTime(t *testing.T) {
	c, a := start(t)
	startBystander(t, c, "200")
	for range *runaways {
		r := a.mustBeStopped(t, "load -mib 2048", "512.0 MiB limit", "peak was", `"load"`, "Other processes held", "raise the container's memory limit")
		if r.PeakMemoryBytes < 200*mib || r.PeakMemoryBytes > 312*mib {
			t.Fatalf("the peak was %d MiB", r.PeakMemoryBytes/mib)
		}
	}
}

func TestTheRunawayIsStoppedAndNotTheJobBesideIt(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	job := a.exec(t, rig.Args{"command": "load -mib 300 -hold 1h -ready /tmp/ready", "background": true})
	loads.AwaitReady(t, c)
	c.Sh(t, "cp /usr/local/bin/load /tmp/hog")
	a.mustBeStopped(t, "/tmp/hog -shared -mib 2048 -over 10s; echo went on", `"hog"`)
	if left := c.Sh(t, "ps -o comm= -C load,hog"); left != "load" {
		t.Errorf("still running: %q", left)
	}
	a.OK(t, "job_stop", rig.Args{"jobId": job.JobID})
	checkNoKernelKills(t, c)
}

func TestManySmallChildrenCountAsOneCommand(t *testing.T) {
	t.Parallel()
	c := loads.Container(t, rig.Debian(t), "256m", nil)
	a := connect(t, c)
	r := a.exec(t, rig.Args{"command": "for i in $(seq 40); do load -mib 10 -hold 1h & sleep 0.05; done; wait", "pace": false})
	if r.EndedBy != "memory_guard" || r.PeakMemoryBytes < 180*mib || r.PausedMs != 0 {
		t.Errorf("got %+v", r)
	}
	a.mustFinish(t, "load", 1)
}

func TestFileCacheIsLeftAlone(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	reply := a.OK(t, "shell_exec", rig.Args{"timeout": rig.Patience.Milliseconds(), "command": "head -c 900M /dev/zero >/tmp/big && cat /tmp/big /tmp/big | wc -c"})
	if r := rig.JSON[result](t, reply.Text); r.Stdout != "1887436800\n" || r.Advice != "" || r.PausedMs != 0 || len(reply.Notices) > 0 {
		t.Errorf("got %s", reply)
	}
	if m := a.inspect(t).Memory; m.UsageBytes < 400*mib || m.Available < 450*mib {
		t.Errorf("want a container that is full of cache and has room, got %+v", m)
	}
	checkNoKernelKills(t, c)
}

func TestFillingSharedMemoryIsCountedAndNamed(t *testing.T) {
	t.Parallel()
	c, a := start(t, "--shm-size=1g")
	a.mustBeStopped(t, "dd if=/dev/zero of=/dev/shm/fill bs=1M count=900", `"/dev/shm/fill"`, "Delete that file")
	rig.Contains(t, a.OK(t, "get_mode", nil).String(), "Memory is low", "/dev/shm")
	if got := a.inspect(t); got.Memory.Shared < 400*mib || got.Status != "warning" {
		t.Errorf("got %+v", got)
	}
	a.mustFinish(t, "rm /dev/shm/fill", 0)
	if notices := a.OK(t, "get_mode", nil).Notices; len(notices) > 0 {
		t.Errorf("after the file was deleted: %q", notices)
	}
	checkNoKernelKills(t, c)
}

func TestWithNoRoomCommandsAreRefusedAndFileToolsWork(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	size := a.inspect(t).Memory.Available/mib - 24
	startBystander(t, c, strconv.FormatInt(size, 10))
	a.Refused(t, "shell_exec", rig.Args{"command": "touch ran", "timeout": 1000}, "LOW_MEMORY", "after 10s", `"load"`)
	rig.Contains(t, a.OK(t, "write_file", rig.Args{"path": "note", "content": "x"}).String(), "Memory is low")
	if files := c.Sh(t, "ls"); files != "note" {
		t.Errorf("the workspace holds %q", files)
	}
}

func TestABudgetServesAContainerWithRoomToSpare(t *testing.T) {
	t.Parallel()
	c := loads.Container(t, rig.Debian(t), "4g", nil)
	a := connect(t, c, "--memory-budget=256m")
	if r := a.mustBeStopped(t, "load -mib 2048 -over 4s", "256.0 MiB limit of --memory-budget"); r.PeakMemoryBytes > 320*mib {
		t.Errorf("the peak was %d MiB", r.PeakMemoryBytes/mib)
	}
	if r := a.mustFinish(t, loads.Workers(4, "load -mib 120 -over 400ms"), 4); r.PausedMs == 0 {
		t.Errorf("nothing was paused: %+v", r)
	}
}

// The test stops the agent, to simulate a guard that reacts too late.
func TestAKernelKillIsReportedAndFallsOnTheCommand(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	c.Sh(t, "load -mib 300 -hold 1h -ready /tmp/ready >/dev/null 2>&1 &")
	loads.AwaitReady(t, c)
	rig.Background(t, bash(c, `until [ -e /tmp/started ]; do sleep 0.05; done; agent=$(pgrep -ox bulkhead)
		kill -STOP $agent; touch /tmp/go; until [ -e /tmp/over ]; do sleep 0.05; done; kill -CONT $agent`))
	r := a.run(t, "touch /tmp/started; until [ -e /tmp/go ]; do sleep 0.05; done; load -mib 2048; code=$?; touch /tmp/over; exit $code")
	if r.EndedBy != "oom_killer" || kernelKills(t, c) != "1" || c.Sh(t, "pgrep -cx load") != "1" {
		t.Errorf("after %s kills: %+v", kernelKills(t, c), r)
	}
	rig.Contains(t, r.Advice, "OOM killer", "512.0 MiB limit")
}

func TestInspectReportsTheContainerAndNotTheHost(t *testing.T) {
	t.Parallel()
	c := loads.Container(t, rig.BusyBox(t), "300m", nil, "--cpus=0.5", "--pids-limit=200")
	a := agent{c.Stdio(t)}
	c.Sh(t, "load -mib 100 -work 1h -ready /tmp/ready >/dev/null 2>&1 &")
	loads.AwaitReady(t, c)
	got := a.inspect(t)
	if m := got.Memory; m.Limit != "300.0 MiB" || m.LimitBytes != 300*mib || m.UsageBytes < 100*mib || m.Available > 200*mib || m.Kills == nil ||
		got.CPU.Quota != 0.5 || got.Pids.Limit != 200 || got.Pids.Current < 3 || got.Largest[0].Name != "load" || got.Alert.Code != "NEAR_OOM_THRESHOLD" {
		t.Errorf("got %+v", got)
	}
	rig.Until(t, "the quota to show as used up", func() bool { return a.inspect(t).CPU.Percent > 60 })
	rig.Contains(t, a.InitializeResult().Instructions, "300.0 MiB")
}

func TestFillingMemoryWithSmallFilesIsStopped(t *testing.T) {
	t.Parallel()
	c, a := start(t, "--shm-size=1g")
	a.mustBeStopped(t, "head -c 900M /dev/zero | split -a 4 -b 900k - /dev/shm/part", `"/dev/shm/part`)
	checkNoKernelKills(t, c)
}
