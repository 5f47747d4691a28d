package hostctl

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"bulkhead/test/rig"
)

// runsCommandsFaithfully checks what exec promises on every route.
func (m *machine) runsCommandsFaithfully(name string) {
	t := m.t
	t.Helper()
	equal(t, "streams and code", m.run("exec", name, "--", "sh", "-c", `echo out; printf '  err\n\nend' >&2; exit 42`),
		rig.Result{Stdout: "out\n", Stderr: "  err\n\nend", Code: 42})

	words := []string{"$(touch x)", "it's", `"a  b"`, "-n", "*", "two\nlines", "`id`", `\`, ""}
	equal(t, "words", m.run(append([]string{"exec", name, "--env", "A=$B 'c'", "--", "sh", "-c", `printf '%s|' "$A" "$@"`, "sh"}, words...)...).Stdout,
		"$B 'c'|"+strings.Join(words, "|")+"|")

	for code, args := range map[int][]string{noProgram: {"--", "absent"}, cannotRun: {"--workdir=absent", "--", "true"}} {
		if result := m.run(append([]string{"exec", name}, args...)...); result.Code != code || result.Stdout != "" || !strings.Contains(result.Stderr, "absent") {
			t.Errorf("exec %q: want exit %d and the cause on standard error, got %s", args, code, result)
		}
	}

	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise)
	cat := m.command("exec", name, "--", "cat")
	cat.Stdin = bytes.NewReader(noise)
	if result := rig.Run(t, cat); result.Stdout != string(noise) || result.Code != 0 {
		t.Errorf("cat gave back %d bytes of %d, and exit %d: %s", len(result.Stdout), len(noise), result.Code, result.Stderr)
	}
}

// onTerminal runs hostctl on a terminal of 33 rows and 99 columns, into which input has been typed.
func (m *machine) onTerminal(input string, args ...string) (screen string, code int) {
	m.t.Helper()
	return m.runOnTerminal(input, m.command(args...))
}

func (m *machine) runOnTerminal(input string, cmd *exec.Cmd) (screen string, code int) {
	m.t.Helper()
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 33, Cols: 99})
	must(m.t, err)
	defer terminal.Close()
	_, err = terminal.WriteString(input)
	must(m.t, err)
	defer time.AfterFunc(rig.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	shown, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error.
	_ = cmd.Wait()
	return string(shown), cmd.ProcessState.ExitCode()
}

func (m *machine) givesATerminal(name string) {
	m.t.Helper()
	screen, code := m.onTerminal("", "exec", name, "--", "sh", "-c", `until [ "$(stty size)" = "33 99" ]; do sleep 0.05; done; tty; exit 7`)
	rig.Contains(m.t, screen, "/dev/pts/")
	equal(m.t, "the exit code on a terminal", code, 7)
}

func TestExecBehavesAsTheCommandWouldLocally(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	name := m.up("create", m.project(unique("exec"), nil), "--network=none").Name
	m.runsCommandsFaithfully(name)
	m.givesATerminal(name)
	equal(t, "no terminal when piped", m.sh(name, "[ -t 1 ] || echo piped"), "piped")

	equal(t, "a relative folder, and a variable that is not set", m.ok("exec", name, "-w..", "-eUNSET", "--", "sh", "-c", `echo "$PWD ${UNSET-unset}"`), "/workspaces unset")

	m.fails(noProgram, "sh -lc", "exec", name, "--", "ls -l")
	m.fails(noProgram, "./absent", "exec", name, "--", "./absent")
	m.fails(cannotRun, "permission denied", "exec", name, "--", "./note.txt")
	screen, code := m.onTerminal("", "exec", name, "--", "absent")
	rig.Contains(t, screen, `hostctl: there is no program "absent"`)
	equal(t, "the exit code on a terminal", code, noProgram)
	const lookalike = "OCI runtime exec failed: no such file or directory\r\n"
	equal(t, "a command that speaks as the engine does", m.run("exec", name, "--", "sh", "-c", `printf %s "$0"; exit 126`, lookalike),
		rig.Result{Stdout: lookalike, Code: cannotRun})

	equal(t, "into a pipe that closes", rig.Run(t, m.program("sh", "-c", `"$0" exec "$1" -- yes | head -n 1`, rig.Hostctl(t), name)), rig.Result{Stdout: "y\n"})

	// Ctrl-C ends the command and its children, which docker exec leaves running.
	sleeper := m.command("exec", name, "--", "sh", "-c", "sleep 987 & echo begun; sleep 987")
	output, err := sleeper.StdoutPipe()
	must(t, err)
	must(t, sleeper.Start())
	_, err = output.Read(make([]byte, 1))
	must(t, err)
	must(t, sleeper.Process.Signal(os.Interrupt))
	_ = sleeper.Wait()
	equal(t, "exit code", sleeper.ProcessState.ExitCode(), interrupted)
	if processes := m.sh(name, "ps -eo args"); strings.Contains(processes, "sleep 987") {
		t.Errorf("still running:\n%s", processes)
	}
}

// screenOf returns what hostctl, which must succeed, shows on a terminal.
func (m *machine) screenOf(args ...string) string {
	m.t.Helper()
	screen, code := m.onTerminal("", args...)
	equal(m.t, "the exit code", code, 0)
	return screen
}
