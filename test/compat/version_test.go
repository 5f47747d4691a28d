// Package compat_test checks two promises against every release in
// releases.txt: what it offered still works, and what it stored still opens.
//
// Each release is built from git history. The same code then examines the
// release and today's build, so no expected result is written down by hand.
package compat_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// version is one state of the project: its source, and what `make install` made of it.
type version struct{ source, prefix string }

func (v version) program(name string) string { return filepath.Join(v.prefix, "bin", name) }

func (v version) feature() string { return filepath.Join(v.prefix, "lib/bulkhead/feature") }

func today(t *testing.T) version { return version{rig.Repository(t), rig.Prefix(t)} }

// eachRelease runs a subtest for each release.
func eachRelease(t *testing.T, test func(t *testing.T, release version)) {
	t.Parallel()
	releases := readList(t, "releases.txt")
	if len(releases) == 0 {
		t.Fatal("releases.txt lists no release")
	}
	for _, line := range releases {
		name, commit, _ := strings.Cut(line, " ")
		t.Run(name, func(t *testing.T) { test(t, build(t, commit)) })
	}
}

// build installs a commit into the cache with that commit's own Makefile, unless it is there already.
func build(t *testing.T, commit string) version {
	git := rig.Apt(t, "git", "git")
	dir := rig.Cached(t, "releases/"+commit+"-"+runtime.GOARCH, func(dir string) {
		archive, source := filepath.Join(t.TempDir(), "source.tar"), filepath.Join(dir, "source")
		if result := rig.Run(t, exec.Command(git, "-C", rig.Repository(t), "archive", "--output", archive, commit)); result.Code != 0 {
			rig.Lacks(t, "the commit %s, which `git fetch --unshallow` would bring: %s", commit, result.Stderr)
		}
		rig.Must(t, os.Mkdir(source, 0o755))
		rig.Output(t, exec.Command("tar", "-xf", archive, "-C", source))
		install := exec.Command("make", "-C", source, "install", "PREFIX="+filepath.Join(dir, "prefix"), "DIST="+t.TempDir(), "ARCHES="+runtime.GOARCH)
		install.Env = append(os.Environ(), "MAKEFLAGS=") // the variables of the make that runs these tests are not for it
		rig.Output(t, install)
	})
	return version{filepath.Join(dir, "source"), filepath.Join(dir, "prefix")}
}

// readList returns the lines of a file, without comments and blank lines.
func readList(t *testing.T, name string) (lines []string) {
	for line := range strings.Lines(rig.Read(t, name)) {
		if words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(words[0], "#") {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}
