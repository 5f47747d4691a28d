package memguard

import (
	"os"
	"slices"
	"strconv"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
)

// sampler reads the processes of the watched commands from /proc for the policy. Its cost
// stays small however many processes the machine has.
type sampler struct {
	proc     procfs.FS
	registry registry

	listing  []listedCommand
	listedAt time.Duration
	listCost time.Duration
	lastPID  [2]int // the kernel's last pid at the last two listings
	details  map[procfs.ID]processDetails

	lastShared  int64 // tmpfs usage when open files were last checked
	tmpfsWrites map[int]tmpfsFile
	lastOpen    map[procfs.ID]tmpfsFile
}

// listedCommand holds the processes that one command had when they were last listed.
type listedCommand struct {
	id        int // negative for the commands of another guard
	line      string
	processes []procfs.Process
}

// processDetails caches the facts about a process that cost too much to read for every sample.
type processDetails struct {
	name           string // If this changes, it has called exec and the other fields are stale.
	size, rss      int64
	cpu, resizedAt time.Duration
	pipesRead      bool // whether stdin and stdout have been read
	stdin, stdout  uint64
	// inherited is what a forked child still shares with its parent.
	inherited int64
	recountAt time.Duration
}

func newSampler(proc procfs.FS, r registry) *sampler {
	return &sampler{proc: proc, registry: r, tmpfsWrites: map[int]tmpfsFile{}, lastOpen: map[procfs.ID]tmpfsFile{}}
}

// sample reads every guarded process. Listing the processes anew may mean reading all of
// /proc, so it is limited to a hundredth of the guard's time, or a tenth when memory is
// contended. It is rarer still while nothing forks.
func (s *sampler) sample(watches []*Watch, now time.Duration, contended bool) []policy.Command {
	interval := min(100*s.listCost, 500*time.Millisecond)
	lastPID := s.proc.LastPID()
	switch {
	case lastPID != 0 && s.lastPID == [2]int{lastPID, lastPID}: // Two listings must agree, because one can miss a fork in progress.
		interval = 2 * time.Second
	case contended:
		interval = min(10*s.listCost, 20*time.Millisecond)
	}
	unlisted := func(w *Watch) bool {
		return !slices.ContainsFunc(s.listing, func(l listedCommand) bool { return l.id == w.id })
	}
	relisted := now-s.listedAt >= interval || slices.ContainsFunc(watches, unlisted)
	if relisted {
		began := time.Now()
		s.listing = s.list(watches)
		s.listedAt, s.listCost, s.lastPID = now, time.Since(began), [2]int{s.lastPID[1], lastPID}
	}

	commands := make([]policy.Command, 0, len(s.listing))
	newDetails := make(map[procfs.ID]processDetails, len(s.details))
	for _, l := range s.listing {
		if l.id > 0 && !slices.ContainsFunc(watches, func(w *Watch) bool { return w.id == l.id }) {
			continue
		}
		commands = append(commands, policy.Command{
			ID: l.id, Line: l.line, Peer: l.id < 0, Processes: s.measure(l.processes, samplePass{now, relisted, contended, newDetails}),
		})
	}
	s.details = newDetails
	return commands
}

// list lists the processes of our commands and of other guards' commands. Guards can be
// nested, as when a command runs `bulkhead run`, and a process then belongs to the innermost
// one.
func (s *sampler) list(watches []*Watch) []listedCommand {
	var listing []listedCommand
	ownedByPeer := map[procfs.ID]bool{}
	if peers := s.registry.peers(); len(peers) > 0 {
		tree := s.proc.Tree()
		for _, peer := range peers {
			ownedByPeer[peer.ID] = true
		}
		for _, peer := range peers {
			theirs := descendants(tree, peer, func(p procfs.Process) bool { return ownedByPeer[p.ID] || p.PID == os.Getpid() })
			listing = append(listing, listedCommand{-peer.PID, "peer " + strconv.Itoa(peer.PID), theirs})
		}
		for _, l := range listing {
			for _, p := range l.processes {
				ownedByPeer[p.ID] = true
			}
		}
	}
	for _, w := range watches {
		ours := slices.DeleteFunc(slices.Clone(w.command.Processes()), func(p procfs.Process) bool { return ownedByPeer[p.ID] })
		listing = append(listing, listedCommand{w.id, w.command.Line, ours})
	}
	return listing
}

