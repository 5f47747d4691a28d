package compat_test

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

func TestTheAgentOpensWhatAReleaseStored(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) {
		// The rig's own containers have today's agent mounted in place, where the release's must go.
		c := &rig.Container{ID: rig.Docker(t, "run", "--detach", "--label=bulkhead.test="+os.Getenv("BULKHEAD_TEST_RUN"), "--init", "--pull=never", "--network=none", "--workdir=/work",
			"--volume", release.feature()+":/release:ro", "--volume", rig.Agent(t)+":/today:ro", rig.Debian(t).Name, "sleep", "3600")}
		t.Cleanup(func() { rig.Docker(t, "rm", "--force", c.ID) })
		connect := func() *rig.Session { return rig.Stdio(t, c.Command("bulkhead", "connect")) }
		const files = "find . -type f -printf '%p %m ' -exec cat {} ';' -o -type l -printf '%p %l\n' | sort"

		c.Sh(t, `set -e; mkdir d; echo first >a.txt; echo kept >d/run; chmod 755 d/run; ln -s a.txt link; echo x >'top secret'; chown -R dev .
			SHELL=true PORT=4010 USER=dev MEMORYBUDGET=300m FLAGS="--hide 'top secret'" /release/install.sh
			echo /work | /usr/local/share/bulkhead/entrypoint.sh`)
		original, access := c.Sh(t, files), c.Sh(t, "bulkhead url --json")
		old := connect()
		old.OK(t, "write_file", rig.Args{"path": "a.txt", "content": "second\n"})
		old.OK(t, "shell_exec", rig.Args{"command": "rm -r d link; echo new >new.txt", "timeout": 60_000})
		old.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
		log := c.Sh(t, "bulkhead log --json")
		// Unlike `bulkhead stop`, a restart of the container keeps the mode.
		rig.Docker(t, "restart", "--time=0", c.ID)

		c.Sh(t, "cp /today "+contract.Binary+" && cd / && bulkhead start")
		status := rig.JSON[contract.Status](t, c.Sh(t, "bulkhead status --json"))
		if status.User != "dev" || status.Listen != "127.0.0.1:4010" || !status.Shell || status.Mode != "mcpPlan" || strings.Join(status.Roots, " ") != "/work" {
			t.Errorf("the settings have not all survived: %+v", status)
		}
		now := rig.HTTP(t, contract.NewAccess(c.Forward(t, 4010), rig.JSON[contract.Access](t, access).Token).MCP)
		now.Refused(t, "get_file_info", rig.Args{"path": "top secret"}, "HIDDEN")
		rig.Contains(t, now.OK(t, "inspect_resource_limits", nil).Text, "314572800")
		now.OK(t, "set_mode", rig.Args{"mode": "mcpAct"})

		now.OK(t, "write_file", rig.Args{"path": "later.txt", "content": "third\n"})
		rig.Contains(t, c.Sh(t, "bulkhead undo 1 --diff"), "-first", "+second")
		rig.Contains(t, now.OK(t, "list_checkpoints", nil).Text, "a.txt", "rm -r d link", "later.txt")
		rig.Contains(t, c.Sh(t, "bulkhead diff"), "checkpoints 1 to 3", "+second", "deleted d/run", "+third")
		rig.Contains(t, c.Sh(t, "bulkhead undo 1 --only; cat a.txt new.txt"), "Undid checkpoint 1 ", "first\nnew")
		now.OK(t, "restore_checkpoint", rig.Args{"id": 1})
		if got := c.Sh(t, files); got != original {
			t.Errorf("after undoing the release's steps, the files are\n%s\nand they were\n%s", got, original)
		}
		expectEntriesKept(t, log, c.Sh(t, "bulkhead log --json"))
	})
}

