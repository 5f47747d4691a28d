package memguard

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/lockfile"
	"bulkhead/agent/internal/proc/procfs"
)

// entryFormat is the name of a guard's lock file: the format's version, the pid
// namespace, the pid and the start time. Containers may share a state directory,
// and a pid means nothing outside its namespace.
const entryFormat = "v1-%d-%d-%d"

// registry is a directory of lock files, through which the guards of the agent and
// of each `bulkhead run` find each other. They exchange nothing else. Each reads
// the others' processes from /proc and applies the same policy, so they agree.
type registry struct {
	dir       string
	proc      procfs.FS
	namespace uint64
	self      procfs.ID
	entry     *lockfile.File // nil if this guard is not registered
}

// joinRegistry registers this guard in dir. If that fails, as in a sandbox that
// hides the directory, the guard has no peers.
func joinRegistry(dir string, proc procfs.FS) registry {
	var namespace unix.Stat_t
	self, err := proc.Read(os.Getpid())
	if dir == "" || err != nil || unix.Stat(string(proc)+"/self/ns/pid", &namespace) != nil {
		return registry{}
	}
	r := registry{dir: dir, proc: proc, namespace: namespace.Ino, self: self.ID}
	r.entry, _ = lockfile.Create(r.entryPath(r.self), nil)
	return r
}

func (r registry) entryPath(id procfs.ID) string {
	return filepath.Join(r.dir, fmt.Sprintf(entryFormat, r.namespace, id.PID, id.Start))
}

func (r registry) leave() { r.entry.Remove() }

// peers returns the other live guards in our pid namespace, and removes the files
// of guards that were killed.
func (r registry) peers() (peers []procfs.Process) {
	if r.entry == nil {
		return nil
	}
	entries, _ := lockfile.List(r.dir) // An unreadable directory shows no peers.
	for _, entry := range entries {
		// A guard of the first release does not lock its file, so a live process counts either way.
		switch guard, visible := r.process(entry.Name); {
		case visible && guard.ID != r.self:
			peers = append(peers, guard)
		case entry.Stale:
			entry.Remove()
		}
	}
	return peers
}

// process returns the guard that an entry names, if it runs in our pid namespace.
func (r registry) process(entryName string) (procfs.Process, bool) {
	var namespace uint64
	var id procfs.ID
	if _, err := fmt.Sscanf(entryName, entryFormat, &namespace, &id.PID, &id.Start); err != nil || namespace != r.namespace {
		return procfs.Process{}, false
	}
	guard, err := r.proc.Reread(id)
	return guard, err == nil
}
