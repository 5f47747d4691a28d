package compat_test

import (
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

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
