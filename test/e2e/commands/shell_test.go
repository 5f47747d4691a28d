package commands_test

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// shell runs a command until it exits or waits for input, and returns the reply's text.
func shell(t *testing.T, s *rig.Session, command string) string {
	t.Helper()
	return s.OK(t, "shell", rig.Args{"command": command, "waitMs": patient}).String()
}

// prints checks that a command succeeds with exactly the given output.
func prints(t *testing.T, s *rig.Session, command, want string) {
	t.Helper()
	if got := shell(t, s, command); !strings.HasPrefix(got, want+"[exit 0") {
		t.Errorf("%s gave %q, want %q", command, got, want)
	}
}

func jobIn(t *testing.T, reply string) string {
	t.Helper()
	id := regexp.MustCompile(`job-\d+-\w+`).FindString(reply)
	if id == "" {
		t.Fatalf("there is no job in %q", reply)
	}
	return id
}

// launch starts a command without waiting for it, and returns its job.
func launch(t *testing.T, s *rig.Session, command string) string {
	t.Helper()
	return jobIn(t, s.OK(t, "shell", rig.Args{"command": command, "waitMs": 0}).Text)
}

func awaitExit(t *testing.T, s *rig.Session, job string) string {
	t.Helper()
	return s.OK(t, "job_output", rig.Args{"jobId": job, "waitFor": "exit", "waitMs": patient}).String()
}

func TestASessionRemembersWhatAShellWould(t *testing.T) {
	t.Parallel()
	s := unprivileged(t, rig.Spec{Image: rig.Debian(t)}).Stdio(t, "--shell")
	rig.Contains(t, shell(t, s, `mkdir "it's here" && cd "it's here"
		export ODD=$'a\n"b" \'c\' $d \\ \xff' EMPTY=; plain=1; list=(a "b c"); declare -A map=(["k ="]=v); readonly fixed=1
		shopt -s extglob
		greet() { case $1 in @(a|b)) cat <<-END;; esac
		}
		hello $1
		END
		}
		export -f greet; alias say="echo 'it'\''s'"; unset HOME`), `[exit 0. Now in "/work/it's here".`)
	prints(t, s, `pwd; printenv ODD | od -An -c | tr -d ' \n'; echo; printenv EMPTY plain; echo $plain ${list[1]} ${map[k =]} ${HOME-unset}; bash -O extglob -c 'greet a'; say`,
		"/work/it's here\n"+`a\n"b"'c'$d\377\n`+"\n\n1 b c v unset\n}\nhello a\nit's\n")
	prints(t, s, "fixed=2; unalias say; unset -f greet; export -n ODD; cd - >/dev/null", "")
	prints(t, s, "echo $fixed $PWD; type -t say greet; printenv ODD; true", "2 /work\n")

	if got := s.OK(t, "shell", rig.Args{"command": "echo $HOME $plain", "session": "other", "description": "Print"}).String(); got != "/home/dev\n[exit 0]" {
		t.Errorf("another session gave %q", got)
	}
	if r := run(t, s, "echo $plain"); r.Stdout != "\n" {
		t.Errorf("shell_exec saw the session: %s", r)
	}
}

func TestNothingThatACommandDoesBreaksItsSession(t *testing.T) {
	t.Parallel()
	s := unprivileged(t, rig.Spec{Image: rig.Debian(t)}).Stdio(t, "--shell")
	prints(t, s, "cd /tmp; n=0", "")
	for _, step := range []struct{ command, reply, n string }{
		{"n=1; nope", "bash: line 1: nope: command not found\n[exit 127]", "1"},
		{"n=2; exit 3", "[exit 3]", "2"},
		{"set -euo pipefail; n=3; false; n=no", "[exit 1]", "3"},
		{"n=4; trap 'echo bye $? >&2' EXIT; false", "bye 1\n[exit 1]", "4"},
		{"set -x; n=4", "++ n=4\n[exit 0]", "4"},
		{"n=no; kill -9 $$", "[exit 137, from SIGKILL]", "4"},
		{"n=no; exec true", "[exit 0]", "4"},
		{`echo "open`, "[exit 2]", "4"},
		{"n=5; exec 3>/dev/null 9>&3 >&3 2>&3", "[exit 0]", "5"},
		{"n=6; printf() { :; }; declare() { :; }; eval() { :; }; exit() { :; }; alias pwd=false; false", "[exit 1]", "6"},
		{"n=7; export BIG=$(head -c 200000 /dev/zero | tr '\\0' x)", "does not keep BIG", "7"},
	} {
		rig.Contains(t, shell(t, s, step.command), step.reply)
		prints(t, s, "false; /bin/echo $n $PWD $unset", step.n+" /tmp\n")
	}
	rig.Contains(t, s.OK(t, "shell", rig.Args{"command": "cd /; sleep 999", "timeout": 300}).Text, "[killed at its timeout]")
	prints(t, s, "echo $PWD; mkdir gone; cd gone; rmdir ../gone", "/tmp\n")
	rig.Contains(t, shell(t, s, "echo $PWD"), "/work\n", `"/tmp/gone" can no longer be entered`)
}

