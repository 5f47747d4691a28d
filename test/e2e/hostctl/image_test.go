package hostctl

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestTheImageServesTheToolsAndReportsItsHealth(t *testing.T) {
	if runtime.GOOS != "linux" {
		rig.Lacks(t, "a hostctl built for Linux")
	}
	t.Parallel()
	m, name := newMachine(t, rig.Offline), unique("bulkhead-test-hostctl")
	source, context := filepath.Join(rig.Repository(t), "images/hostctl"), t.TempDir()
	devpod := read(t, standIn(t))
	must(t, os.MkdirAll(filepath.Join(context, "stage/bin"), 0o755))
	for file, content := range map[string]string{
		"Dockerfile": read(t, source, "Dockerfile"), "install-devpod.sh": read(t, source, "install-devpod.sh"),
		"stage/bin/hostctl": read(t, rig.Hostctl(t)), "stage/bin/devpod": devpod,
	} {
		must(t, os.WriteFile(filepath.Join(context, file), []byte(content), 0o755))
	}
	build := func(checksum [sha256.Size]byte) rig.Result {
		return rig.Run(t, m.program("docker", "build", "--network=none", "--force-rm", "--tag", name,
			"--build-arg=BASE_IMAGE="+m.image, fmt.Sprintf("--build-arg=DEVPOD_SHA256=%x", checksum), context))
	}
	if wrong := build([sha256.Size]byte{}); wrong.Code == 0 || !strings.Contains(wrong.String(), "does not have the checksum") {
		t.Fatalf("with a wrong checksum: %s", wrong)
	}
	if right := build(sha256.Sum256([]byte(devpod))); right.Code != 0 {
		t.Fatal(right)
	}
	t.Cleanup(func() { rig.Docker(t, "rmi", name) })

	rig.Docker(t, "run", "--detach", "--pull=never", "--network=none", "--health-interval=500ms", "--health-timeout=1m", "--name", name, name)
	t.Cleanup(func() { rig.Docker(t, "rm", "--force", name) })
	rig.Until(t, "the container to be healthy", func() bool { return rig.Docker(t, "inspect", "--format={{.State.Health.Status}}", name) == "healthy" })
	equal(t, "the check on a port with no server", rig.Run(t, exec.Command("docker", "exec", "--env=MCP_ADDR=:8081", name, "hostctl", "health")).Code, unavailable)

	const tokenFile = "/home/mcp/.local/share/bulkhead/token"
	token, log := rig.Docker(t, "exec", name, "cat", tokenFile), rig.Run(t, exec.Command("docker", "logs", name)).String()
	rig.Contains(t, log, tokenFile)
	equal(t, "the token is in the log", strings.Contains(log, token), false)
	rig.Contains(t, rig.Docker(t, "exec", name, "curl", "--silent", "--max-time", "60", "--header", "Authorization: Bearer "+token,
		"--header", "Content-Type: application/json", "--include", "http://127.0.0.1:8080/mcp", "--data",
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`),
		`"name":"hostctl"`)
	rig.Contains(t, rig.Docker(t, "exec", name, "sh", "-c", "whoami && hostctl provider add docker 2>&1 && hostctl provider list"), "mcp\n", "DevPod on Docker")
}

func TestTheComposeFileNeedsATokenAndPublishesOnLoopback(t *testing.T) {
	t.Parallel()
	m, compose := newMachine(t, rig.Offline).with("DOCKER_GID=999").withCompose()
	config := slices.Concat(compose[1:], []string{"--file", filepath.Join(rig.Repository(t), "images/hostctl/compose.yaml"), "config"})
	rig.Contains(t, rig.Run(t, m.program(compose[0], config...)).Stderr, "set BULKHEAD_TOKEN")
	rig.Contains(t, rig.Output(t, m.with("BULKHEAD_TOKEN=token-of-this-test").program(compose[0], config...)),
		"host_ip: 127.0.0.1", "source: "+m.data, "target: "+m.data)
}
