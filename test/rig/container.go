package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"bulkhead/internal/contract"
)

// Work is where a Container has its workspace, and its working directory.
const Work = "/work"

// Engine requires a reachable Docker engine. `make test` starts one if need be.
func Engine(t testing.TB) {
	t.Helper()
	if exec.Command("docker", "version").Run() != nil {
		Lacks(t, "a Docker engine that this user can reach")
	}
}

// Docker runs the docker CLI, which must succeed, and returns what it printed.
func Docker(t testing.TB, args ...string) string {
	t.Helper()
	return Output(t, exec.Command("docker", args...))
}

// runLabel lets with-engine.sh remove what a killed test left behind.
func runLabel() string { return "bulkhead.test=" + os.Getenv("BULKHEAD_TEST_RUN") }

// Spec describes a container. Only Image is required.
type Spec struct {
	Image Image
	// Memory is the limit, such as "300m". There is no swap beyond it.
	Memory string
	// User is "uid:gid", who also owns the workspace. The default is root.
	User string
	// Workspace is the host folder to bind at Work. The default is an empty one.
	Workspace string
	// Network is the network to join. The default is none.
	Network string
	// Flags are further flags of `docker run`, and override the rig's own.
	Flags []string
	// Command is the container's command. The default sleeps.
	Command []string
}

// Container is a running container, which is removed when its test ends.
type Container struct {
	ID string
	// Workspace is the host's path to the container's workspace.
	Workspace string
}

// Start runs a container that has no network, at most 4,096 processes, and the
// agent on its PATH.
func Start(t testing.TB, spec Spec) *Container {
	t.Helper()
	if spec.Workspace == "" {
		spec.Workspace = t.TempDir()
	}
	args := []string{
		"create", "--pull=never", "--network", cmp.Or(spec.Network, "none"), "--pids-limit=4096", "--label", runLabel(),
		"--volume", Agent(t) + ":" + contract.Binary + ":ro",
		"--volume", spec.Workspace + ":" + Work, "--workdir", Work,
		"--user", cmp.Or(spec.User, "0:0"),
	}
	if spec.Memory != "" {
		args = append(args, "--memory", spec.Memory, "--memory-swap", spec.Memory)
	}
	if spec.Command == nil {
		spec.Command = []string{"sleep", "3600"}
	}
	args = slices.Concat(args, spec.Image.Flags, spec.Flags, []string{spec.Image.Name}, spec.Command)

	if spec.User != "" {
		Chown(t, spec.Image, spec.Workspace, spec.User)
	}
	t.Cleanup(func() { restoreOwnership(t, spec.Image, spec.Workspace) })
	container := &Container{ID: Docker(t, args...), Workspace: spec.Workspace}
	t.Cleanup(func() { Docker(t, "rm", "--force", "--volumes", container.ID) })
	Docker(t, "start", container.ID)
	return container
}

// Chown gives a host folder to owner ("uid:gid"). Where the tests are not
// root, a container of image does it.
func Chown(t testing.TB, image Image, dir, owner string) {
	t.Helper()
	if os.Geteuid() == 0 {
		Output(t, exec.Command("chown", "-R", owner, dir))
		return
	}
	Docker(t, "run", "--rm", "--pull=never", "--network=none", "--user=0", "--mount", `type=bind,"src=`+dir+`",dst=`+Work, image.Name, "chown", "-R", owner, Work)
}

// restoreOwnership lets a test that is not root remove what a container wrote,
// read-only folders included.
func restoreOwnership(t testing.TB, image Image, dir string) {
	t.Helper()
	if os.Geteuid() != 0 {
		Chown(t, image, dir, fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid()))
		Output(t, exec.Command("chmod", "-R", "u+rwX", dir))
	}
}

// Command returns `docker exec -i` of a program, as the container's user.
func (c *Container) Command(args ...string) *exec.Cmd {
	return exec.Command("docker", append([]string{"exec", "-i", c.ID}, args...)...)
}

// CommandAs is Command for another user.
func (c *Container) CommandAs(user string, args ...string) *exec.Cmd {
	return exec.Command("docker", append([]string{"exec", "-i", "--user", user, c.ID}, args...)...)
}

// Sh runs a script, which must succeed, and returns what it printed.
func (c *Container) Sh(t testing.TB, script string) string {
	t.Helper()
	return Output(t, c.Command("sh", "-c", script))
}

// Stdio starts `bulkhead stdio` with flags in the container, and connects to it.
func (c *Container) Stdio(t testing.TB, flags ...string) *Session {
	t.Helper()
	return Stdio(t, c.Command(append([]string{"bulkhead", "stdio"}, flags...)...))
}
