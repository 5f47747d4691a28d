package jobs

import (
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/login"
	"bulkhead/agent/internal/procs"
)

// claimPrefix starts the name of a claim, and holds the format's version. The
// rest of the name is the runner's, and the file is empty.
const claimPrefix = "claim-v1-"

// claim is a file that a runner keeps locked once it has started a command.
// One that is not locked shows that its agent was killed, and that nobody
// reads, guards or can stop the jobs it had.
type claim struct {
	once sync.Once
	file *os.File
}

// take does without the file if the disk is full: commands may be the way to free it.
func (c *claim) take(dir, name string) {
	c.once.Do(func() {
		_ = os.MkdirAll(dir, 0o700)
		file, err := os.OpenFile(filepath.Join(dir, claimPrefix+name), os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return
		}
		c.file = file
		if unix.Flock(int(file.Fd()), unix.LOCK_EX) != nil {
			c.release()
		}
	})
}

func (c *claim) release() {
	if c.file != nil {
		_ = os.Remove(c.file.Name())
		_ = c.file.Close()
	}
}

// endAbandoned kills the jobs of agents that died without ending them, which
// would otherwise hold their ports and memory unseen.
func (r *Runner) endAbandoned() {
	entries, _ := os.ReadDir(r.opts.Dir) // there is none before the first command
	for _, entry := range entries {
		name, ok := strings.CutPrefix(entry.Name(), claimPrefix)
		if !ok || name == r.name || strings.HasPrefix(os.Getenv(marker), name+"/") {
			continue
		}
		file, err := os.OpenFile(filepath.Join(r.opts.Dir, entry.Name()), os.O_RDWR, 0)
		if err != nil {
			continue
		}
		if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			if n := killMarked(name + "/"); n > 0 {
				r.opts.Log.Info("ended the jobs of an agent that was killed", "processes", n)
			}
			_ = os.Remove(file.Name())
		}
		_ = file.Close()
	}
}

func killMarked(prefix string) int {
	all, _ := procs.System.All()
	var marked []procs.Process
	for _, p := range all {
		if env, _ := procs.System.Environ(p.PID); strings.HasPrefix(login.Lookup(env, marker), prefix) {
			marked = append(marked, p)
		}
	}
	family := procs.System.Tree().Family(marked...)
	for _, p := range family {
		_ = procs.Signal(p.ID, unix.SIGKILL)
	}
	return len(family)
}
