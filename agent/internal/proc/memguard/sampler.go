package memguard

import (
	"os"
	"slices"
	"strconv"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
)

// sampler turns commands into the policy's samples, at a cost that stays small
// however many processes the machine has.
type sampler struct {
	proc     procfs.FS
	registry registry

	listing  []listed
	listedAt time.Duration
	listCost time.Duration
	newest   [2]int // the kernel's last pid at the last two listings
	details  map[procfs.ID]details

	shared   int64 // tmpfs usage when files were last looked for
	filling  map[int]tmpfsFile
	lastOpen map[procfs.ID]tmpfsFile
}

// listed is a command's processes as last listed.
type listed struct {
	id        int // negative for a peer
	line      string
	processes []procfs.Process
}

// details are the facts about a process that are too dear to read each time.
type details struct {
	name          string // exec changes it, and voids the rest
	size, rss     int64
	cpu, movedAt  time.Duration
	piped         bool // whether stdin and stdout have been read
	stdin, stdout uint64
	// inherited is what a forked child still shares with its parent.
	inherited int64
	recountAt time.Duration
}

func newSampler(proc procfs.FS, r registry) *sampler {
	return &sampler{proc: proc, registry: r, filling: map[int]tmpfsFile{}, lastOpen: map[procfs.ID]tmpfsFile{}}
}

// look reads every guarded process. Finding new ones may mean reading all of
// /proc, so that gets a hundredth of the time, a tenth when it is tense,
// and less while nothing forks.
func (s *sampler) look(watches []*Watch, now time.Duration, tense bool) []policy.Command {
	every := min(100*s.listCost, 500*time.Millisecond)
	newest := s.proc.LastPID()
	switch {
	case tense:
		every = min(10*s.listCost, 20*time.Millisecond)
	case newest != 0 && s.newest == [2]int{newest, newest}: // one listing can miss a fork that is under way
		every = 2 * time.Second
	}
	unlisted := func(w *Watch) bool {
		return !slices.ContainsFunc(s.listing, func(l listed) bool { return l.id == w.id })
	}
	fresh := now-s.listedAt >= every || slices.ContainsFunc(watches, unlisted)
	if fresh {
		began := time.Now()
		s.listing = s.list(watches)
		s.listedAt, s.listCost, s.newest = now, time.Since(began), [2]int{s.newest[1], newest}
	}

	commands := make([]policy.Command, 0, len(s.listing))
	kept := make(map[procfs.ID]details, len(s.details))
	for _, l := range s.listing {
		if l.id > 0 && !slices.ContainsFunc(watches, func(w *Watch) bool { return w.id == l.id }) {
			continue
		}
		commands = append(commands, policy.Command{
			ID: l.id, Line: l.line, Peer: l.id < 0, Processes: s.measure(l.processes, moment{now, fresh, tense, kept}),
		})
	}
	s.details = kept
	return commands
}

// list gives each process to its nearest guard. Guards nest when
// bulkhead-shell starts the agent, or a command runs `bulkhead run`.
func (s *sampler) list(watches []*Watch) []listed {
	var listing []listed
	ceded := map[procfs.ID]bool{}
	if peers := s.registry.peers(); len(peers) > 0 {
		tree := s.proc.Tree()
		for _, peer := range peers {
			ceded[peer.ID] = true
		}
		for _, peer := range peers {
			theirs := descendants(tree, peer, func(p procfs.Process) bool { return ceded[p.ID] || p.PID == os.Getpid() })
			listing = append(listing, listed{-peer.PID, "peer " + strconv.Itoa(peer.PID), theirs})
		}
		for _, l := range listing {
			for _, p := range l.processes {
				ceded[p.ID] = true
			}
		}
	}
	for _, w := range watches {
		ours := slices.DeleteFunc(slices.Clone(w.command.Processes()), func(p procfs.Process) bool { return ceded[p.ID] })
		listing = append(listing, listed{w.id, w.command.Line, ours})
	}
	return listing
}

// descendants leaves out the subtrees that prune selects.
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

// moment is what one look shares among its measurements.
type moment struct {
	now          time.Duration
	fresh, tense bool
	kept         map[procfs.ID]details
}

func (s *sampler) measure(listed []procfs.Process, m moment) []policy.Process {
	names := make(map[int]string, len(listed))
	for _, p := range listed {
		names[p.PID] = p.Name
	}
	measured := make([]policy.Process, 0, len(listed))
	for _, p := range listed {
		var err error
		if !m.fresh {
			p, err = s.proc.Reread(p.ID)
		}
		if err != nil || p.Ended() {
			continue
		}
		d := s.detail(p, names[p.Parent] == p.Name, m.now)
		// A threaded worker that has just stopped growing may only be waiting
		// for a processor, behind a first thread that sleeps.
		if still := m.now - d.movedAt; m.tense && p.State == procfs.Sleeping && p.Threads > 1 &&
			still > 0 && still < 2*time.Second && s.proc.AnyRunning(p.PID) {
			p.State = procfs.Running
		}
		m.kept[p.ID] = d
		measured = append(measured, policy.Process{Process: p, Size: max(0, d.size-d.inherited), Stdin: d.stdin, Stdout: d.stdout})
	}
	return measured
}

// detail brings a process's details up to date. Forked means that it has its parent's name.
func (s *sampler) detail(p procfs.Process, forked bool, now time.Duration) details {
	d, seen := s.details[p.ID]
	if d.name != p.Name {
		d, seen = details{name: p.Name}, false
	}
	// Near the limit RSS can stand still while the heap displaces mapped files,
	// but not without the process running.
	if !seen || p.RSS != d.rss || p.CPU != d.cpu {
		size, ok := s.proc.Footprint(p.PID)
		if !ok {
			size = p.RSS
		}
		if size != d.size {
			d.movedAt = now
		}
		d.size, d.rss, d.cpu = size, p.RSS, p.CPU
	}
	if seen && !d.piped { // by now a shell has done its redirections
		d.piped, d.stdin, d.stdout = true, s.proc.Pipe(p.PID, 0), s.proc.Pipe(p.PID, 1)
	}
	if forked || d.inherited > 0 {
		s.countInherited(&d, p.PID, seen, now)
	}
	return d
}

// countInherited keeps eight forks of a 200 MiB Python from counting as 1.8 GiB.
func (s *sampler) countInherited(d *details, pid int, seen bool, now time.Duration) {
	const slight = 2 << 20
	switch {
	case !seen: // it may be about to exec, and borrowing its parent's memory until then
		d.inherited = d.size
	case d.inherited >= slight && now >= d.recountAt:
		began := time.Now()
		d.inherited = 0
		if own, ok := s.proc.Unshared(pid); ok {
			d.inherited = max(0, d.size-own)
		}
		d.recountAt = now + min(max(100*time.Since(began), 50*time.Millisecond), 2*time.Second)
	}
}
