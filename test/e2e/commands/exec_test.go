package commands_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/test/rig"
)

func TestTheShellIsOffUnlessAskedFor(t *testing.T) {
	t.Parallel()
	s := rig.Local(t, t.TempDir())
	s.Refused(t, "shell_exec", rig.Args{"command": "true"}, "--shell")
	s.Refused(t, "job_output", nil, "--shell")
}

func TestACommandGetsItsDirectoryAndInputAndFailsNormally(t *testing.T) {
	t.Parallel()
	s := rig.Local(t, rig.Tree(t, map[string]string{"a b/marker": ""}), "--shell")
	r := call(t, s, "shell_exec", rig.Args{"command": "ls; cat >&2; exit 3", "cwd": "a b", "stdin": "<é\r\n", "timeout": patient})
	if !r.exited(3) || r.Stdout != "marker\n" || r.Stderr != "<é\r\n" || r.PeakMemoryBytes <= 0 || r.JobID != "" || r.Advice != "" {
		t.Error(r)
	}
	if r := try(t, s, "cat; kill -SEGV $$"); r.EndedBy != "signal" || r.Signal != "SIGSEGV" {
		t.Error(r)
	}
	rig.Contains(t, run(t, s, `printf 'caf\351'`).String(), "caf", "not UTF-8")
}

func TestBadArgumentsSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := rig.Local(t, rig.Tree(t, map[string]string{"file": ""}), "--shell")
	s.Refused(t, "shell_exec", rig.Args{"command": " "}, "empty")
	s.Refused(t, "shell_exec", rig.Args{"command": "true", "cwd": ".."}, "outside")
	s.Refused(t, "shell_exec", rig.Args{"command": "true", "cwd": "absent"}, "absent", "Create it")
	s.Refused(t, "shell_exec", rig.Args{"command": "true", "cwd": "file"}, "not a directory")
	s.Refused(t, "shell_exec", rig.Args{"command": "true", "timeout": 300_001}, "timeout", "300000")
	s.Refused(t, "job_stop", rig.Args{"jobId": "job-9"}, "NOT_FOUND", "no jobs")
	run(t, s, "true")
}