// descendants returns the descendants of head, without the subtrees for whose root prune
// returns true.
func descendants(tree procfs.Tree, head procfs.Process, prune func(procfs.Process) bool) []procfs.Process {
	found, seen := []procfs.Process{head}, map[int]bool{head.PID: true}
	for i := 0; i < len(found); i++ {
		for _, child := range tree.Children(found[i]) {
			if !seen[child.PID] && !prune(child) {
				seen[child.PID], found = true, append(found, child)
			}
		}
	}
	return found[1:]
}

// samplePass is the state that all measurements for one sample share.
type samplePass struct {
	now                 time.Duration
	relisted, contended bool
	newDetails          map[procfs.ID]processDetails
}

func (s *sampler) measure(listed []procfs.Process, pass samplePass) []policy.Process {
	names := make(map[int]string, len(listed))
	for _, p := range listed {
		names[p.PID] = p.Name
	}
	measured := make([]policy.Process, 0, len(listed))
	for _, p := range listed {
		var err error
		if !pass.relisted {
			p, err = s.proc.Reread(p.ID)
		}
		if err != nil || p.Ended() {
			continue
		}
		d := s.updateDetails(p, names[p.Parent] == p.Name, pass.now)
		// A process's state is that of its main thread. A worker that has just stopped growing
		// may look asleep while its other threads wait for a processor.
		if unchangedFor := pass.now - d.resizedAt; pass.contended && p.State == procfs.Sleeping && p.Threads > 1 &&
			unchangedFor > 0 && unchangedFor < 2*time.Second && s.proc.AnyRunning(p.PID) {
			p.State = procfs.Running
		}
		pass.newDetails[p.ID] = d
		measured = append(measured, policy.Process{Process: p, Size: max(0, d.size-d.inherited), Stdin: d.stdin, Stdout: d.stdout})
	}
	return measured
}

// updateDetails returns the current details of a process. forked means that the process has
// its parent's name, so it has probably not called exec.
func (s *sampler) updateDetails(p procfs.Process, forked bool, now time.Duration) processDetails {
	d, seen := s.details[p.ID]
	if d.name != p.Name {
		d, seen = processDetails{name: p.Name}, false
	}
	// Near the limit, RSS can stay the same while the heap displaces mapped files. CPU time
	// changes in that case, so it triggers a new reading too.
	if !seen || p.RSS != d.rss || p.CPU != d.cpu {
		size, ok := s.proc.Footprint(p.PID)
		if !ok {
			size = p.RSS
		}
		if size != d.size {
			d.resizedAt = now
		}
		d.size, d.rss, d.cpu = size, p.RSS, p.CPU
	}
	if seen && !d.pipesRead { // By the second sample, a shell has set up its redirections.
		d.pipesRead, d.stdin, d.stdout = true, s.proc.Pipe(p.PID, 0), s.proc.Pipe(p.PID, 1)
	}
	if forked || d.inherited > 0 {
		s.countInherited(&d, p.PID, seen, now)
	}
	return d
}

// countInherited estimates how much memory a forked child still shares with its parent.
// Without it, eight forks of a 200 MiB Python would count as 1.8 GiB.
func (s *sampler) countInherited(d *processDetails, pid int, seen bool, now time.Duration) {
	const negligible = 2 << 20
	switch {
	case !seen: // A new child may be about to exec, so all its memory is taken to be its parent's.
		d.inherited = d.size
	case d.inherited >= negligible && now >= d.recountAt:
		began := time.Now()
		d.inherited = 0
		if own, ok := s.proc.Unshared(pid); ok {
			d.inherited = max(0, d.size-own)
		}
		d.recountAt = now + min(max(100*time.Since(began), 50*time.Millisecond), 2*time.Second)
	}
}
