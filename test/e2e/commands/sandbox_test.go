package commands_test

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// compiledLibrary returns a Go build cache that holds what every test binary
// needs of the standard library, which would take most of this package's time.
func compiledLibrary(t *testing.T) string {
	t.Helper()
	return rig.Cached(t, "commands/testing-"+runtime.Version(), func(dir string) {
		build := exec.Command("go", "build", "testing/internal/testdeps")
		build.Dir, build.Env = t.TempDir(), append(rig.Offline(t), "GOCACHE="+dir)
		rig.Output(t, build)
		rig.Output(t, exec.Command("chmod", "-R", "a+rX", dir))
	})
}

func TestRealToolchainsWorkInTheSandbox(t *testing.T) {
	t.Parallel()
	t.Run("default", func(t *testing.T) { realToolchainsWork(t, "--strict=false") })
	t.Run("strict", func(t *testing.T) { realToolchainsWork(t, "--strict") })
}

func realToolchainsWork(t *testing.T, setting string) {
	t.Parallel()
	image := rig.Compilers(t, "go", "npm", "cargo", "make", "gcc", "python3", "git")
	flags := []string{"--volume", compiledLibrary(t) + ":/seed:ro"}
	c := unprivileged(t, rig.Spec{Image: image, Memory: "2g", Flags: flags, Workspace: rig.Tree(t, map[string]string{
		"go/go.mod":    "module sample\n",
		"go/a_test.go": "package sample\nimport \"testing\"\nfunc TestIt(t *testing.T) { t.TempDir() }\n",

		"npm/lib/package.json": `{"name": "lib", "version": "1.0.0", "scripts": {"postinstall": "touch built"}}`,
		"npm/lib/index.js":     `console.log("from lib")`,
		"npm/app/package.json": `{"name": "app"}`,

		"rust/Cargo.toml":  "[package]\nname = \"sample\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"rust/src/main.rs": `fn main() { println!("from rust") }`,

		"c/Makefile": "hello: hello.o\n",
		"c/hello.c":  "#include <stdio.h>\nint main(void) { puts(\"from c\"); }\n",

		"py/work.py": `import asyncio, multiprocessing, os, pty
async def shell():
    return await (await asyncio.create_subprocess_shell("exit 5")).wait()
if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
        print(manager.list(pool.map(abs, [-1, -2])), asyncio.run(shell()), os.isatty(pty.openpty()[1]))
`,
	})})
	c.Sh(t, `cd; mkdir -p .ssh .cargo/registry; touch .ssh/config .cargo/credentials.toml .cargo/.package-cache .netrc .git-credentials
		echo '//registry.invalid/:_authToken=x' >.npmrc`)
	s := c.Stdio(t, "--shell", setting)
	const npm = " --offline --no-audit --no-fund --no-update-notifier"
	for name, step := range map[string]struct{ command, want string }{
		"go test":     {"cp -r /seed ~/.cache/go-build && cd go && go test -vet=off .", "ok  \tsample"},
		"npm install": {"cd npm/app && npm pack ../lib" + npm + " && npm install lib-1.0.0.tgz" + npm + " && node -r lib -e 0 && ls node_modules/lib/built ~/.npm/_cacache", "from lib"},
		"cargo build": {"cd rust && cargo build --offline && target/debug/sample", "from rust"},
		"make":        {"make -C c CC=gcc && c/hello", "from c"},
		"python":      {"python3 py/work.py", "[1, 2] 5 True"},
		"git commit":  {"git init -q repo && cd repo && touch f && git add f && git -c user.name=dev -c user.email=dev@example.com commit -m first", "1 file changed"},
		"node 8 GiB":  {`node -e 'console.log(new ArrayBuffer(2**32 - 1).byteLength + new ArrayBuffer(2**32 - 1).byteLength)'`, "8589934590"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := run(t, s, step.command)
			if !strings.Contains(r.Stdout, step.want) || strings.Contains(r.Advice, "sandbox") || strings.Contains(r.String(), "not sandboxed") {
				t.Error(r)
			}
		})
	}
	t.Run("writes outside fail", func(t *testing.T) {
		t.Parallel()
		c.Sh(t, "mkdir ~/other && echo precious >~/other/f")
		for _, command := range []string{
			"echo x >~/other/f",
			"sh -c 'rm -rf ~/other'",
			`python3 -c 'open("/home/dev/other/f", "w")'`,
			`python3 -c 'import os; os.rename("/home/dev/other/f", "/home/dev/other/g")'`,
			`node -e 'fs.writeFileSync("/home/dev/other/f", "")'`,
			"ln -s ~/other/f link && echo x >link",
			"cd ~/other && touch new 2>&1 || true",
		} {
			rig.Contains(t, try(t, s, command).Advice, "--writable")
		}
		if got := c.Sh(t, "ls ~/other; cat ~/other/f"); got != "f\nprecious" {
			t.Errorf("outside the roots there is now %q", got)
		}
	})
}

func TestTheStockImagesToolchainsCanInstallPackages(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	const stock = "/usr/local/rubies /usr/local/share/nvm /usr/local/py-utils /usr/local/python /usr/local/sdkman"
	rig.Output(t, c.CommandAs("root", "sh", "-ec", "mkdir -m 777 "+stock+" /usr/local/other; touch /usr/local/bin/dotnet"))
	s := c.Stdio(t, "--shell", "--sandbox", "require")
	run(t, s, "set -e; for dir in ~/.templateengine "+stock+"; do mkdir $dir/package; done")
	rig.Contains(t, try(t, s, "mkdir /usr/local/other/package").Advice, "--writable")
}

