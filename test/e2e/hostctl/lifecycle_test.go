package hostctl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// outlivesRestart stops and starts a workspace under an open bridge, and then deletes it.
func (m *machine) outlivesRestart(name, folder string) {
	t := m.t
	t.Helper()
	session := m.bridge(name)
	readsNote(t, session)

	m.ok("stop", name)
	// The first call may be the one that finds the link broken.
	rig.Until(t, "the bridge to say that the workspace is down", func() bool {
		reply := session.Call(t, "get_mode", nil)
		return reply.IsError && strings.Contains(reply.Text, "hostctl start "+name)
	})
	m.fails(notRun, "is stopped", "exec", name, "--", "true")
	equal(t, "state", m.status(name).State, "stopped")

	equal(t, "agent runs", rig.JSON[report](t, m.ok("start", name, "--json")).Agent.Running, true)
	readsNote(t, session)
	rig.Wait(t, "the call to be logged", func() error {
		if log := m.ok("logs", name); !strings.Contains(log, "read_multiple_files") {
			return errors.New(log)
		}
		return nil
	})
	equal(t, "the last call", rig.JSON[struct{ Tool string }](t, m.ok("logs", name, "--json", "-n", "1")).Tool, "read_multiple_files")
	m.followsTheLog(name, session)

	rig.Contains(t, m.ok("delete", name), "was not touched")
	rig.Contains(t, m.run("status", name).Stderr, "no workspace named")
	m.leftNothing(folder)
	equal(t, "the user's file", read(t, folder, "note.txt"), "written on the host\n")
}

// followsTheLog makes a call under `logs -f`, and then presses Ctrl-C.
func (m *machine) followsTheLog(name string, session *rig.Session) {
	t, folder := m.t, m.t.TempDir()
	output, err := os.Create(filepath.Join(folder, "log"))
	must(t, err)
	defer output.Close()
	follower := m.command("logs", name, "-f", "-n", "1")
	follower.Stdout = output
	must(t, follower.Start())
	t.Cleanup(func() { _ = follower.Process.Kill() })
	shows := func(tool string) {
		rig.Until(t, "the log to show "+tool, func() bool { return strings.Contains(read(t, folder, "log"), tool) })
	}
	shows("read_multiple_files")
	session.OK(t, "directory_tree", rig.Args{"path": "."})
	shows("directory_tree")

	must(t, follower.Process.Signal(os.Interrupt))
	must(t, follower.Wait())
	rig.Until(t, "the follower in the container to end", func() bool { return !strings.Contains(m.sh(name, "ps -eo args"), "--follow") })
}

func TestAPlainImageLivesItsWholeLifeOnOneBridge(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.Offline), unique("plain")
	folder := m.project(strings.Replace(name, "-", " ", 1), nil)
	m.forget(name)

	printed := m.ok("create", folder, "--memory=300m", "--cpus=0.5", "--network=none")
	rig.Contains(t, printed, name+" is ready at /workspaces/"+name, "300MiB", "The shell is off", "claude mcp add", "mcp "+name)
	equal(t, "limits", rig.Docker(t, "inspect", "--format={{.HostConfig.Memory}} {{.HostConfig.NanoCpus}} {{.HostConfig.NetworkMode}}", "bulkhead-"+name),
		"314572800 500000000 none")
	if entries, _ := os.ReadDir(folder); len(entries) != 1 {
		t.Errorf("the folder now holds %v", entries)
	}

	listed := rig.JSON[[]report](t, m.ok("list", "--json"))
	entry := listed[slices.IndexFunc(listed, func(r report) bool { return r.Name == name })]
	if !entry.Agent.Running || entry.MemoryUsedBytes <= 0 || entry.MemoryLimitBytes != 300<<20 || entry.Source != folder {
		t.Errorf("listed as %+v", entry)
	}
	rig.Contains(t, m.ok("__complete", "stop", ""), name)
	rig.Contains(t, m.ok("logs", name, "--container"), "is running as")
	rig.Contains(t, strings.ToLower(m.run("doctor", name).Stdout), "memory")
	m.fails(refused, "already has the workspace "+name, "create", folder)
	m.fails(refused, "--network bridge", "up", folder, "--network=bridge")
	m.outlivesRestart(name, folder)
}

