package memory_test

import (
	"bufio"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

func TestRunIsTransparent(t *testing.T) {
	t.Parallel()
	dir := rig.Tree(t, map[string]string{"notes.txt": ""})
	for name, c := range map[string]struct {
		args           []string
		stdout, stderr string
		code           int
	}{
		"streams and code":    {[]string{"--", "sh", "-c", "cat; echo oops >&2; exit 42"}, "in\x00put", "oops\n", 42},
		"the command's flags": {[]string{"echo", "--pace", "a  b", "$HOME"}, "--pace a  b $HOME\n", "", 0},
		"death by a signal":   {[]string{"sh", "-c", "kill -TERM $$"}, "", "", 143},
		"the kernel's pick":   {[]string{"cat", "/proc/self/oom_score_adj"}, "1000\n", "", 0},
		"the same priority":   {[]string{"nice"}, rig.Output(t, exec.Command("nice")) + "\n", "", 0},
		"no such program":     {[]string{"make -j8"}, "", "bulkhead-shell", 127},
		"not a program":       {[]string{"./notes.txt"}, "", "executable", 126},
		"no command":          {nil, "", "--help", 2},
	} {
		cmd := rig.Command(t, dir, append([]string{"run"}, c.args...)...)
		cmd.Stdin = strings.NewReader("in\x00put")
		got := rig.Run(t, cmd)
		if got.Stdout != c.stdout || got.Code != c.code || !strings.Contains(got.Stderr, c.stderr) || c.stderr == "" && got.Stderr != "" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestRunPassesSignalsOn(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1} {
		cmd := rig.Command(t, t.TempDir(), "run", "sh", "-c", "trap 'exit 9' TERM INT HUP USR1; echo ready; for i in $(seq 6000); do sleep 0.02; done")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		stdout, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil || !bufio.NewScanner(stdout).Scan() || cmd.Process.Signal(sig) != nil {
			t.Fatalf("the command did not get as far as its %v", sig)
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 9 {
			t.Errorf("on %v: %v", sig, err)
		}
	}
}

func TestShellTakesOneScript(t *testing.T) {
	t.Parallel()
	const script = "read -r line; [[ $line == a* ]] && echo \"$line\"\nexit 3"
	for _, args := range [][]string{{script}, {"-c", script}} {
		cmd := rig.Command(t, t.TempDir(), args...)
		cmd.Args[0], cmd.Stdin = "/usr/local/bin/bulkhead-shell", strings.NewReader("a 'b'\n")
		if got := rig.Run(t, cmd); got != (rig.Result{Stdout: "a 'b'\n", Code: 3}) {
			t.Errorf("%q: %s", args, got)
		}
	}
}

func TestRunStopsARunawayAndItsOrphans(t *testing.T) {
	t.Parallel()
	c := loads.Container(t, rig.Debian(t), "512m", nil)
	startBystander(t, c, "200")
	got := rig.Run(t, c.Command("bulkhead", "run", "sh", "-c", "(setsid load -mib 2048 -over 4s &); sleep 120"))
	if got.Code != 137 || got.Stdout != "" || c.Sh(t, "pgrep -cx load") != "1" {
		t.Errorf("got %s", got)
	}
	rig.Contains(t, got.Stderr, "bulkhead: The memory guard stopped", `"load"`)
}

func TestSeveralRunsShareOneView(t *testing.T) {
	t.Parallel()
	c := loads.Container(t, rig.Debian(t), "512m", nil)
	if got := rig.Run(t, bash(c, loads.Workers(4, "bulkhead run load -mib 250 -over 1s"))); got.Code != 0 || strings.Count(got.Stdout, "done") != 4 {
		t.Errorf("four that fit one at a time: %s", got)
	}
	got := rig.Run(t, bash(c, `cp /usr/local/bin/load /tmp/hog
		bulkhead run load -mib 280 -hold 1h -ready /tmp/ready & until [ -e /tmp/ready ]; do sleep 0.05; done
		bulkhead run /tmp/hog -mib 2048 -over 10s; echo $?; kill $!; wait $!; echo $?`))
	if got.Stdout != "137\n143\n" {
		t.Errorf("a runaway beside a larger, quiet command: %s", got)
	}
	checkNoKernelKills(t, c)
}

// CLAUDE_CODE_SHELL_PREFIX wraps stdio servers too, the agent among them.
func TestAnAgentUnderRunOutlivesItsOwnRunaway(t *testing.T) {
	t.Parallel()
	c := loads.Container(t, rig.Debian(t), "512m", nil)
	a := agent{rig.Stdio(t, c.Command("bulkhead", "run", "bulkhead", "stdio", "--shell"))}
	a.mustBeStopped(t, "load -mib 2048 -over 4s")
	a.mustFinish(t, "load", 1)
}
