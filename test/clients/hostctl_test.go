package clients_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// The bridge needs the engine's socket, so this client runs on the host, in a
// network namespace that has nothing in it.
func TestClaudeCodeConnectsThroughHostctl(t *testing.T) {
	t.Parallel()
	image, folder, name := rig.BusyBox(t), t.TempDir(), "claude-"+strings.ToLower(rand.Text()[:8])
	env := slices.Concat(rig.Offline(t), quiet, []string{"PATH=" + filepath.Dir(claudeBinary(t)) + ":" + os.Getenv("PATH")})
	run := func(args ...string) string {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = folder, env
		return rig.Output(t, cmd)
	}
	if exec.Command("unshare", "--map-current-user", "--net", "true").Run() != nil {
		rig.Lacks(t, "user and network namespaces")
	}

	hostctl := rig.Hostctl(t)
	run(hostctl, "create", "--name", name, "--image", image.Name, "--network", "none")
	defer run(hostctl, "delete", name)
	list := run("unshare", "--map-current-user", "--net", "sh", "-ec", run(hostctl, "config", "claude-code", name)+"; claude mcp list")
	rig.Contains(t, lineWith(t, list, name+":"), "Connected")
}
