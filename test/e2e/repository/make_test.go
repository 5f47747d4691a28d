// Package repository_test follows the README in a fresh copy of this
// repository: its commands, its packages and its own dev container.
package repository_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// clone copies what a clone would hold once the present changes were committed.
func clone(t *testing.T) string {
	t.Helper()
	repository, folder := rig.Repository(t), filepath.Join(t.TempDir(), "my clone")
	listing := rig.Run(t, exec.Command(rig.Apt(t, "git", "git"), "-C", repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
	if listing.Code != 0 {
		rig.Lacks(t, "a git checkout to copy: %s", listing.Stderr)
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(listing.Stdout, "\x00"), "\x00") {
		info, err := os.Stat(filepath.Join(repository, name))
		if os.IsNotExist(err) {
			continue
		}
		rig.Must(t, err)
		content, err := os.ReadFile(filepath.Join(repository, name))
		rig.Must(t, err)
		rig.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
		rig.Must(t, os.WriteFile(filepath.Join(folder, name), content, info.Mode()))
	}
	return folder
}

// building returns variables with which make, under a scratch HOME, keeps Go's
// caches and builds only what this machine's other tests have compiled.
func building(t *testing.T) []string {
	t.Helper()
	env := []string{"MAKEFLAGS=SYSTEMS=linux\\ windows ARCHES=" + runtime.GOARCH}
	for name, value := range rig.JSON[map[string]string](t, rig.Output(t, exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOFLAGS"))) {
		env = append(env, name+"="+value)
	}
	return env
}

func TestMakeRefusesABadRequestBeforeItBuilds(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"release VERSION=v1.2.3":                   "such as 1.2.3",
		"release VERSION=1.2":                      "such as 1.2.3",
		"publish VERSION=1.2.3":                    "REGISTRY=HOST/NAMESPACE",
		"publish VERSION=1.2.3 REGISTRY=localhost": "REGISTRY=HOST/NAMESPACE",
		"publish REGISTRY=localhost/team":          "VERSION=1.2.3",
	} {
		result := rig.Run(t, exec.Command("make", append([]string{"--dry-run", "-C", rig.Repository(t)}, strings.Fields(args)...)...))
		if result.Code == 0 || strings.Contains(result.Stdout, "go build") || !strings.Contains(result.Stderr, want) {
			t.Errorf("make %s: want a refusal that says %q, got %s", args, want, result)
		}
	}
}
