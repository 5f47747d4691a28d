package memory_test

import (
	"runtime"
	"strings"
	"testing"

	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

func TestWhatWasStoppedOncePassesTheSecondTime(t *testing.T) {
	t.Parallel()
	if runtime.NumCPU() < 2 {
		t.Skip("a pool needs two processors to be too large")
	}
	for _, project := range loads.OversizedProjects() {
		if !project.Slow {
			t.Run(project.Name, func(t *testing.T) {
				t.Parallel()
				project.Check(t)
			})
		}
	}
}

func TestTheCallersOwnSettingsWinAndASessionKeepsNoneOfTheGuards(t *testing.T) {
	t.Parallel()
	c, _ := start(t)
	c.Sh(t, "cp /usr/local/bin/load /tmp/node")
	const command = `echo "[$NODE_OPTIONS]"; [ -e /tmp/stopped ] || /tmp/node -mib 2048; exit 1` // A success this small would be the end of its sizing.
	a := connect(t, c, "--tools", "all")
	shell := func(command string) string { return a.OK(t, "shell", rig.Args{"command": command}).String() }
	rig.Contains(t, shell(command), "[]", "Run it again")
	c.Sh(t, "touch /tmp/stopped")
	rig.Contains(t, a.exec(t, rig.Args{"command": command, "pace": false}).Stdout, "[]")
	own := rig.Stdio(t, c.Command("env", "NODE_OPTIONS=--max-old-space-size=7", "bulkhead", "stdio", "--shell"))
	if r := (agent{own}).run(t, command); r.Stdout != "[--max-old-space-size=7]\n" || strings.Contains(r.Advice, "NODE_OPTIONS") {
		t.Errorf("got %+v", r)
	}
	a.OK(t, "shell", rig.Args{"command": "export NODE_OPTIONS=--no-warnings", "session": "own"})
	if got := a.OK(t, "shell", rig.Args{"command": command, "session": "own"}).String(); !strings.Contains(got, "[--no-warnings]") || strings.Contains(got, "old-space") {
		t.Errorf("got %s", got)
	}
	rig.Contains(t, shell(command), "[--max-old-space-size=", "pace: false turns that off")
	rig.Contains(t, shell(`echo "<$NODE_OPTIONS>"`), "<>")
}

func TestACommandGivesWayOnlyOnceMemoryIsAtRisk(t *testing.T) {
	t.Parallel()
	c := loads.Container(t, rig.Debian(t), "1200m", nil)
	usual, lower := c.Sh(t, "nice"), c.Sh(t, "nice nice")
	r := connect(t, c).run(t, "nice; load -mib 600 -hold 1h & until [ $(nice) != "+usual+" ]; do sleep 0.05; done; nice; kill $!")
	if got := strings.Fields(r.Stdout); len(got) != 2 || got[0] != usual || got[1] != lower {
		t.Errorf("got %+v", r)
	}
}

func TestAnIdleJobIsLeftAloneBesideARunawayThatIsNotACommand(t *testing.T) {
	t.Parallel()
	c, a := start(t)
	job := a.exec(t, rig.Args{"command": "load -mib 100 -hold 1h -ready /tmp/ready", "background": true})
	loads.AwaitReady(t, c)
	if runaway := rig.Run(t, c.Command("load", "-mib", "2048", "-over", "8s")); runaway.Code != 137 {
		t.Fatal(runaway)
	}
	rig.Until(t, "the job to be the kernel's first choice again", func() bool {
		return c.Sh(t, "cat /proc/$(pgrep -x load)/oom_score_adj || true") == "1000"
	})
	if stopped := a.OK(t, "job_stop", rig.Args{"jobId": job.JobID}).String(); strings.Contains(stopped, "OOM") || kernelKills(t, c) != "1" {
		t.Errorf("after %s kills: %s", kernelKills(t, c), stopped)
	}
}