// expectEntriesKept checks that an audit log begins with the entries of an earlier one, and has grown.
func expectEntriesKept(t *testing.T, before, after string) {
	was, is := strings.Split(before, "\n"), strings.Split(after, "\n")
	if len(was) < 3 || len(is) <= len(was) {
		t.Fatalf("the log had %d entries, and has %d", len(was), len(is))
	}
	for i := range was {
		fields := rig.JSON[map[string]json.RawMessage](t, is[i])
		for name, value := range rig.JSON[map[string]json.RawMessage](t, was[i]) {
			if string(fields[name]) != string(value) {
				t.Errorf("in entry %d, %s was %s and is %s", i, name, value, fields[name])
			}
		}
	}
}

// newHost returns an account that has the engine, and a repository as its working directory.
func newHost(t *testing.T, v version, env []string) (host account, workspace string) {
	host = newAccount(t, v, append(env, "HOSTCTL_DATA_DIR="+t.TempDir(), "HOSTCTL_IMAGE="+rig.Debian(t).Name))
	host.sh("git init -q -b main; echo first >a.txt; git add .; git commit -qm first")
	workspace = "compat-" + strings.ToLower(rand.Text()[:8])
	t.Cleanup(func() { rig.Run(t, host.command("hostctl", "delete", "--force", workspace)) })
	return host, workspace
}

func TestHostctlOpensTheCloneThatAReleaseMade(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) {
		host, name := newHost(t, release, rig.Offline(t))
		host.run("hostctl", "up", ".", "--branch=work", "--name", name, "--network=none", "--memory=400m", "--shell")
		rig.Stdio(t, host.command("hostctl", "mcp", name)).OK(t, "write_file", rig.Args{"path": "a.txt", "content": "second\n"})
		host.run("hostctl", "exec", name, "--", "git", "commit", "-am", "Work in the release")
		token := serverToken(host)
		host.run("hostctl", "stop", name)

		host.version = today(t)
		rig.Contains(t, host.run("hostctl", "list"), name)
		report := rig.JSON[struct {
			Name, Branch, Fetch string
			MemoryLimitBytes    int64
			Agent               contract.Status
		}](t, host.run("hostctl", "up", ".", "--branch=work", "--json"))
		if report.Name != name || report.Branch != "work" || report.MemoryLimitBytes != 400<<20 || !report.Agent.Shell {
			t.Errorf("it found %+v", report)
		}
		rig.Contains(t, rig.Stdio(t, host.command("hostctl", "mcp", name)).OK(t, "list_checkpoints", nil).Text, "a.txt")
		rig.Contains(t, host.run("hostctl", "logs", name), "write_file")
		rig.Contains(t, rig.Run(t, host.command("hostctl", "delete", name)).Stderr, "Work in the release")
		rig.Contains(t, host.sh(report.Fetch+"; git show "+name+"/work:a.txt"), "second")
		host.run("hostctl", "delete", name)
		if clones := host.sh(`ls "$HOSTCTL_DATA_DIR/clones"`); clones != "" {
			t.Errorf("delete left %s", clones)
		}
		if now := serverToken(host); now != token {
			t.Errorf("the token of `hostctl serve` was %s and is %s", token, now)
		}
	})
}

func TestHostctlSaysWhenTheAgentHasNoCodingSet(t *testing.T) {
	t.Parallel()
	_, commit, _ := strings.Cut(readList(t, "releases.txt")[0], " ")
	host, name := newHost(t, build(t, commit), rig.Offline(t))
	host.run("hostctl", "create", "--name", name, "--image", rig.BusyBox(t).Name, "--network=none")
	host.version = today(t)
	session := rig.Stdio(t, host.command("hostctl", "mcp", name, "--tools=coding"))
	rig.Contains(t, session.InitializeResult().Instructions, "has no coding set", "--tools default")
	rig.Stdio(t, host.command("hostctl", "mcp", name, "--tools=default")).OK(t, "get_mode", nil)
}

