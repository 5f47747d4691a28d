package repository_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"bulkhead/agent/contract"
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

func TestPublishedFeatureComesUpFromItsReferenceAlone(t *testing.T) {
	t.Parallel()
	namespace := registry(t) + "/team/tools"
	publish := exec.Command("make", "-C", clone(t), "publish", "REGISTRY="+namespace, "VERSION="+version, "ARCHES="+runtime.GOARCH)
	// The scratch HOME must not cost Go its caches.
	caches := strings.Split(rig.Output(t, exec.Command("go", "env", "GOCACHE", "GOMODCACHE")), "\n")
	publish.Env = append(rig.DevcontainerEnvironment(t), "GOCACHE="+caches[0], "GOMODCACHE="+caches[1], "GOFLAGS="+os.Getenv("GOFLAGS"))
	rig.Output(t, publish)

	dev := rig.Up(t, rig.Tree(t, map[string]string{".devcontainer.json": fmt.Sprintf(
		`{"image": %q, "runArgs": ["--network=none"], "features": {%q: {}}}`, rig.BusyBox(t).Name, namespace+"/bulkhead:"+version)}))

	status := rig.JSON[contract.Status](t, rig.Output(t, dev.Terminal("bulkhead", "status", "--json")))
	if status.Version != version {
		t.Errorf("the agent's version is %q", status.Version)
	}
	rig.Contains(t, rig.Stdio(t, dev.Terminal("bulkhead", "connect")).OK(t, "list_allowed_directories", nil).Text, dev.Folder)
}
