package jobs

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/lockfile"
	"bulkhead/agent/internal/proc/loginenv"
	"bulkhead/agent/internal/proc/procfs"
)

// ownerLockPrefix starts the name of the empty file that a runner holds from its
// first command on. It includes the version of the format, and the runner's name
// follows it. A stale one shows that the agent was killed, so that nobody reads,
// guards or can stop the jobs that it had.
const ownerLockPrefix = "claim-v1-"

// takeOwnerLock creates the runner's lock file, once. It goes on without the file if the disk is
// full, since a command may be the way to free space.
func (r *Runner) takeOwnerLock() {
	r.lockOnce.Do(func() {
		if r.opts.Dir != "" {
			r.ownerLock, _ = lockfile.Create(filepath.Join(r.opts.Dir, ownerLockPrefix+r.name), nil)
		}
	})
}

// killedRunners lists the stale owner locks in dir. It leaves out a runner from
// which this process itself descends.
func killedRunners(dir string) (locks []lockfile.Entry) {
	entries, _ := lockfile.List(dir) // What cannot be listed cannot be cleaned up either.
	for _, entry := range entries {
		name, ok := strings.CutPrefix(entry.Name, ownerLockPrefix)
		if ok && entry.Stale && !strings.HasPrefix(os.Getenv(jobVariable), name+"/") {
			locks = append(locks, entry)
		}
	}
	return locks
}

// processesOf finds the live processes that the owner of a lock started, by
// the variable that they inherited.
func processesOf(lock lockfile.Entry) (live []procfs.Process) {
	prefix := strings.TrimPrefix(lock.Name, ownerLockPrefix) + "/"
	all, _ := procfs.System.All() // Without /proc, none can be found.
	var tagged []procfs.Process
	for _, p := range all {
		if env, _ := procfs.System.Environ(p.PID); strings.HasPrefix(loginenv.Lookup(env, jobVariable), prefix) {
			tagged = append(tagged, p)
		}
	}
	for _, p := range procfs.System.Tree().Subtrees(tagged...) {
		if !p.Ended() {
			live = append(live, p)
		}
	}
	return live
}

// AnyAbandoned reports whether a killed agent whose Options.Dir was dir has
// left processes that still run.
func AnyAbandoned(dir string) bool {
	for _, lock := range killedRunners(dir) {
		if len(processesOf(lock)) > 0 {
			return true
		}
	}
	return false
}

// killAbandoned kills the processes of agents that died without ending them,
// which would otherwise hold their ports and memory unseen. It removes a dead
// agent's lock file last, because AnyAbandoned finds the processes through that file.
func (r *Runner) killAbandoned() {
	for _, lock := range killedRunners(r.opts.Dir) {
		live := processesOf(lock)
		if len(live) > 0 {
			r.opts.Log.Info("ending the jobs of an agent that was killed", "processes", len(live))
		}
		for deadline := time.Now().Add(killTimeout); len(live) > 0 && time.Now().Before(deadline); live = processesOf(lock) {
			for _, p := range live {
				_ = procfs.Signal(p.ID, unix.SIGKILL) // It may just have ended.
			}
			time.Sleep(time.Millisecond)
		}
		if len(live) == 0 {
			lock.Remove()
		}
	}
}
