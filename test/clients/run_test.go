package clients_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// localRepository gives apt one source, a folder that holds the package greeter.
const localRepository = `mkdir -p /srv/apt /tmp/greeter/DEBIAN /tmp/greeter/usr/bin && cd /srv/apt
printf 'Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: Test <user@example.test>\nDescription: Greets\n' >/tmp/greeter/DEBIAN/control
printf '#!/bin/sh\necho greetings-$((6 * 7))\n' >/tmp/greeter/usr/bin/greeter && chmod +x /tmp/greeter/usr/bin/greeter
dpkg-deb --build /tmp/greeter greeter.deb
{ cat /tmp/greeter/DEBIAN/control; echo "Filename: ./greeter.deb"; echo "Size: $(wc -c <greeter.deb)"; echo "SHA256: $(sha256sum <greeter.deb | cut -c-64)"; } >Packages
rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] file:/srv/apt ./' >/etc/apt/sources.list`

func TestRunAddsPackagesAndNamedServersOnRequest(t *testing.T) {
	eachCLI(t, func(t *testing.T, u *user) {
		u.sh("hostctl up --shell --network none --name " + u.name)
		rig.Output(t, u.command("hostctl", "exec", u.name, "--user", "0", "--", "sh", "-ec", localRepository))
		install := func(names ...string) scripted {
			return u.cli.mcp("packages", "install_packages", rig.Args{"names": names})
		}
		result := rig.Run(t, u.withModel([]scripted{
			install("--reinstall", "greeter"), install("gre.ter"), install("greeter"), u.shell("greeter"),
			u.cli.mcp("named", "file_read", rig.Args{"file_path": u.canary}),
		}, u.nextRun("--json", "--allow-packages", "--mcp-server", "named", "-p", mainPrompt)...))

		rig.Contains(t, u.sent(), "is not the name of a package", "Unable to locate package gre.ter", "greetings-42", secret)
		rig.Contains(t, result.Stderr, `Your MCP server "named" runs outside the workspace`, "The model changes your folder itself")
		if s := rig.JSON[summary](t, result.Stdout); !slices.Equal(s.Packages, []string{"greeter"}) || u.marked() != "" {
			t.Errorf("want greeter installed, and nothing else run on the host, but %q ran: %s", u.marked(), result)
		}
		rig.Contains(t, rig.Run(t, u.withModel(nil, u.nextRun("--mcp-server", "absent", "-p", mainPrompt)...)).Stderr, `no MCP server named "absent"`)
	})
}

func TestRunSumsUpWhatHappened(t *testing.T) {
	t.Parallel()
	u := newUser(t, claudeCLI)
	result := rig.Run(t, u.withModel([]scripted{
		u.shell("echo changed >greeting.txt; exit 3"),
		u.shell(runaway),
		u.cli.mcp("bulkhead", "shell", rig.Args{"command": "sleep 600", "waitMs": 1, "session": "server"}),
	}, u.firstRun("--in-place", "--memory=256m", "-p", mainPrompt)...))
	rig.Contains(t, result.Stderr, "in place on "+u.project, "Claude Code exited with 0", "modified greeting.txt", "3 run, 2 failed",
		"exit 3 (exit 3)", runaway+" (memory_guard)", "ended: 1", ": sleep 600", "hostctl delete "+u.name)
	rig.Contains(t, u.sh("cat greeting.txt"), "changed")

	// The CLI fails, and the earlier run's commands are not counted again.
	result = rig.Run(t, u.withModel(nil, u.nextRun("--json", "-p", mainPrompt, "--", "--output-format=none")...))
	if s := rig.JSON[summary](t, result.Stdout); result.Code != 1 || s.ExitCode != 1 || s.Commands != 0 || len(s.RunningJobs) != 1 {
		t.Errorf("want the CLI's exit code, no commands and one job: %s", result)
	}
}

func TestRunEndsAtItsTimeLimitOrOnAnInterrupt(t *testing.T) {
	t.Parallel()
	u := newUser(t, claudeCLI)
	endless := []scripted{u.cli.mcp("bulkhead", "shell", rig.Args{"command": "touch began; sleep 600", "waitMs": 300000})}
	result := rig.Run(t, u.withModel(endless, u.firstRun("--json", "--max-time=1s", "-p", mainPrompt)...))
	if s := rig.JSON[summary](t, result.Stdout); result.Code != 124 || s.EndedBy != "max-time" || s.Problem != "" {
		t.Errorf("want exit 124 and a whole summary: %s", result)
	}

	u.sh("hostctl exec " + u.name + " -- rm -f began")
	screen := startOnTerminal(t, u.withModel(endless, u.nextRun("-p", mainPrompt)...))
	rig.Until(t, "the command to begin", func() bool { return rig.Run(t, u.command("hostctl", "exec", u.name, "--", "ls", "began")).Code == 0 })
	rig.Contains(t, rig.Run(t, u.command(u.nextRun("-p", mainPrompt)...)).Stderr, "another `hostctl run` is working in "+u.name)
	screen.press("\x03")
	screen.waitFor("Claude Code was interrupted", "hostctl delete "+u.name)
	if code := screen.exitCode(); code != 130 {
		t.Errorf("exit code %d, want 130", code)
	}
	if left := rig.Run(t, exec.Command("pgrep", "-af", "mcp "+u.name)).Stdout; left != "" {
		t.Errorf("left running: %s", left)
	}
}

