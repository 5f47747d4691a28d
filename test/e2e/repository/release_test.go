package repository_test

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// registry starts an OCI registry on loopback, and returns its address by the
// name localhost, the only one that the devcontainer CLI reaches without TLS.
func registry(t *testing.T) string {
	t.Helper()
	program, address := rig.Apt(t, "docker-registry", "docker-registry"), rig.FreeAddress(t)
	dir := rig.Tree(t, map[string]string{
		"config.yml": fmt.Sprintf("{version: 0.1, http: {addr: %q}, storage: {filesystem: {rootdirectory: %q}}}", address, t.TempDir()),
	})
	serve := exec.Command(program, "serve", filepath.Join(dir, "config.yml"))
	serve.Env = rig.Offline(t)
	rig.Background(t, serve)
	rig.Wait(t, "the registry", func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return strings.Replace(address, "127.0.0.1", "localhost", 1)
}

// release runs the release workflow's make commands in a clone, which it then
// deletes, and returns the folder of what the workflow would attach.
func release(t *testing.T, namespace string) string {
	t.Helper()
	rig.Apt(t, "zip", "zip")
	folder, attached := clone(t), filepath.Join(t.TempDir(), "release")
	env := slices.Concat(rig.DevcontainerEnvironment(t), building(t), []string{"version=" + version, "registry=" + namespace})
	for _, step := range regexp.MustCompile(`run: (make .*)`).FindAllStringSubmatch(rig.Read(t, folder, ".github/workflows/release.yml"), -1) {
		cmd := exec.Command("sh", "-uc", step[1])
		cmd.Dir, cmd.Env = folder, env
		rig.Output(t, cmd)
	}
	rig.Must(t, os.Rename(filepath.Join(folder, "dist/release"), attached))
	rig.Must(t, os.RemoveAll(folder))
	return attached
}

func TestTheReleaseWorkflowShipsArchivesAndAFeatureThatWork(t *testing.T) {
	t.Parallel()
	namespace := registry(t) + "/team/tools"
	attached := release(t, namespace)
	linux, windows := "bulkhead-"+version+"-linux-"+runtime.GOARCH, "bulkhead-"+version+"-windows-"+runtime.GOARCH
	unpacked := t.TempDir()
	rig.Output(t, exec.Command("tar", "-C", unpacked, "-xf", filepath.Join(attached, linux+".tar.gz")))
	prefix := filepath.Join(unpacked, linux)

	t.Run("each archive has its checksum", func(t *testing.T) {
		verify := exec.Command("sha256sum", "--check", "SHA256SUMS")
		verify.Dir = attached
		rig.Contains(t, rig.Output(t, verify), linux+".tar.gz: OK", windows+".zip: OK")
	})
	t.Run("Windows gets a zip with the same layout", func(t *testing.T) {
		archive, err := zip.OpenReader(filepath.Join(attached, windows+".zip"))
		rig.Must(t, err)
		defer archive.Close()
		for _, name := range []string{
			"bin/hostctl.exe", "completions/hostctl.powershell", "README.md",
			"lib/bulkhead/feature/install.sh", "lib/bulkhead/feature/bin/bulkhead-linux-" + runtime.GOARCH,
		} {
			_, err := fs.Stat(archive, windows+"/"+name)
			rig.Must(t, err)
		}
	})
	t.Run("an archive works wherever it is unpacked", func(t *testing.T) {
		rig.Output(t, exec.Command("bash", "-c", `. "$0" && complete -p hostctl`, filepath.Join(prefix, "completions/hostctl.bash")))
		worksFrom(t, prefix)
	})
	t.Run("its init names the published feature, which alone brings the agent", func(t *testing.T) {
		project := rig.Tree(t, map[string]string{
			".devcontainer.json": fmt.Sprintf(`{"image": %q, "runArgs": ["--network=none"]}`, rig.BusyBox(t).Name),
		})
		setup := exec.Command(filepath.Join(prefix, "bin/hostctl"), "init", project)
		setup.Env = rig.Offline(t)
		rig.Output(t, setup)
		rig.Contains(t, rig.Read(t, project, ".devcontainer.json"), `"`+namespace+"/bulkhead:"+version+`"`)
		if _, err := os.Stat(filepath.Join(project, ".devcontainer")); err == nil {
			t.Error("the feature was also copied in")
		}

		dev := rig.Up(t, project)

		status := rig.JSON[contract.Status](t, rig.Output(t, dev.Terminal("bulkhead", "status", "--json")))
		if status.Version != version {
			t.Errorf("the agent's version is %q", status.Version)
		}
		rig.Contains(t, rig.Stdio(t, dev.Terminal("bulkhead", "connect")).OK(t, "list_allowed_directories", nil).Text, dev.Folder)
	})
}