func TestAWorkspaceRunsAsTheFoldersOwnerWithAHomeAndAGitIdentity(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	folder := m.project(unique("owned"), map[string]string{"sub/file": ""})
	uid := os.Geteuid()
	if uid == 0 {
		uid = 4321
		rig.Chown(t, rig.Debian(t), folder, "4321:4321")
	}
	made := m.up("create", folder, "--network=none")

	// With no NAME, a command means the workspace that the folder is in.
	equal(t, "inside", m.in(filepath.Join(folder, "sub")).ok("exec", "--", "sh", "-c", `whoami >"$HOME/me" && id -u && git config user.name`),
		fmt.Sprintf("%d\nTest User", uid))
	engine := rig.JSON[int64](t, rig.Docker(t, "info", "--format={{.MemTotal}}"))
	equal(t, "the default limit in MiB", made.MemoryLimitBytes>>20, min(engine/2, 8<<30)>>20)
}

func TestUpChangesTheAgentsFlagsAndKeepsTheOldOnesIfItRefuses(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	folder := m.project(unique("flags"), map[string]string{"it's a $key": "secret"})
	made := m.up("up", folder, "--network=none", "--image="+rig.BusyBox(t).Name, "--", "--hide", "it's a $key")
	session := m.bridge(made.Name)
	rig.Contains(t, session.Call(t, "read_multiple_files", rig.Args{"paths": []string{"it's a $key"}}).Text, "HIDDEN")
	readsNote(t, session)

	changed := m.up("up", made.Name, "--shell", "--memory=200m", "--", "--mode=mcpPlan")
	if !changed.Agent.Shell || changed.Agent.Mode != "mcpPlan" || changed.MemoryLimitBytes != 200<<20 {
		t.Errorf("after up: %+v %+v", changed, changed.Agent)
	}
	m.fails(failed, "--no-such-flag", "up", made.Name, "--", "--no-such-flag")
	again := m.up("up", folder)
	if again.Name != made.Name || !again.Agent.Shell || again.Agent.Mode != "mcpPlan" {
		t.Errorf("after a refused flag: %+v %+v", again, again.Agent)
	}
	readsNote(t, session)
}

func TestTwoFoldersOfOneNameAreTwoWorkspaces(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.Offline), unique("twin")
	first := m.up("create", m.project(name, map[string]string{"which": "first"}), "--network=none")
	second := m.up("create", m.project(name, map[string]string{"which": "second"}), "--network=none")
	equal(t, "the first's name", first.Name, name)
	equal(t, "files", m.sh(first.Name, "cat which")+" "+m.sh(second.Name, "cat which"), "first second")
	m.fails(refused, "belongs to", "create", m.project("third", nil), "--name", name)
}

func TestAttachAddsTheAgentToAnyRunningContainer(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.Offline), unique("Attached_to")
	folder := m.project("files", nil)
	rig.Docker(t, "run", "--detach", "--init", "--pull=never", "--network=none", "--name="+name, "--volume="+folder+":/src", m.image, "sleep", "600")
	t.Cleanup(func() { rig.Docker(t, "rm", "--force", name) })

	m.fails(notFound, "no workspace named", "status", name)
	m.fails(usage, "--root", "attach", name)
	agent := rig.JSON[report](t, m.ok("attach", name, "--json", "--root=/src", "--user=dev", "--shell", "--", "--read-only")).Agent
	if agent.User != "dev" || !agent.Shell || agent.Mode != "mcpPlan" {
		t.Errorf("the agent is %+v", agent)
	}
	session := m.bridge(name)
	readsNote(t, session)

	// Nothing starts the agent with this container, so the bridge has to.
	rig.Docker(t, "restart", name)
	rig.Until(t, "the bridge to reconnect", func() bool { return !session.Call(t, "get_mode", nil).IsError })
	readsNote(t, session)
	m.fails(refused, "docker rm", "delete", name, "--force")
}

func TestAFailedCreationLeavesNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	folder := m.repository(unique("failing"), nil)
	m.fails(failed, "--no-such-flag", "create", folder, "--branch=work", "--network=none", "--", "--no-such-flag")
	m.fails(notFound, "no-such-network", "create", folder, "--network=no-such-network")
	m.fails(notFound, "no-such-image", "create", folder, "--branch=work", "--image=no-such-image")
	m.with("BULKHEAD_AGENT="+filepath.Join(folder, "absent")).fails(unavailable, "BULKHEAD_AGENT", "create", folder)
	m.fails(failed, "could not clone", "create", "file://"+m.project("no-repository", nil))
	m.leftNothing(folder)
}