func TestTwoCallsAtOnceEachKeepTheirOwnChanges(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	s := c.Stdio(t, "--shell")
	prints(t, s, "a=old b=old; mkfifo /tmp/go", "")
	slow := make(chan error)
	go func() {
		_, err := s.Try(t.Context(), "shell", rig.Args{"command": "touch /tmp/began; a=new; f() { echo f; }; cat /tmp/go", "waitMs": patient})
		slow <- err
	}()
	c.Sh(t, "until [ -e /tmp/began ]; do sleep 0.05; done")
	prints(t, s, "b=new; cd /tmp; g() { echo g; }", "")
	c.Sh(t, ": >/tmp/go")
	rig.Must(t, <-slow)
	prints(t, s, "echo $a $b $PWD; f; g", "new new /tmp\nf\ng\n")
}

func TestEachConnectionHasASessionAndStatelessCallersShareOne(t *testing.T) {
	t.Parallel()
	server := rig.Serve(t, t.TempDir(), "--shell")
	first, second := rig.SSE(t, server.SSE), rig.SSE(t, server.SSE)
	prints(t, first, "who=first", "")
	prints(t, second, "echo $who", "\n")
	first.OK(t, "shell", rig.Args{"command": "who=named", "session": "shared"})
	rig.Contains(t, second.OK(t, "shell", rig.Args{"command": "echo $who", "session": "shared"}).Text, "named\n")

	// The client speaks the newest protocol, which has no sessions.
	prints(t, rig.HTTP(t, server.MCP), "who=default$who", "")
	prints(t, rig.HTTP(t, server.MCP), "echo $who", "default\n")
}

func TestTheSessionThatWasUsedLongestAgoMakesRoom(t *testing.T) {
	t.Parallel()
	s := rig.Local(t, t.TempDir(), "--shell", "--checkpoints=false")
	in := func(session int, command string) string {
		return s.OK(t, "shell", rig.Args{"command": command, "session": strconv.Itoa(session)}).Text
	}
	for session := range 65 {
		in(session, "kept=yes")
		in(0, "true")
	}
	rig.Contains(t, in(0, "echo 0$kept")+in(2, "echo 2$kept")+in(1, "echo 1$kept"), "0yes\n", "2yes\n", "1\n")
}

func TestWithoutBashASessionKeepsItsDirectoryAndExports(t *testing.T) {
	t.Parallel()
	s := unprivileged(t, rig.Spec{Image: rig.BusyBox(t)}).Stdio(t, "--shell")
	rig.Contains(t, shell(t, s, "cd /tmp; export A=\"it's\n\\$b\"; unset HOME; exit 3"), "[exit 3.")
	rig.Contains(t, shell(t, s, "set -e; false; cd /"), "[exit 1]")
	prints(t, s, `pwd; sh -c 'echo "$A"'; echo ${HOME-unset}`, "/tmp\nit's\n$b\nunset\n")
}

func TestASlowCommandGoesOnAsAJob(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	s := c.Stdio(t, "--shell")
	const gate = "until [ -e /tmp/%s ]; do sleep 0.05; done"

	// The wait is longer than it takes to notice a command that waits for input.
	reply := s.OK(t, "shell", rig.Args{"command": "echo early; cd /tmp; " + fmt.Sprintf(gate, "a") + "; echo late >/work/f; echo late; exit 4", "waitMs": 2500}).Text
	rig.Contains(t, reply, "is still running")
	c.Sh(t, "touch /tmp/a")
	rest := awaitExit(t, s, jobIn(t, reply))
	rig.Contains(t, rest, "late\n[exit 4. Changed 1 file")
	if strings.Count(reply+rest, "early\n") != 1 {
		t.Errorf("the replies were %q and %q", reply, rest)
	}
	prints(t, s, "pwd", "/tmp\n")
	s.OK(t, "restore_checkpoint", nil)
	c.Sh(t, "test ! -e f")

	// A job that ends after a later command has started leaves the session alone.
	job := launch(t, s, "cd /usr; "+fmt.Sprintf(gate, "b")+"; sleep 999 & exit 5")
	prints(t, s, "touch b", "")
	// The exit is reported at once, even if it came before anyone waited for it.
	c.Sh(t, "until pgrep -fx 'sleep 999'; do sleep 0.05; done; sleep 0.5")
	rig.Contains(t, awaitExit(t, s, job), "[exit 5. What it started is still running as "+job)
	prints(t, s, "pwd", "/tmp\n")
	rig.Contains(t, s.OK(t, "job_stop", rig.Args{"jobId": job}).Text, "[stopped]")

	// A client that stops waiting does not kill the command either.
	ctx, hangUp := context.WithCancel(t.Context())
	go s.Try(ctx, "shell", rig.Args{"command": "touch began; " + fmt.Sprintf(gate, "c") + "; echo survived"}) //nolint:errcheck // It is cancelled.
	c.Sh(t, fmt.Sprintf(gate, "began"))
	hangUp()
	rig.Until(t, "the third job", func() bool { return len(listJobs(t, s)) == 3 })
	c.Sh(t, "touch /tmp/c")
	rig.Contains(t, awaitExit(t, s, listJobs(t, s)[2].JobID), "survived\n[exit 0]")
	noStrays(t, c)
}