func TestDiffAndTakeWorkOnTheCloneThatAReleaseMade(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) {
		host, name := newHost(t, release, rig.Offline(t))
		host.run("hostctl", "up", ".", "--branch=work", "--name", name, "--network=none")
		host.run("hostctl", "exec", name, "--", "sh", "-c", "echo second >a.txt && git commit -am 'Work in the release' && echo draft >new.txt")
		host.run("hostctl", "stop", name)
		host.sh("echo later >later.txt && git add later.txt && git -c user.name=User -c user.email=user@example.test commit -m Later")

		host.version = today(t)
		patch := host.run("hostctl", "diff", "work")
		rig.Contains(t, patch, "+second", "+draft")
		if strings.Contains(patch, "later") {
			t.Errorf("the diff has the user's own later commit:\n%s", patch)
		}
		rig.Contains(t, host.run("hostctl", "status", name), "1 commit, 2 changed files")
		host.run("hostctl", "take")
		rig.Contains(t, host.sh("git show work:a.txt work:new.txt"), "second", "draft")
		host.run("hostctl", "delete", name)
	})
}

// serverToken starts `hostctl serve`, connects with the token in the data directory, and returns that.
func serverToken(host account) string {
	address := rig.FreeAddress(host.t)
	rig.Background(host.t, host.command("hostctl", "serve", "--transport=sse", "--addr", address))
	rig.WaitHealthy(host.t, "http://"+address)
	token := host.sh(`cat "$HOSTCTL_DATA_DIR/token"`)
	rig.HTTP(host.t, contract.NewAccess("http://"+address, token).MCP).OK(host.t, "devpod_listWorkspaces", nil)
	return token
}

func TestHostctlRemembersWhatWasTrustedInARelease(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) {
		host, name := newHost(t, release, rig.DevcontainerEnvironment(t))
		host.dir = rig.Tree(t, map[string]string{".devcontainer/devcontainer.json": `{"image": "` + rig.Debian(t).Name + `",
			"runArgs": ["--network=none"], "updateRemoteUserUID": false, "initializeCommand": "echo ran >>` + filepath.Join(t.TempDir(), "ran") + `"}`})
		if untrusted := rig.Run(t, host.command("hostctl", "up", "--name", name)); !strings.Contains(untrusted.Stderr, "--trust") {
			t.Fatalf("the project needs no trust: %s", untrusted)
		}
		host.run("hostctl", "up", "--name", name, "--trust")

		host.version = today(t)
		rig.Contains(t, host.run("hostctl", "exec", "--", "ls", "-A"), ".devcontainer")
		host.run("hostctl", "delete", name)
		host.run("hostctl", "up", "--name", name)
	})
}

func TestHostctlsResultsKeepTheirFields(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) { expectKept(t, release, describeHostctlResults) })
}

func describeHostctlResults(t *testing.T, v version) surface {
	s := newSurface()
	host, name := newHost(t, v, rig.Offline(t))
	for _, command := range []string{"up . --branch=work --network=none --ide=vscode --name NAME", "status NAME", "stop NAME", "start NAME", "doctor NAME", "init"} {
		words := strings.Fields(strings.ReplaceAll(command, "NAME", name))
		s.addFields("result of hostctl "+words[0], host.run("hostctl", append(words, "--json")...))
	}
	// The engine may have other workspaces, which come and go.
	for _, entry := range rig.JSON[[]json.RawMessage](t, host.run("hostctl", "list", "--json")) {
		if rig.JSON[struct{ Name string }](t, string(entry)).Name == name {
			s.addFields("result of hostctl list[]", string(entry))
		}
	}
	server := rig.Stdio(t, host.command("hostctl", "serve"))
	for _, call := range []struct {
		tool string
		args rig.Args
	}{
		{"devpod_status", rig.Args{}}, {"devpod_ssh", rig.Args{"command": "echo out; echo err >&2"}},
		{"devpod_stopWorkspace", rig.Args{}}, {"devpod_startWorkspace", rig.Args{}}, {"devpod_deleteWorkspace", rig.Args{"force": true}},
	} {
		call.args["name"] = name
		s.addFields("result of "+call.tool, server.OK(t, call.tool, call.args).Text)
	}
	return s
}
