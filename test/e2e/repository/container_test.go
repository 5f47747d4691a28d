package repository_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// offline points the clone's build at the rig's Go image, and takes away its network.
func offline(t *testing.T, folder string) {
	t.Helper()
	path := filepath.Join(folder, ".devcontainer/devcontainer.json")
	config := rig.Read(t, path)
	for opening, added := range map[string]string{
		`"build": {`:   fmt.Sprintf(`"args": {"GO_IMAGE": %q, "BASE_IMAGE": %[1]q}, "options": ["--network=none"],`, rig.Golang(t).Name),
		`"runArgs": [`: `"--network=none",`,
	} {
		// Going on without the first would pull the stock image.
		if !strings.Contains(config, opening) {
			t.Fatalf("%s has no %s", path, opening)
		}
		config = strings.Replace(config, opening, opening+added, 1)
	}
	rig.Must(t, os.WriteFile(path, []byte(config), 0o644))
}

func TestFreshCloneReopensInAGoWorkspaceWithTheAgent(t *testing.T) {
	t.Parallel()
	folder := clone(t)
	offline(t, folder)
	if os.Geteuid() == 0 {
		// The CLI gives dev the uid of whoever runs it, unless that is root.
		rig.Chown(t, rig.Debian(t), folder, "1000:1000")
	}

	dev := rig.Up(t, folder)

	base := dev.Forward(t, contract.DefaultPort)
	access := rig.JSON[contract.Access](t, rig.Output(t, dev.Terminal("bulkhead", "url", "--json", "--base", base)))
	rig.Contains(t, dev.Log, "claude mcp add", access.Token)
	rig.Docker(t, "restart", dev.ID)
	rig.WaitHealthy(t, base)

	session := rig.HTTP(t, access.MCP)
	rig.Contains(t, session.OK(t, "inspect_resource_limits", nil).Text, strconv.Itoa(4<<30))
	rig.Contains(t, session.OK(t, "shell_exec", rig.Args{"command": "touch new && echo $(id -un) builds $(go list -m)"}).Text, "dev builds bulkhead")

	server := rig.JSON[struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}](t, rig.Read(t, folder, ".mcp.json")).MCPServers["bulkhead"]
	claude := rig.Stdio(t, dev.Terminal(append([]string{server.Command}, server.Args...)...))
	rig.Contains(t, claude.OK(t, "read_multiple_files", rig.Args{"paths": []string{"go.mod"}}).Text, "module bulkhead")
}
