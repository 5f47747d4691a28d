package commands_test

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

const waiting = "is waiting for input"

// dialogue is a command that is driven through job_input.
type dialogue struct {
	t   *testing.T
	s   *rig.Session
	job string
}

// converse starts a command, which must come to wait at a prompt.
func converse(t *testing.T, s *rig.Session, command string, tty bool, prompt string) dialogue {
	t.Helper()
	reply := s.OK(t, "shell", rig.Args{"command": command, "tty": tty, "waitMs": patient}).Text
	rig.Contains(t, reply, prompt, waiting)
	return dialogue{t, s, jobIn(t, reply)}
}

func (d dialogue) send(args rig.Args, wants ...string) string {
	d.t.Helper()
	args["jobId"], args["waitMs"] = d.job, patient
	reply := d.s.OK(d.t, "job_input", args).Text
	rig.Contains(d.t, reply, wants...)
	return reply
}

func (d dialogue) say(line string, wants ...string) string {
	d.t.Helper()
	return d.send(rig.Args{"text": line + "\n"}, wants...)
}

func (d dialogue) press(keys string, wants ...string) {
	d.t.Helper()
	d.send(rig.Args{"keys": strings.Fields(keys)}, wants...)
}

func TestRealProgramsCanBeDriven(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Compilers(t, "python3", "npm", "git"), Workspace: rig.Tree(t, map[string]string{
		"bug.py": "def half(n):\n    return n // 2\nprint('got', half(42))\n",
	})})
	s := c.Stdio(t, "--shell")

	for name, tty := range map[string]bool{"python on a terminal": true, "python without one": false} {
		t.Run(name, func(t *testing.T) {
			d := converse(t, s, "python3 -q", tty, ">>>")
			d.say("x = 6 * 7; x", "42\n>>>", waiting)
			if reply := d.say("len('"+strings.Repeat("y", 9000)+"')", "9000\n"); strings.Contains(reply, "42") {
				t.Errorf("an earlier answer came again: %.200q", reply)
			}
			s.OK(t, "job_input", rig.Args{"jobId": d.job, "text": "import time; open('/tmp/" + name + "', 'w'); time.sleep(999)\n", "waitMs": 0})
			c.Sh(t, "until [ -e '/tmp/"+name+"' ]; do sleep 0.05; done")
			d.press("ctrl-c", "KeyboardInterrupt", waiting)
			d.say("x + 1", "43\n")
			if tty {
				d.press("up backspace 9 enter", ">>> x + 9\n51\n")
			} else {
				s.Refused(t, "job_input", rig.Args{"jobId": d.job, "keys": []string{"up"}}, "tty: true")
			}
			s.Refused(t, "job_input", rig.Args{"jobId": d.job, "text": "exit(1)\n", "keys": []string{"hyper"}}, "nothing was sent")
			d.press("ctrl-d", "[exit 0")
			s.Refused(t, "job_input", rig.Args{"jobId": d.job, "text": "1\n"}, "INPUT_CLOSED")
		})
	}
	t.Run("pdb", func(t *testing.T) {
		d := converse(t, s, "python3 -m pdb bug.py", true, "(Pdb)")
		d.say("break half", "Breakpoint 1")
		d.say("continue", "-> return n // 2")
		d.say("p n", "p n\n42\n(Pdb)")
		d.say("quit", "[exit 0")
	})
	t.Run("git add -p", func(t *testing.T) {
		shell(t, s, "git init -q && seq 30 >f && git add f && sed -i 's/^2$/two/; s/^29$/many/' f")
		d := converse(t, s, "git add -p", true, "+two\n")
		d.say("y", "+many\n", "(2/2) Stage this hunk", waiting)
		d.say("n", "[exit 0")
		prints(t, s, "git show :f | grep '[a-z]'", "two\n")
	})
	t.Run("npm init", func(t *testing.T) {
		d := converse(t, s, "npm init --no-update-notifier", true, "package name: (work)")
		reply := d.say("sample", "version: (1.0.0)")
		for i := 0; i < 12 && !strings.Contains(reply, "Is this OK?"); i++ {
			reply = d.say("", waiting)
		}
		d.say("yes", "[exit 0")
		prints(t, s, "node -p 'require(`./package.json`).name'", "sample\n")
	})
	t.Run("a full screen", func(t *testing.T) {
		d := converse(t, s, `TERM=xterm python3 -c '
import curses
def menu(screen):
    for key in iter(lambda: screen.addstr(0, 0, "Title") or screen.getkey(), "q"):
        screen.addstr(2, 0, key)
curses.wrapper(menu)'`, true, "Title")
		d.press("down", "Title\n\nKEY_DOWN\n")
		d.press("q", "[exit 0")
	})
	t.Run("every way to wait", func(t *testing.T) {
		for _, command := range []string{
			"cat", "(head -1 | sort) | tr a-z A-Z",
			"python3 -c 'import select; select.select([0], [], [])'",
			"python3 -c 'import select; p = select.poll(); p.register(0, select.POLLIN); p.poll()'",
			"node -e 'process.stdin.once(`data`, () => process.exit())'",
		} {
			converse(t, s, command, false, "").send(rig.Args{"text": "line\n", "close": true}, "[exit 0")
		}
		converse(t, s, "python3 -c 'import getpass; print(len(getpass.getpass()))'", true, "Password:").say("secret", "6\n[exit 0")
	})
}

