package rig

import (
	"context"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// DevContainer is what the reference CLI has brought up.
type DevContainer struct {
	*Container
	// User and Folder are the remote user and the workspace folder inside.
	User, Folder string
	// Log is what the CLI showed, the lifecycle commands' output included.
	Log string
}

// Up runs `devcontainer up` on folder, as an editor would. When the test ends,
// the folder's containers go, with their volumes and the images made for them.
func Up(t testing.TB, folder string, flags ...string) DevContainer {
	t.Helper()
	result := TryUp(t, folder, flags...)
	if result.Code != 0 {
		t.Fatalf("devcontainer up: %s", result)
	}
	up := JSON[struct{ ContainerID, RemoteUser, RemoteWorkspaceFolder string }](t, result.Stdout)
	return DevContainer{&Container{up.ContainerID, folder}, up.RemoteUser, up.RemoteWorkspaceFolder, result.Stderr}
}

// TryUp is Up for a configuration that may be refused.
func TryUp(t testing.TB, folder string, flags ...string) Result {
	t.Helper()
	cmd := Devcontainer(t, append([]string{"up", "--workspace-folder", folder, "--buildkit", "never", "--no-lockfile"}, flags...)...)
	helper := BusyBox(t)
	var result Result
	t.Cleanup(func() {
		// Another test's build may be reusing these images' layers.
		defer Lock(t, "devcontainer")()
		removeDevContainers(t, folder)
		removeBuildStages(t, result.Stderr)
		restoreOwnership(t, helper, folder)
	})
	defer Lock(t, "devcontainer")()
	result = Run(t, cmd)
	// The next `up` would take this name and leave its image dangling.
	Run(t, exec.Command("docker", "rmi", "dev_container_feature_content_temp"))
	return result
}

func removeDevContainers(t testing.TB, folder string) {
	t.Helper()
	for id := range strings.FieldsSeq(Docker(t, "ps", "--all", "--quiet", "--filter", "label=devcontainer.local_folder="+folder)) {
		volumes := Docker(t, "inspect", "--format", `{{range .Mounts}}{{.Name}} {{end}}`, id)
		image := Docker(t, "inspect", "--format", "{{.Config.Image}}", id)
		Docker(t, "rm", "--force", id)
		for volume := range strings.FieldsSeq(volumes) {
			Docker(t, "volume", "rm", volume)
		}
		if !strings.HasPrefix(image, "bulkhead-test-") {
			// Remapping the user's uid adds a second image on top of the first.
			Run(t, exec.Command("docker", "rmi", image, strings.TrimSuffix(image, "-uid")))
		}
	}
}

// removeBuildStages removes the nameless images that a build's log mentions.
// Pruning would take other people's too.
func removeBuildStages(t testing.TB, log string) {
	t.Helper()
	for id := range strings.FieldsSeq(Docker(t, "images", "--quiet", "--filter", "dangling=true")) {
		if strings.Contains(log, id) {
			Run(t, exec.Command("docker", "rmi", id))
		}
	}
}

// Terminal returns a program to run as the editor's terminal would: as the
// remote user, in the workspace folder.
func (d DevContainer) Terminal(args ...string) *exec.Cmd {
	return exec.Command("docker", append([]string{"exec", "-i", "--user", d.User, "--workdir", d.Folder, d.ID}, args...)...)
}

// Forward stands in for an editor's port forwarding: it relays a loopback port
// through `docker exec` to a port on the container's loopback, and returns
// "http://127.0.0.1:PORT".
func (c *Container) Forward(t testing.TB, port int) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { c.relay(ctx, conn, port) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		relays.Wait()
	})
	return "http://" + listener.Addr().String()
}

// relay reports no error: its client sees any as a closed connection.
func (c *Container) relay(ctx context.Context, conn net.Conn, port int) {
	defer conn.Close()
	cmd := exec.CommandContext(ctx, "docker", "exec", "-i", c.ID, "bulkhead", "relay", strconv.Itoa(port))
	cmd.Stdout = conn
	// With conn as Stdin, Run would outlast the relay, waiting for the client.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return
	}
	go func() {
		defer stdin.Close()
		_, _ = io.Copy(stdin, conn)
	}()
	_ = cmd.Run()
}
