// Package resourcestest builds fixture trees shaped like /proc and /sys/fs/cgroup.
package resourcestest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"bulkhead/agent/internal/proc/resources"
)

// MiB is the unit of the sizes that this package takes.
const MiB = 1 << 20

// Files are a tree's files by path.
type Files map[string]string

// Machine is a 16 GiB host with 12 GiB available and no cgroups.
func Machine() Files {
	return Files{"proc/meminfo": "MemTotal:       16777216 kB\nMemAvailable:   12582912 kB\nSwapTotal:  0 kB\nSwapFree:  0 kB\n"}
}

// V2 is a Machine with cgroup v2 mounted, on which this process is at path.
func V2(path string) Files {
	return Machine().With(Files{
		"proc/self/cgroup":    "0::" + path + "\n",
		"proc/self/mountinfo": "30 20 0:26 / /sys/fs/cgroup ro,nosuid - cgroup2 cgroup rw\n",
	})
}

// Cgroup gives the memory files of the v2 cgroup at path.
func Cgroup(path string, limit, current, cache, shared int64) Files {
	dir := filepath.Join("sys/fs/cgroup", path)
	return Files{
		dir + "/memory.max":     fmt.Sprintln(limit * MiB),
		dir + "/memory.current": fmt.Sprintln(current * MiB),
		dir + "/memory.events":  "oom 0\noom_kill 0\n",
		dir + "/memory.stat": fmt.Sprintf("file %d\nshmem %d\ninactive_file %d\nactive_file %d\n",
			(cache+shared)*MiB, shared*MiB, cache*MiB/4, cache*MiB*3/4),
	}
}

// With returns the files with others added or replaced.
func (f Files) With(others ...Files) Files {
	all := maps.Clone(f)
	for _, other := range others {
		maps.Copy(all, other)
	}
	return all
}

// Write puts the files under root. It rewrites a file in place, so that a meter
// that has it open sees the change.
func (f Files) Write(t testing.TB, root string) {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

// Open writes the files to a new directory, and opens a meter on it.
func (f Files) Open(t testing.TB) (meter *resources.Meter, root string) {
	t.Helper()
	root = t.TempDir()
	f.Write(t, root)
	meter, err := resources.Open(root)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(meter.Close)
	return meter, root
}