func TestAnUnfinishedLineIsPointedOutAndAnAnswerReachesTheSession(t *testing.T) {
	t.Parallel()
	s := unprivileged(t, rig.Spec{Image: rig.Debian(t)}).Stdio(t, "--shell")
	d := converse(t, s, "read -p 'Name: ' name", false, "Name: ")
	d.send(rig.Args{"text": "typed"}, "waiting for the rest of the line")
	d.press("enter", "[exit 0]")
	prints(t, s, "echo $name", "typed\n")
	converse(t, s, "wc -c", false, "").send(rig.Args{"text": "a\x7f\r\x15b", "close": true}, "5\n[exit 0]")
}

func TestAJobOfShellExecCanBeInterrupted(t *testing.T) {
	t.Parallel()
	s := unprivileged(t, rig.Spec{Image: rig.Debian(t)}).Stdio(t, "--shell")
	job := start(t, s, "trap 'echo interrupted' INT; echo ready; while :; do read -t 0.1; done")
	call(t, s, "job_output", rig.Args{"jobId": job, "waitMs": patient})
	if r := call(t, s, "job_input", rig.Args{"jobId": job, "keys": []string{"ctrl-c"}, "waitMs": patient}); r.Output != "interrupted\n" || r.State != "running" {
		t.Error(r)
	}
}

func TestNoPagerOrEditorOpens(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Flags: []string{"--env=EDITOR=sleep 999;", "--env=PAGER=sleep 999"}})
	c.Sh(t, `git init -q && git config user.name dev && git config user.email dev@example.com && git config core.pager 'sleep 999' &&
		git config core.editor 'sleep 999;' && git commit -q --allow-empty -m first && touch f && git add f`)
	s := c.Stdio(t, "--shell")
	onTerminal := func(command string) string {
		return s.OK(t, "shell", rig.Args{"command": command, "tty": true, "waitMs": patient}).Text
	}
	for _, reply := range []string{try(t, s, "git commit").Stderr, shell(t, s, "git commit"), onTerminal("git commit")} {
		rig.Contains(t, reply, "Give a message with -m", "Aborting commit")
	}
	rig.Contains(t, onTerminal("git commit -q --amend && git log && echo text | $PAGER"), "first\ntext\n[exit 0")
	if r := try(t, s, "$EDITOR f"); !r.exited(1) {
		t.Error(r)
	}
	prints(t, s, "GIT_EDITOR='echo mine >' git commit -q --amend && git log --format=%s", "mine\n")
}
