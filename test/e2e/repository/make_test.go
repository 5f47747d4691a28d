// Package repository_test follows the README in a fresh copy of this
// repository: its Make targets and its own dev container.
package repository_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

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
		check(t, err)
		content, err := os.ReadFile(filepath.Join(repository, name))
		check(t, err)
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(folder, name), content, info.Mode()))
	}
	return folder
}

func TestMakeRunPrintsALineThatConnects(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), `Bo's "own" files`)
	check(t, os.Mkdir(dir, 0o755))
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	rig.Agent(t) // Leaves make only the linking to do.
	run := exec.Command("make", "-C", clone(t), "run", "DIR="+dir, "FLAGS=--listen "+rig.FreeAddress(t))
	run.Env = append(os.Environ(), "BULKHEAD_STATE_DIR="+t.TempDir())
	run.Stdout = log
	rig.Background(t, run)

	var line [][]byte
	claude := regexp.MustCompile(`claude mcp add .*--transport http .*?(http://[\w.:/-]+/mcp)`)
	rig.Until(t, "the line that connects Claude", func() bool {
		printed, _ := os.ReadFile(log.Name())
		line = claude.FindSubmatch(printed)
		return line != nil
	})

	session := rig.HTTP(t, string(line[1]))
	session.OK(t, "write_file", rig.Args{"path": "note.txt", "content": "hello"})
	rig.Contains(t, session.OK(t, "read_multiple_files", rig.Args{"paths": []string{filepath.Join(dir, "note.txt")}}).Text, "hello")
	rig.Contains(t, session.OK(t, "search_files", rig.Args{"path": ".", "pattern": "*.txt"}).Text, "note.txt")
}
