package commands_test

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

const secret = "s3cr3t-9f8e7d6c5b4a"

func lacksSecret(t *testing.T, text string) {
	t.Helper()
	rig.Omits(t, text, secret[:8], secret[len(secret)-8:])
}

func TestStrictKeepsTheStoresOfSecretsFromEveryTool(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	c.Sh(t, `cd; mkdir -p .ssh .config/gh .cargo/registry; git init -q /work; ln -s ~/.ssh/test /work/link
		for f in .ssh/test .config/gh/hosts.yml .netrc .cargo/credentials.toml; do echo `+secret+` >$f; done; echo open >.config/other`)
	rig.Contains(t, run(t, c.Stdio(t, "--shell"), "cat ~/.ssh/test").Stdout, secret)

	s, coding := c.Stdio(t, "--shell", "--strict"), c.Stdio(t, "--shell", "--strict", "--tools", "coding")
	run(t, s, "cat ~/.config/other && touch ~/.cargo/registry/new")
	c.Sh(t, "mkdir ~/.aws; echo "+secret+" >~/.aws/credentials")
	for _, store := range []string{".ssh/test", ".config/gh/hosts.yml", ".netrc", ".cargo/credentials.toml", ".aws/credentials"} {
		path := "/home/dev/" + store
		rig.Contains(t, try(t, s, "cat "+path).Advice, `--readable "`+path)
		coding.Refused(t, "file_read", rig.Args{"file_path": path}, "--readable")
	}
	lacksSecret(t, try(t, s, "cat link; ln ~/.netrc ~/.cache/n; mv ~/.cargo/credentials.toml ~/.cargo/c; ln ~/.cargo/credentials.toml ~/.cargo/d").String())
	lacksSecret(t, try(t, s, "grep -r s3cr3t ~").String())
	lacksSecret(t, coding.OK(t, "grep", rig.Args{"pattern": "s3cr3t", "path": "/home/dev", "output_mode": "content"}).String())
	coding.Refused(t, "file_read", rig.Args{"file_path": "link"}, "--readable")

	allowed := c.Stdio(t, "--shell", "--strict", "--readable", "~/.ssh/test", "--readable", "~/.aws")
	run(t, allowed, "cat ~/.ssh/test ~/.aws/credentials && ! cat ~/.netrc")
}

func TestStrictWithholdsSecretVariables(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Flags: []string{"--env", "GITHUB_TOKEN=" + secret, "--env", "NPM_TOKEN=passed-on-1"}})
	c.Sh(t, "echo export FROM_PROFILE_API_KEY="+secret+"2 >~/.bash_profile")
	s := c.Stdio(t, "--shell", "--strict", "--pass-env", "NPM_TOKEN")
	r := run(t, s, `[ -z "$GITHUB_TOKEN$FROM_PROFILE_API_KEY" ] && [ "${NPM_TOKEN%-1}" = passed-on ] && cat ~/.bash_profile`)
	lacksSecret(t, r.String())
	rig.Contains(t, r.Advice, "--pass-env FROM_PROFILE_API_KEY")
}

func TestStrictCommandsReachOnlyEachOther(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Compilers(t, "python3"), Workspace: rig.Tree(t, map[string]string{
		"listen.py":  "import socket, sys, time\nkept = [socket.socket(socket.AF_UNIX) for _ in sys.argv[1:]]\nfor s, a in zip(kept, sys.argv[1:]): s.bind(a.replace('@', '\\0')); s.listen(9)\ntime.sleep(600)",
		"connect.py": "import socket, sys\nsocket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', '\\0'))",
	})})
	if report := examine(t, c, "--strict"); report.lacksKernel("sockets") {
		t.Skip("this kernel's Landlock does not govern sockets")
	}
	outside := c.Sh(t, "python3 listen.py @outside ~/engine.sock /work/tmux /tmp/agent.1 >/dev/null 2>&1 & echo $!")
	rig.Until(t, "the sockets", func() bool { return c.Sh(t, "python3 connect.py /tmp/agent.1 2>&1 || true") == "" })
	s, plain := c.Stdio(t, "--shell", "--strict", "--tools", "all"), c.Stdio(t, "--shell")
	for _, command := range []string{"kill -0 " + outside, "python3 connect.py @outside", "python3 connect.py ~/engine.sock", "python3 connect.py tmux", "python3 connect.py /tmp/agent.1"} {
		run(t, plain, command)
		if r := try(t, s, command); r.exited(0) {
			t.Errorf("%s was allowed", command)
		}
	}
	rig.Contains(t, try(t, s, "kill "+outside).Advice, "signal only other commands")
	rig.Contains(t, try(t, s, "python3 connect.py /tmp/agent.1").Advice, "--readable")
	run(t, c.Stdio(t, "--shell", "--strict", "--readable", "/tmp/agent.1"), "python3 connect.py /tmp/agent.1")

	s.OK(t, "shell", rig.Args{"command": "python3 listen.py @inside /tmp/own.sock >/dev/null 2>&1 & echo $! >pid"})
	rig.Until(t, "the command's socket", func() bool { return try(t, s, "python3 connect.py /tmp/own.sock").exited(0) })
	run(t, s, "python3 connect.py @inside && kill $(cat pid)")
}