func TestRunsOnOneRepositoryGoSideBySide(t *testing.T) {
	t.Parallel()
	u := newUser(t, claudeCLI)
	u.sh("mkdir docs && echo uncommitted >docs/draft")
	var runs [2]struct {
		*exec.Cmd
		out bytes.Buffer
	}
	for i := range runs {
		run := &runs[i]
		run.Cmd = u.withModel([]scripted{u.shell(fmt.Sprintf("cp docs/draft only-%d", i))}, "hostctl", "run", "claude", "--network=none", "--json", "-p", mainPrompt)
		run.Dir, run.Stdout = filepath.Join(u.project, "docs"), &run.out
		rig.Must(t, run.Start())
	}
	for i := range runs {
		_ = runs[i].Wait() // A failure prints no summary.
		s := rig.JSON[summary](t, runs[i].out.String())
		t.Cleanup(func() { rig.Run(t, u.command("hostctl", "delete", "--force", s.Workspace)) })
		if got, want := fmt.Sprint(s.Work.Files), fmt.Sprintf("[{only-%d}]", i); got != want {
			t.Errorf("the run on %s changed %s, want %s", s.Branch, got, want)
		}
		// The run goes on under its branch's name, and then the commands that it printed are typed.
		rig.Output(t, u.withModel([]scripted{u.shell("echo more >>only-" + strconv.Itoa(i))}, "hostctl", "run", "claude", s.Branch, "-p", mainPrompt))
		diff, take, remove := s.Next[0], s.Next[1], s.Next[3]
		rig.Contains(t, u.sh(diff), "+uncommitted\n+more")
		u.sh(take + " && " + remove)
		rig.Contains(t, u.sh(fmt.Sprintf("git show %s:only-%d", s.Branch, i)), "more")
	}
}

func TestRunRefusesBeforeItMakesAnything(t *testing.T) {
	t.Parallel()
	u := newUser(t, claudeCLI)
	for want, args := range map[string][]string{
		"not a CLI that hostctl can lock down": {"vim", "-p", "x"},
		"needs a terminal":                     {"claude"},
		"the task is empty":                    {"claude", "-p", " "},
		"--max-time needs a task":              {"claude", "--max-time=1m"},
		"could undo the lock-down":             {"claude", "-p", "x", "--", "--tools=default"},
		"could change its own lock-down":       {"claude", u.home, "--in-place", "-p", "x"},
		"--in-place needs a folder":            {"claude", "file://" + u.project, "--in-place", "-p", "x"},
		"needs a git repository":               {"claude", u.marks, "-p", "x"},
	} {
		result := rig.Run(t, u.withModel(nil, append([]string{"hostctl", "run", "--name", u.name}, args...)...))
		if result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%q: want %q, got %s", args, want, result)
		}
	}
	rig.Contains(t, rig.Run(t, u.command("hostctl", "status", u.name)).Stderr, "no workspace named")
}

func TestRunIsInteractiveOnATerminal(t *testing.T) {
	eachCLI(t, func(t *testing.T, u *user) {
		screen := startOnTerminal(t, u.withModel(append(u.cli.builtIns(u), u.shell("echo typed-$((6 * 7))")), u.firstRun()...))
		screen.waitFor(u.cli.prompt)
		screen.press(mainPrompt)
		screen.waitFor(mainPrompt)
		// A CLI takes an Enter that comes straight after text for part of a paste.
		screen.repeat("\r", "the tool's result, with no question asked", func() bool { return strings.Contains(u.sent(), "typed-42") })

		if u.cli.program == claude {
			screen.resize(150)
			screen.waitFor(strings.Repeat("─", 150))
		}
		screen.repeat("\x03", "the CLI to end", screen.hasEnded)
		screen.waitFor("1 run, 0 failed", "hostctl delete "+u.name)
		if leaked := strings.Contains(u.sent(), secret); leaked || u.marked() != "" {
			t.Errorf("canary sent to the model: %t; ran on the host: %q", leaked, u.marked())
		}
	})
}
