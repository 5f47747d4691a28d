package memguard

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/procfs"
)

// entryFormat names a guard's empty file in the registry: the format's
// version, the pid namespace, the pid and the start time. Containers may share
// a state directory, and a pid means nothing outside its namespace.
const entryFormat = "v1-%d-%d-%d"

// registry is how the agent and each `bulkhead run` find each other. They
// exchange nothing else: each reads the others' processes from /proc, and the
// same policy on the same facts makes them agree.
type registry struct {
	dir       string // empty for a guard that stands alone
	proc      procfs.FS
	namespace uint64
	self      procfs.ID
}

// join enters the registry. A guard that cannot, as in a sandbox that hides
// the directory, works alone.
func join(dir string, proc procfs.FS) registry {
	var namespace unix.Stat_t
	self, err := proc.Read(os.Getpid())
	if dir == "" || err != nil || unix.Stat(string(proc)+"/self/ns/pid", &namespace) != nil {
		return registry{}
	}
	r := registry{dir: dir, proc: proc, namespace: namespace.Ino, self: self.ID}
	if os.MkdirAll(dir, 0o700) != nil || os.WriteFile(r.entry(r.self), nil, 0o600) != nil {
		return registry{}
	}
	return r
}

func (r registry) entry(id procfs.ID) string {
	return filepath.Join(r.dir, fmt.Sprintf(entryFormat, r.namespace, id.PID, id.Start))
}

func (r registry) leave() {
	if r.dir != "" {
		_ = os.Remove(r.entry(r.self)) // else the next guard to look does it
	}
}

// peers returns the other live guards, and clears away those that were killed.
func (r registry) peers() []procfs.Process {
	if r.dir == "" {
		return nil
	}
	entries, _ := os.ReadDir(r.dir) // a directory that has gone has no peers in it
	var peers []procfs.Process
	for _, entry := range entries {
		var namespace uint64
		var id procfs.ID
		_, err := fmt.Sscanf(entry.Name(), entryFormat, &namespace, &id.PID, &id.Start)
		if err != nil || namespace != r.namespace || id == r.self {
			continue
		}
		if peer, err := r.proc.Reread(id); err == nil {
			peers = append(peers, peer)
		} else {
			_ = os.Remove(r.entry(id)) // another guard may be first
		}
	}
	return peers
}
