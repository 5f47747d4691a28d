package commands_test

import (
	"fmt"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestADevServerIsFoundByItsPortAndLeavesNothing(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Compilers(t, "npm", "curl"), Workspace: rig.Tree(t, map[string]string{
		"package.json": `{"scripts": {"dev": "node server.js"}}`,
		"server.js":    `require("http").createServer((_, res) => { console.log("served"); res.end("hello") }).listen(0, "127.0.0.1")`,
	})})
	first := rig.Stdio(t, c.Command("bulkhead", "connect", "--shell"))
	id := start(t, first, "npm run dev --offline --no-update-notifier")
	r := call(t, first, "job_output", rig.Args{"jobId": id, "waitMs": patient, "waitFor": "port"})
	if r.State != "running" || len(r.Ports) != 1 {
		t.Fatal(r)
	}
	_ = first.Close()

	second := rig.Stdio(t, c.Command("bulkhead", "connect"))
	if page := c.Sh(t, fmt.Sprintf("curl -sS http://127.0.0.1:%d/", r.Ports[0])); page != "hello" {
		t.Errorf("the server answered %q", page)
	}
	rig.Until(t, "the second client reads the server's output", func() bool {
		return strings.HasSuffix(call(t, second, "job_output", rig.Args{"jobId": id}).Output, "served\n")
	})
	if r := call(t, second, "job_stop", rig.Args{"jobId": id}); r.State != "ended" || r.EndedBy != "cancelled" || len(r.Ports) > 0 {
		t.Error(r)
	}
	noStrays(t, c)
}

func TestAJobConversesAndEachReadGivesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	s := rig.Local(t, t.TempDir(), "--shell")
	id := start(t, s, `while read -r line; do echo "got $line"; done; exit 4`)
	for _, word := range []string{"one", "two"} {
		s.OK(t, "job_input", rig.Args{"jobId": id, "text": word + "\n"})
		if r := call(t, s, "job_output", rig.Args{"jobId": id, "waitMs": patient}); r.Output != "got "+word+"\n" || r.State != "running" || r.ExitCode != nil {
			t.Error(r)
		}
	}
	s.OK(t, "job_input", rig.Args{"jobId": id, "close": true})
	if r := call(t, s, "job_output", rig.Args{"jobId": id, "cursor": 0, "waitMs": patient, "waitFor": "exit"}); r.Output != "got one\ngot two\n" || !r.exited(4) {
		t.Error(r)
	}
	s.Refused(t, "job_input", rig.Args{"jobId": id, "text": "three\n"}, "INPUT_CLOSED")
	if r := call(t, s, "job_stop", rig.Args{"jobId": id}); !r.exited(4) {
		t.Errorf("stopping an ended job changed its story: %s", r)
	}
}

func TestABackgroundJobKeepsATimeoutThatItWasGiven(t *testing.T) {
	t.Parallel()
	s := rig.Local(t, t.TempDir(), "--shell")
	id := call(t, s, "shell_exec", rig.Args{"command": "sleep 999 &", "background": true, "timeout": 300}).JobID
	if r := call(t, s, "job_output", rig.Args{"jobId": id, "waitMs": patient, "waitFor": "exit"}); r.EndedBy != "timeout" {
		t.Error(r)
	}
}

func TestPlanModeCanWatchAndStopAJobButNotFeedIt(t *testing.T) {
	t.Parallel()
	s := rig.Local(t, t.TempDir(), "--shell")
	id := start(t, s, "cat")
	s.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
	s.Refused(t, "shell_exec", rig.Args{"command": "true"}, "mcpPlan")
	s.Refused(t, "job_input", rig.Args{"jobId": id, "text": "x"}, "mcpPlan")
	s.OK(t, "job_output", rig.Args{"jobId": id})
	s.OK(t, "job_stop", rig.Args{"jobId": id})
}

func TestLeftoversAreListedAndEndWithTheAgent(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	s := rig.Stdio(t, c.Command("bulkhead", "connect", "--shell"))
	if r := run(t, s, "nohup sleep 991 >/dev/null 2>&1 &"); r.JobID == "" || !strings.Contains(r.Advice, "job_stop") {
		t.Error(r)
	}
	rig.Contains(t, run(t, s, `env -i setsid sh -c 'sleep 992 &' >/dev/null 2>&1`).Advice, "job_stop")
	start(t, s, "sleep 993")
	rig.Until(t, "three jobs are listed", func() bool { return len(listJobs(t, s)) == 3 })
	c.Sh(t, "bulkhead stop")
	noStrays(t, c)
}

func TestTheJobsOfAKilledAgentAreEndedByTheNext(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Flags: []string{"--init"}, Command: []string{"tail", "-f", "/dev/null"}})
	doomed, neighbour := c.Stdio(t, "--shell"), c.Stdio(t, "--shell")
	start(t, doomed, "sleep 991")
	start(t, neighbour, "sleep 992")
	c.Sh(t, "kill -KILL "+run(t, doomed, "echo $PPID").Stdout)
	_ = doomed.Wait()

	c.Stdio(t)
	rig.Until(t, "the abandoned job has gone", func() bool { return !strings.Contains(strays(t, c), "sleep 991") })
	rig.Contains(t, strays(t, c), "sleep 992")
}

func TestAsTheFirstProcessTheAgentReapsOthersOrphansButDoesNotClaimThem(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Command: []string{"bulkhead", "serve", "--shell", "--no-auth"}})
	base := c.Forward(t, 3001)
	rig.WaitHealthy(t, base)
	s := rig.HTTP(t, base+"/mcp")
	pid := c.Sh(t, "sleep 991 >/dev/null 2>&1 & echo $!")
	run(t, s, "(true); true")
	if jobs := listJobs(t, s); len(jobs) > 0 {
		t.Errorf("it claimed %+v", jobs)
	}
	c.Sh(t, "kill "+pid)
	rig.Until(t, "the zombie has gone", func() bool { return strays(t, c) == "" })
}
