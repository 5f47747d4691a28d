package rig

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"
	"time"
)

// Offline returns an Environment for outside tools that still reaches the
// engine, in which their telemetry is off and their HTTP goes nowhere.
func Offline(t testing.TB) []string {
	t.Helper()
	Engine(t)
	nowhere := "http://" + FreeAddress(t)
	return append(Environment(t),
		"DOCKER_HOST="+Docker(t, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}"),
		"DOCKER_BUILDKIT=0", "DEVPOD_DISABLE_TELEMETRY=true",
		"HTTP_PROXY="+nowhere, "HTTPS_PROXY="+nowhere, "NO_PROXY=localhost,127.0.0.1")
}

// DevcontainerEnvironment returns an Offline environment with the reference
// devcontainer CLI on its PATH. Hold Lock(t, "devcontainer") around an `up`:
// two at once can collide on the name of a temporary image.
func DevcontainerEnvironment(t testing.TB) []string {
	t.Helper()
	env := Offline(t)

	// The CLI downloads a manifest of banned features unless its copy is fresh.
	me, err := user.Current()
	Must(t, err)
	temp := shortTempDir(t)
	manifest := filepath.Join(temp, "devcontainercli-"+me.Username, "control-manifest.json")
	Must(t, os.Mkdir(filepath.Dir(manifest), 0o755))
	Must(t, os.WriteFile(manifest, []byte(`{"disallowedFeatures":[],"featureAdvisories":[]}`), 0o644))
	Must(t, os.Chtimes(manifest, time.Time{}, time.Now().Add(24*time.Hour)))

	return append(env, "TMPDIR="+temp, "PATH="+filepath.Dir(devcontainerCLI(t))+":"+os.Getenv("PATH"))
}

func devcontainerCLI(t testing.TB) string {
	t.Helper()
	return NPM(t, "@devcontainers/cli@0.91.0", "devcontainer")
}

// Devcontainer returns the reference CLI with args, in a DevcontainerEnvironment.
func Devcontainer(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(devcontainerCLI(t), args...)
	cmd.Env = DevcontainerEnvironment(t)
	return cmd
}