func TestStrictMasksTheValuesOfHiddenFiles(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Workspace: rig.Tree(t, map[string]string{".env": "API_KEY=" + secret + "\nNODE_ENV=development\n"})})
	c.Sh(t, "git init -q; echo .env >.gitignore; touch copy; git add .")
	s := rig.Stdio(t, c.Command("bulkhead", "connect", "--shell", "--strict", "--tools", "all"))
	const mask = "[masked:API_KEY]"
	if r := run(t, s, "cat .env; . ./.env; printf %s $API_KEY | wc -c; printf s3c"); r.Stdout != "API_KEY="+mask+"\nNODE_ENV=development\n19\ns3c" {
		t.Error(r)
	}
	slowly := `. ./.env; for ((i = 0; i < ${#API_KEY}; i++)); do printf %s "${API_KEY:i:1}"; sleep 0.02; done; echo`
	job, polled := start(t, s, slowly), ""
	rig.Until(t, "the job's end", func() bool {
		polled += call(t, s, "job_output", rig.Args{"jobId": job}).Output
		return strings.HasSuffix(polled, "\n")
	})
	if polled != mask+"\n" {
		t.Errorf("the job's pages add up to %q", polled)
	}
	run(t, s, "grep API .env >copy")
	for tool, args := range map[string]rig.Args{
		"shell": {"command": slowly, "tty": true}, "file_read": {"file_path": "copy"}, "git_diff": {}, "grep": {"pattern": "API", "output_mode": "content"},
		"list_checkpoints": {"id": "1"},
	} {
		shown := s.OK(t, tool, args).String()
		rig.Contains(t, shown, mask)
		lacksSecret(t, shown)
	}
	lacksSecret(t, s.Refused(t, "file_read", rig.Args{"file_path": secret}, mask).String())
	s.Refused(t, "write_file", rig.Args{"path": "copy", "content": "API_KEY=" + mask}, "MASKED_VALUE")
	lacksSecret(t, c.Sh(t, "bulkhead log --json"))
	rig.Contains(t, c.Sh(t, "bulkhead diff"), "+API_KEY="+mask)
}

func TestDoctorTriesEachPartOfStrict(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	report := examine(t, c, "--strict")
	report.expect(t, true, "secret files", "secret variables", "masks")
	for _, name := range []string{"signals", "sockets"} {
		report.expect(t, !report.lacksKernel(name), name)
	}
	examine(t, c, "--strict", "--sandbox", "off").expect(t, false, "secret files", "signals", "sockets")
	examine(t, c, "--strict", "--readable", "/tmp").expect(t, false, "sockets")
	examine(t, c, "--strict", "--pass-env", "DOCTOR_TOKEN", "--hide", "!.env.*").expect(t, false, "secret variables", "masks")
	c.Sh(t, "mkdir ~/.ssh")
	examine(t, c, "--strict", "--writable", "/home/dev").expect(t, false, "secret files")
	if left := c.Sh(t, "ls -A /work ~ /tmp | grep doctor || true"); left != "" {
		t.Errorf("it left %s", left)
	}
}