func TestTheFlagThatADenialNamesAllowsTheWrite(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	c.Sh(t, "mkdir ~/'my data'")
	const write = "touch ~/'my data/f'"
	s := c.Stdio(t, "--shell")
	rig.Contains(t, try(t, s, write).Advice, `--writable "/home/dev/my data"`)
	rig.Contains(t, call(t, s, "job_output", rig.Args{"jobId": start(t, s, write), "waitMs": patient, "waitFor": "exit"}).Advice, "--writable")
	rig.Contains(t, try(t, s, "cd; echo x >./f").Advice, "--writable")
	rig.Contains(t, try(t, s, "touch /usr/f").Advice, "--writable alone would not help")
	for _, notAWrite := range []string{"cat /etc/shadow", "ls /root", "/etc/passwd"} {
		if r := try(t, s, notAWrite); r.exited(0) || r.Advice != "" {
			t.Error(r)
		}
	}
	run(t, c.Stdio(t, "--shell", "--writable", "/home/dev/my data"), write)
	run(t, c.Stdio(t, "--shell", "--sandbox", "off"), write+"2")
}

func TestTheTokenIsOutOfACommandsReach(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"1000:1000", "0:0"} {
		c := rig.Start(t, rig.Spec{Image: rig.Debian(t), User: user})
		s := rig.Stdio(t, c.Command("bulkhead", "connect", "--shell"))
		token := rig.JSON[struct{ Token string }](t, c.Sh(t, "bulkhead url --json")).Token
		search := "grep -rls -e " + token + " ~ /var/lib /tmp"
		if c.Sh(t, search+"; true") == "" {
			t.Fatal("the search would not find the token even without a sandbox")
		}
		if r := try(t, s, search+"; bulkhead url"); strings.Contains(r.String(), token) || r.Stdout != "" {
			t.Error(r)
		}

		if r := run(t, s, "ls /proc/$$/fd; true"); r.Stdout != "0\n1\n2\n" {
			t.Errorf("a command inherited more than its streams: %s", r)
		}

		given := rig.Stdio(t, c.Command("env", "BULKHEAD_TOKEN="+token, "bulkhead", "stdio", "--shell"))
		if r := try(t, given, "env; cat /proc/[0-9]*/task/*/environ"); strings.Contains(r.String(), token) || !strings.Contains(r.Stdout, "PATH=") {
			t.Error(r)
		}
	}
}

func TestOneCommandCanFindAnothersOpenFiles(t *testing.T) {
	t.Parallel()
	s := unprivileged(t, rig.Spec{Image: rig.Debian(t)}).Stdio(t, "--shell", "--sandbox", "require")
	pid := strings.TrimSpace(run(t, s, "{ sleep 999 & } >log; echo $!").Stdout)
	rig.Contains(t, run(t, s, "ls -l /proc/"+pid+"/fd").Stdout, "/work/log")
}

// without starts a container in which the named system calls fail with errno.
func without(t *testing.T, errno int, calls string) *rig.Container {
	t.Helper()
	profile := fmt.Sprintf(`{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": [%s], "action": "SCMP_ACT_ERRNO", "errnoRet": %d}]}`, calls, errno)
	dir := rig.Tree(t, map[string]string{"seccomp.json": profile})
	return unprivileged(t, rig.Spec{Image: rig.Debian(t), Flags: []string{"--security-opt", "seccomp=" + dir + "/seccomp.json"}})
}

func TestWithoutLandlockNothingClaimsASandbox(t *testing.T) {
	t.Parallel()
	for name, errno := range map[string]int{"EPERM": 1, "ENOSYS": 38} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := without(t, errno, `"landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self"`)
			s := c.Stdio(t, "--shell")
			rig.Contains(t, strings.Join(run(t, s, "touch ~/f").reply.Notices, ""), "not sandboxed", name)
			if r := try(t, s, "touch /etc/f"); r.Advice != "" {
				t.Errorf("an ordinary denial was blamed on a sandbox: %s", r)
			}
			c.Stdio(t, "--shell", "--sandbox", "require").Refused(t, "shell_exec", rig.Args{"command": "touch ran"}, "SANDBOX_UNAVAILABLE", name)
			c.Sh(t, "test ! -e ran")

			report := examine(t, c)
			report.expect(t, false, "sandbox", "truncation", "private state", "private memory")
			if len(report.Writable) > 0 {
				t.Errorf("doctor says that writes are confined to %v", report.Writable)
			}
			if r := rig.Run(t, c.Command("bulkhead", "doctor", "--sandbox", "require")); r.Code != 1 || !strings.Contains(r.Stdout, name) {
				t.Error(r)
			}
		})
	}
}

func TestCommandsAreStillRankedWherePtraceIsForbidden(t *testing.T) {
	t.Parallel()
	examine(t, without(t, 1, `"ptrace"`)).expect(t, true, "sandbox", "kill order", "no strays")
}

func TestADenialGetsItsAdviceWhenAPipeHidesTheExitCode(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	c.Sh(t, "mkdir ~/other; echo 'open /home/dev/other/f: Permission denied' >old.log")
	s := c.Stdio(t, "--shell")
	for _, command := range []string{"touch ~/other/f 2>&1 | tail -1", "touch ~/other/f | tail", "touch ~/other/f; true"} {
		rig.Contains(t, shell(t, s, command), "[exit 0.", `--writable "/home/dev/other"`)
		rig.Contains(t, try(t, s, command).Advice, "--writable")
	}
	for _, command := range []string{"cat old.log", "grep denied old.log | tail"} {
		if reply := shell(t, s, command); !strings.HasSuffix(reply, "[exit 0]") {
			t.Errorf("%s gave %q", command, reply)
		}
	}
}
