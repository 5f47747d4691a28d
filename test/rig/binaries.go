package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Agent returns the static Linux agent, built from the checkout as it is now.
func Agent(t testing.TB) string {
	t.Helper()
	return filepath.Join(makeTarget(t, "agent", "agent", "internal"), "linux-"+runtime.GOARCH, "bulkhead")
}

// Feature returns the installable feature's folder, with the agent for this
// machine's architecture only.
func Feature(t testing.TB) string {
	t.Helper()
	return filepath.Join(makeTarget(t, "feature", "agent", "internal", "devcontainer-feature/src"), "feature", "bulkhead")
}

// Prefix returns a folder that `make install` has filled. Tests share it, and
// must not change it.
func Prefix(t testing.TB) string {
	t.Helper()
	return filepath.Join(makeTarget(t, "install", "agent", "internal", "hostctl", "devcontainer-feature/src"), "prefix")
}

// Hostctl returns the hostctl in Prefix, which finds the agent and the feature by itself.
func Hostctl(t testing.TB) string {
	t.Helper()
	return filepath.Join(Prefix(t), "bin", "hostctl")
}

// Program returns a static Linux build of a main package, such as
// "test/e2e/memory/load". It is rebuilt when that folder changes, so it should
// import nothing else of this module.
func Program(t testing.TB, pkg string) string {
	t.Helper()
	name := filepath.Base(pkg)
	return filepath.Join(Cached(t, "builds/"+name+"-"+digest(t, pkg, "go.sum"), func(dir string) {
		build := exec.Command("go", "build", "-C", Repository(t), "-trimpath", "-o", filepath.Join(dir, name), "./"+pkg)
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
		Output(t, build)
	}), name)
}

// makeTarget runs a target of the Makefile, once for each state of its sources, so
// that tests get what users get.
func makeTarget(t testing.TB, target string, sources ...string) string {
	t.Helper()
	state := digest(t, append(sources, "Makefile", "go.mod", "go.sum")...)
	return Cached(t, "builds/"+target+"-"+state, func(dir string) {
		prune(t, "builds", time.Hour)
		Output(t, exec.Command("make", "-C", Repository(t), target,
			"DIST="+dir, "PREFIX="+filepath.Join(dir, "prefix"), "ARCHES="+runtime.GOARCH))
	})
}
