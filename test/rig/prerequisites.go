package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func inCI() bool { return os.Getenv("CI") == "true" }

// Lacks ends a test that cannot run on this machine: a skip that names what is
// missing, or with CI=true a failure.
func Lacks(t testing.TB, format string, args ...any) {
	t.Helper()
	what := fmt.Sprintf(format, args...)
	if inCI() {
		t.Fatalf("this machine lacks %s", what)
	}
	t.Skipf("this machine lacks %s", what)
}

// Apt returns the path of something that the Debian package pkg provides:
// a program's name, or an absolute glob such as "/boot/vmlinuz-*". The package
// is installed only with CI=true.
func Apt(t testing.TB, pkg, provides string) string {
	t.Helper()
	if path := locate(provides); path != "" {
		return path
	}
	if inCI() {
		defer Lock(t, "apt")()
		install(t, pkg, exec.Command(filepath.Join(Repository(t), "test/rig/require.sh"), pkg))
	}
	path := locate(provides)
	if path == "" {
		Lacks(t, "%s (Debian package %s)", provides, pkg)
	}
	return path
}

func locate(provides string) string {
	if !filepath.IsAbs(provides) {
		path, _ := exec.LookPath(provides)
		return path
	}
	if matches, _ := filepath.Glob(provides); len(matches) > 0 {
		return matches[len(matches)-1]
	}
	return ""
}

// Unpacked returns the path of the file that matches pattern in a Debian package. The package
// is downloaded into the cache and not installed, so this needs no root and changes nothing else.
func Unpacked(t testing.TB, name, pkg, pattern string) string {
	t.Helper()
	if locate("apt-get") == "" {
		Lacks(t, "apt, to download %s with", name)
	}
	return filepath.Join(Cached(t, "tools/debian-"+name, func(dir string) {
		defer Lock(t, "apt")()
		install(t, name+" (run apt-get update first)", exec.Command(filepath.Join(Repository(t), "test/rig/unpack.sh"), dir, pkg, pattern))
	}), "file")
}

// StaticBusyBox returns the path of a BusyBox that needs no library.
func StaticBusyBox(t testing.TB) string {
	t.Helper()
	return Unpacked(t, "busybox", "busybox-static", "*bin/busybox")
}

// NPM installs a pinned package, such as "@devcontainers/cli@0.91.0", into the
// cache without running its scripts, and returns the path of one of its programs.
func NPM(t testing.TB, pinned, program string) string {
	t.Helper()
	npm := Apt(t, "npm", "npm")
	dir := Cached(t, toolFolder(pinned), func(dir string) {
		install(t, pinned, exec.Command(npm, "install", "--prefix", dir,
			"--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", pinned))
	})
	return filepath.Join(dir, "node_modules", ".bin", program)
}

// Conda installs a pinned conda-forge package, such as "nodejs=22", into the
// cache, and returns the path of one of its programs.
func Conda(t testing.TB, pinned, program string) string {
	t.Helper()
	dir := Cached(t, toolFolder(pinned), func(dir string) {
		if locate("micromamba") == "" {
			Lacks(t, "micromamba (from https://mamba.readthedocs.io), which installs %s", pinned)
		}
		install(t, pinned, exec.Command("micromamba", "create", "--yes", "--quiet",
			"--prefix", filepath.Join(dir, "env"), "--override-channels", "--channel", "conda-forge", pinned))
	})
	return filepath.Join(dir, "env", "bin", program)
}

func toolFolder(pinned string) string {
	return "tools/" + strings.NewReplacer("@", "-", "/", "-", "=", "-").Replace(strings.TrimPrefix(pinned, "@"))
}

// install treats a failed installer as a missing prerequisite, so that a
// laptop with no network skips.
func install(t testing.TB, what string, installer *exec.Cmd) {
	t.Helper()
	if result := Run(t, installer); result.Code != 0 {
		Lacks(t, "%s, which could not be installed\n%s", what, result)
	}
}
