package feature_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

func TestOneURLReachesTheAgentForTheLifeOfAProject(t *testing.T) {
	t.Parallel()
	const name = "user's $HOME `id` project"
	dev := scenario(t, "remote_user", name)
	base, access := forwarded(t, dev, contract.DefaultPort)

	t.Run("attaching shows how to connect", func(t *testing.T) {
		rig.Contains(t, dev.Log, "claude mcp add", ":3001/t/"+access.Token+"/mcp")
	})
	t.Run("the folder's name stays text", func(t *testing.T) {
		if roots := status(t, dev).Roots; !slices.Equal(roots, []string{"/workspaces/" + name}) {
			t.Errorf("roots are %q", roots)
		}
	})
	t.Run("every transport serves the folder", func(t *testing.T) {
		writesAndReads(t, rig.HTTP(t, access.MCP), dev.Workspace, "http.txt")
		writesAndReads(t, rig.SSE(t, access.SSE), dev.Workspace, "sse.txt")
		writesAndReads(t, rig.Stdio(t, dev.Terminal("bulkhead", "connect")), dev.Workspace, "stdio.txt")
	})
	t.Run("commands run as the remote user", func(t *testing.T) {
		reply := rig.HTTP(t, access.MCP).OK(t, "shell_exec", rig.Args{"command": "echo I am $(id -un)"})
		rig.Contains(t, reply.Text, "I am nobody")
	})
	t.Run("a killed daemon comes back", func(t *testing.T) {
		killed := status(t, dev).PID
		dev.Sh(t, "kill -9 "+strconv.Itoa(killed))
		rig.Until(t, "a new daemon", func() bool {
			now := status(t, dev)
			return now.Running && now.PID != killed
		})
		writesAndReads(t, rig.HTTP(t, access.MCP), dev.Workspace, "killed.txt")
	})
	t.Run("a start from another folder serves the workspace", func(t *testing.T) {
		rig.Output(t, dev.Terminal("sh", "-c", "bulkhead stop && cd /tmp && bulkhead start"))
		rig.WaitHealthy(t, base)
		writesAndReads(t, rig.HTTP(t, access.MCP), dev.Workspace, "started.txt")
	})
	t.Run("docker restart starts it, with no editor", func(t *testing.T) {
		rig.Docker(t, "restart", dev.ID)
		rig.WaitHealthy(t, base)
		writesAndReads(t, rig.HTTP(t, access.MCP), dev.Workspace, "restarted.txt")
	})
	t.Run("a rebuild keeps the token", func(t *testing.T) {
		rebuilt := rig.Up(t, dev.Workspace, "--remove-existing-container")
		if rebuilt.ID == dev.ID {
			t.Fatal("the container was not replaced")
		}
		base, _ := forwarded(t, rebuilt, contract.DefaultPort)
		writesAndReads(t, rig.HTTP(t, contract.NewAccess(base, access.Token).MCP), dev.Workspace, "rebuilt.txt")
	})
}

func TestCommandsGetRemoteEnvAndWhatPostCreateCommandInstalled(t *testing.T) {
	t.Parallel()
	dev := rig.Up(t, project(t, "app", config{
		Image: rig.Debian(t).Name, RemoteUser: "dev", RunArgs: []string{"--network=none", "--pull=never"},
		RemoteEnv:         map[string]string{"GREETING": "from remoteEnv", "PATH": "${containerEnv:PATH}:/tmp/remote"},
		PostCreateCommand: `mkdir ~/tools /tmp/remote && ln -s /bin/echo ~/tools/one && ln -s /bin/echo /tmp/remote/two && echo 'PATH=~/tools:$PATH' >>~/.bashrc`,
	}, json.RawMessage(`{"shell": true}`)))
	base, access := forwarded(t, dev, contract.DefaultPort)
	for range 2 {
		reply := rig.HTTP(t, access.MCP).OK(t, "shell_exec", rig.Args{"command": `one "$(two "$GREETING")"`, "timeout": 60_000})
		rig.Contains(t, reply.Text, `"stdout":"from remoteEnv\n"`)
		rig.Docker(t, "restart", dev.ID) // no editor attaches after this
		rig.WaitHealthy(t, base)
	}
}

func TestEveryOptionReachesTheAgent(t *testing.T) {
	t.Parallel()
	dev := scenario(t, "options", "options")
	rig.Must(t, os.WriteFile(filepath.Join(dev.Workspace, "top secret.txt"), []byte("swordfish"), 0o644))
	base, access := forwarded(t, dev, 4010)
	session := rig.HTTP(t, access.MCP)

	session.Refused(t, "write_file", rig.Args{"path": "a", "content": "a"}, "mcpPlan")
	hidden := session.Call(t, "read_multiple_files", rig.Args{"paths": []string{"top secret.txt"}})
	if strings.Contains(hidden.String(), "swordfish") || !strings.Contains(hidden.String(), "--hide") {
		t.Errorf("flags did not hide the file: %s", hidden)
	}
	rig.Contains(t, session.OK(t, "inspect_resource_limits", nil).Text, strconv.Itoa(200<<20))
	if owner := dev.Sh(t, fmt.Sprintf("ps -o uid=,gid= -p %d", status(t, dev).PID)); !slices.Equal(strings.Fields(owner), []string{"1234", "5678"}) {
		t.Errorf("the daemon runs as %s", owner)
	}

	session.OK(t, "set_mode", rig.Args{"mode": "mcpAct"})
	rig.Docker(t, "restart", dev.ID)
	rig.WaitHealthy(t, base)
	if mode := status(t, dev).Mode; mode != "mcpPlan" {
		t.Errorf("the container restarted in %s", mode)
	}
}

func TestBusyBoxThatStartsAsAnotherUserGetsTheAgent(t *testing.T) {
	t.Parallel()
	dev := scenario(t, "busybox", "small project")
	base, access := forwarded(t, dev, contract.DefaultPort)
	rig.Docker(t, "restart", dev.ID)
	rig.WaitHealthy(t, base)
	writesAndReads(t, rig.SSE(t, access.SSE), dev.Workspace, "note.txt")
}

func TestComposeProjectGetsTheAgent(t *testing.T) {
	t.Parallel()
	compose := rig.Conda(t, "docker-compose=2.32.4", "docker-compose")
	const inside = "/srv/user's project"
	folder := project(t, "compose"+strconv.Itoa(os.Getpid()),
		config{ComposeFile: "compose.yml", Service: "app", WorkspaceFolder: inside, RemoteUser: "dev"}, json.RawMessage("{}"))
	service := fmt.Sprintf("services: {app: {image: %q, command: sleep 3600, network_mode: none, volumes: [%q]}}", rig.BusyBox(t).Name, "..:"+inside)
	rig.Must(t, os.WriteFile(filepath.Join(folder, ".devcontainer/compose.yml"), []byte(service), 0o644))

	dev := rig.Up(t, folder, "--docker-compose-path", compose, "--skip-post-attach")

	_, access := forwarded(t, dev, contract.DefaultPort)
	writesAndReads(t, rig.HTTP(t, access.MCP), folder, "note.txt")
}