func TestWhatACommandLeavesRunningSurvivesItsShell(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	s := c.Stdio(t, "--shell")
	job := jobIn(t, shell(t, s, "(until [ -e /tmp/go ]; do sleep 0.05; done; echo later) &"))
	c.Sh(t, "touch /tmp/go")
	rig.Contains(t, awaitExit(t, s, job), "later\n[exit 0]")
}

func TestOutputIsPlainAndCanBePagedAndSearched(t *testing.T) {
	t.Parallel()
	s := unprivileged(t, rig.Spec{Image: rig.Debian(t)}).Stdio(t, "--shell")
	for _, tty := range []bool{false, true} {
		text := func(command string) string {
			return s.OK(t, "shell", rig.Args{"command": command, "tty": tty, "waitMs": patient}).String()
		}
		if got := text(`for i in $(seq 500); do printf '\r\e[32m%d of 500\e[0m' $i; done; echo; echo '"err"' >&2; printf out`); got != "500 of 500\n\"err\"\nout\n[exit 0]" {
			t.Errorf("with tty %v the reply is %q", tty, got)
		}

		reply := text("seq 50000")
		gap := regexp.MustCompile(`(?s)^(1\n.*\n)\[(\d+) bytes omitted.* cursor (\d+) .*\]\n(.*\n50000\n)\[exit 0\]$`).FindStringSubmatch(reply)
		if gap == nil || len(reply) > 32<<10 {
			t.Fatalf("the reply has %d bytes: %.200q", len(reply), reply)
		}
		job, whole := jobIn(t, reply), gap[1]
		for more := gap[2:]; more != nil; {
			cursor, _ := strconv.Atoi(more[1])
			page := s.OK(t, "job_output", rig.Args{"jobId": job, "cursor": cursor}).Text
			whole += page[:strings.LastIndex(page, "[")]
			more = regexp.MustCompile(`follow from cursor (\d+)`).FindStringSubmatch(page)
		}
		var want strings.Builder
		for i := range 50000 {
			fmt.Fprintln(&want, i+1)
		}
		if omitted := strconv.Itoa(want.Len() - len(gap[1]) - len(gap[4])); whole != want.String() || gap[2] != omitted {
			t.Errorf("the pages have %d bytes of %d, and %s were said to be omitted, not %s", len(whole), want.Len(), gap[2], omitted)
		}

		search := func(pattern string) string {
			return s.OK(t, "job_output", rig.Args{"jobId": job, "search": pattern}).Text
		}
		rig.Contains(t, search("^4567[89]$"), fmt.Sprintf("%d: 45678\n", strings.Index(whole, "45678\n")), ": 45679\n[")
		rig.Contains(t, search("7"), "More lines match")
		rig.Contains(t, search("x"), "No line matches")
		s.Refused(t, "job_output", rig.Args{"jobId": job, "search": "("}, "INVALID_ARGUMENT", "backslash")
	}
}

var terminalMiB = flag.Int("terminal-mib", 24, "how many MiB to print on a terminal")

func TestMuchOutputOnATerminalLeavesTheAgentSmall(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Memory: "256m"})
	s := c.Stdio(t, "--shell")
	command := fmt.Sprintf("echo first; yes \"a line of output $(seq -s ' ' 25)\" | head -c %d; echo; echo last", *terminalMiB<<20)
	reply := s.OK(t, "shell", rig.Args{"command": command, "tty": true, "waitMs": 0}).Text
	for job := jobIn(t, reply); strings.Contains(reply, "still running"); {
		reply = s.OK(t, "job_output", rig.Args{"jobId": job, "waitFor": "exit", "waitMs": 30_000}).Text
	}
	rig.Contains(t, reply, "bytes omitted", "\nlast\n[exit 0]")
	peak, _ := strconv.Atoi(c.Sh(t, `awk '/VmHWM/ {print $2}' /proc/$(pidof bulkhead)/status`))
	if t.Logf("the agent's peak was %d KiB", peak); peak == 0 || peak > 64<<10 {
		t.Error("want at most 64 MiB")
	}
}