func TestOutputFitsTheReplyHoweverItIsEscapedAndPagesWhole(t *testing.T) {
	t.Parallel()
	const budget = 4 << 10
	s := rig.Local(t, t.TempDir(), "--shell", "--max-reply", strconv.Itoa(budget))
	for _, unit := range []string{"plain", `"\`, "\x01\x1b", "世🙂"} {
		want := "first" + strings.Repeat(unit, 3000) + "last"
		r := call(t, s, "shell_exec", rig.Args{"command": "cat", "stdin": want, "timeout": patient})
		if len(r.reply.Text) > budget || len(r.reply.Text) < budget/2 || !strings.HasPrefix(r.Stdout, "first") || !strings.HasSuffix(r.Stdout, "last") {
			t.Fatal(r)
		}
		rig.Contains(t, r.Stdout, fmt.Sprintf("%d bytes omitted", r.OmittedBytes))
		var got strings.Builder
		for page := (result{RemainingBytes: 1}); page.RemainingBytes > 0; {
			page = call(t, s, "job_output", rig.Args{"jobId": r.JobID, "cursor": page.Cursor})
			got.WriteString(page.Output)
		}
		if got.String() != want {
			t.Errorf("the pages of %q have %d bytes, want %d", unit, got.Len(), len(want))
		}
	}
	if r := run(t, s, "seq 50000; echo the error >&2"); r.Stderr != "the error\n" {
		t.Errorf("stdout crowded out stderr: %s", r)
	}
}

func TestProgressShowsTheLatestLine(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	s := rig.Connect(t, &mcp.CommandTransport{Command: rig.Command(t, root, "stdio", "--shell")}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) {
			if strings.HasSuffix(note.Params.Message, ": compiling b") {
				_ = os.WriteFile(root+"/heard", nil, 0o644)
			}
		},
	})
	params := &mcp.CallToolParams{Meta: mcp.Meta{"progressToken": "p"}, Name: "shell_exec", Arguments: rig.Args{
		"command": "echo compiling a; echo compiling b; until [ -e heard ]; do sleep 0.1; done", "timeout": patient,
	}}
	if _, err := s.CallTool(t.Context(), params); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(root + "/heard"); err != nil {
		t.Error("no notification named the last line")
	}
}

func TestAChangedHookIsPointedOut(t *testing.T) {
	t.Parallel()
	s := rig.Local(t, rig.Tree(t, map[string]string{".git/hooks/update.sample": "", ".husky/pre-push": ""}), "--shell", "--protect=.husky")
	rig.Contains(t, strings.Join(run(t, s, "echo true >.husky/pre-push").reply.Notices, ""), "Protected", "pre-push")
	rig.Contains(t, strings.Join(run(t, s, "echo true >.git/hooks/pre-commit").reply.Notices, ""), "Protected", "pre-commit")
}

func TestATimeoutEndsTheWholeTreeAndKeepsTheOutput(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	r := call(t, c.Stdio(t, "--shell"), "shell_exec", rig.Args{"command": "echo partial; sleep 999 & setsid sleep 999 & >started; sleep 999"})
	if r.EndedBy != "timeout" || !strings.Contains(r.Advice, "background") {
		t.Error(r)
	}
	noStrays(t, c)
	// No test can hold back the timeout, so the file says how far the command got.
	if c.Sh(t, "ls") != "started" {
		t.Skip("the machine is so busy that the default timeout ended the command before it printed")
	}
	if r.Stdout != "partial\n" {
		t.Error(r)
	}
}

func TestAStuckCallBlocksNoOtherAndEndsWhenCancelled(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	s := c.Stdio(t, "--shell")
	ctx, cancel := context.WithCancel(t.Context())
	var stuck sync.WaitGroup
	stuck.Go(func() {
		_, _ = s.Try(ctx, "shell_exec", rig.Args{"command": "sleep 999 & sleep 999", "timeout": patient})
	})
	rig.Until(t, "the first call runs", func() bool { return strings.Contains(strays(t, c), "sleep 999") })
	if r := run(t, s, "echo hi"); r.Stdout != "hi\n" || !strings.Contains(strays(t, c), "sleep 999") {
		t.Error(r)
	}
	cancel()
	stuck.Wait()
	rig.Until(t, "its tree has gone", func() bool { return strays(t, c) == "" })
}

func TestFiftyCommandsAtOnceAllAnswer(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	s := c.Stdio(t, "--shell")
	var calls sync.WaitGroup
	for i := range 50 {
		calls.Go(func() {
			// None can finish until all have started.
			command := fmt.Sprintf("touch /tmp/in-%d; until set -- /tmp/in-*; [ $# = 50 ]; do sleep 0.5; done; echo %d", i, i)
			reply, err := s.Try(t.Context(), "shell_exec", rig.Args{"command": command, "timeout": patient})
			if err != nil || !strings.HasPrefix(reply.Text, fmt.Sprintf(`{"stdout":"%d\n","stderr":"","exitCode":0`, i)) {
				t.Errorf("call %d: %v, %v", i, reply.Text, err)
			}
		})
	}
	calls.Wait()
	if jobs := listJobs(t, s); len(jobs) > 0 {
		t.Errorf("these were taken for jobs: %+v", jobs)
	}
	noStrays(t, c)
}

func TestAGibibyteOfOutputLeavesTheAgentSmall(t *testing.T) {
	t.Parallel()
	// Without the sandbox the agent stays dumpable, so its open files can be measured.
	for _, sandbox := range []string{"require", "off"} {
		c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Memory: "256m"})
		s := c.Stdio(t, "--shell", "--sandbox", sandbox)
		size := map[string]int64{"require": 1 << 30, "off": 64 << 20}[sandbox]
		r := run(t, s, fmt.Sprintf("echo first; yes 'a line of output' | head -c %d; echo last", size))
		if !strings.HasPrefix(r.Stdout, "first\n") || !strings.HasSuffix(r.Stdout, "last\n") || r.OmittedBytes < size-32<<10 || r.OmittedBytes > size {
			t.Errorf("%d bytes were omitted from %.40q", r.OmittedBytes, r.Stdout)
		}
		if page := call(t, s, "job_output", rig.Args{"jobId": r.JobID, "cursor": -5}); page.Output != "last\n" || page.Cursor != size+11 {
			t.Error(page)
		}
		measure, limit := `awk '/VmHWM/ {print $2 * 1024}' /proc/$(pidof bulkhead)/status`, 64<<20
		if sandbox == "off" {
			measure, limit = `stat -L -c %s /proc/$(pidof bulkhead)/fd/* | awk '{sum += $1} END {print sum}'`, 9<<20
		}
		if bytes, _ := strconv.Atoi(c.Sh(t, measure)); bytes < 1<<20 || bytes > limit {
			t.Errorf("%s gives %d bytes, want at most %d", measure, bytes, limit)
		} else {
			t.Logf("%s: %d bytes", measure, bytes)
		}
	}
}

func TestEndlessForkingIsStoppedAtTheStatedCap(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Flags: []string{"--pids-limit=200"}})
	s := c.Stdio(t, "--shell")
	rig.Contains(t, s.InitializeResult().Instructions, "100 processes")
	for _, script := range []string{"while :; do sleep 999 & done", "f() { f & f & wait; }; f", "f() { f | f & }; f; sleep 999"} {
		if r := try(t, s, script); r.EndedBy != "process_limit" || !strings.Contains(r.Advice, "100 processes") {
			t.Errorf("%s: ended by %s: %s", script, r.EndedBy, r.Advice)
		}
		noStrays(t, c)
	}
	run(t, s, "true")
}

func TestACommandGivesWayToTheAgentAndACrowdMoreSo(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Memory: "512m"})
	const crowd = "for i in {1..300}; do sleep 999 & done; until [ $(nice) = 19 ]; do sleep 0.01; done; kill $(jobs -p); wait"
	if r := run(t, c.Stdio(t, "--shell"), "nice; "+crowd); r.Stdout != c.Sh(t, "nice nice")+"\n" {
		t.Error(r)
	}
}

func TestTheAgentSurvivesJobsThatTogetherUseEveryPid(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Flags: []string{"--pids-limit=90", "--env", "GOMAXPROCS=8"}})
	s := c.Stdio(t, "--shell")
	var ids []string
	for range 3 {
		// Each stays under the cap of 45.
		ids = append(ids, start(t, s, "read; for i in {1..38}; do sleep 999 & done; wait"))
	}
	for _, id := range ids {
		s.OK(t, "job_input", rig.Args{"jobId": id, "text": "\n"})
	}
	rig.Until(t, "a fork fails", func() bool {
		return slices.ContainsFunc(ids, func(id string) bool {
			return strings.Contains(call(t, s, "job_output", rig.Args{"jobId": id}).Output, "fork")
		})
	})
	for range 20 {
		s.OK(t, "search_content", rig.Args{"pattern": "x"})
		s.Call(t, "shell_exec", rig.Args{"command": "true"})
	}
	for _, id := range ids {
		s.OK(t, "job_stop", rig.Args{"jobId": id})
	}
	run(t, s, "true")
	noStrays(t, c)
}

func TestCommandsFindWhatTheProfileAndTheImagePutOnThePath(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Flags: []string{"--env", "PATH=/tmp/image:/usr/local/bin:/usr/bin:/bin"}})
	// Debian's .bashrc returns early unless the shell is interactive, and nvm appends to it.
	c.Sh(t, `mkdir /tmp/image ~/.nvm && ln -s /bin/echo /tmp/image/from-image && ln -s /bin/echo ~/.nvm/from-profile
		printf 'case $- in *i*) ;; *) return;; esac\necho Welcome\nPATH=~/.nvm:$PATH\n' >>~/.bashrc; echo '. ~/.bashrc' >>~/.profile`)
	if r := run(t, c.Stdio(t, "--shell"), "from-profile one; from-image two"); r.Stdout != "one\ntwo\n" {
		t.Error(r)
	}
}

func TestCommandsFindWhatIsInstalledAfterTheAgentHasStarted(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	c.Sh(t, "cp /etc/skel/.profile /etc/skel/.bashrc ~")
	s := rig.Stdio(t, c.Command("bulkhead", "connect", "--shell"))
	for _, install := range []string{
		// Debian's .profile adds this directory once it exists.
		"mkdir -p ~/.local/bin; ln -s /bin/echo ~/.local/bin/tool",
		`mkdir ~/.manager; ln -s /bin/echo ~/.manager/tool; echo 'PATH=~/.manager:$PATH' >>~/.bashrc`,
		"mkdir /work/bin; ln -s /bin/echo /work/bin/tool; PATH=$PATH:/work/bin bulkhead setenv",
	} {
		if r := try(t, s, "tool"); !r.exited(127) {
			t.Fatal(r)
		}
		c.Sh(t, install)
		c.Sh(t, "rm "+run(t, s, "command -v tool").Stdout)
	}
}

func TestCommandsRunWhereThereIsNoBash(t *testing.T) {
	t.Parallel()
	s := unprivileged(t, rig.Spec{Image: rig.BusyBox(t)}).Stdio(t, "--shell", "--sandbox", "require")
	if r := run(t, s, "echo hi >f; cat f /proc/self/oom_score_adj"); r.Stdout != "hi\n1000\n" {
		t.Error(r)
	}
	rig.Contains(t, try(t, s, "echo x >~/f").Advice, `--writable "/home/dev"`)
}
