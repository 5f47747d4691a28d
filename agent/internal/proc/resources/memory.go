package resources

import (
	"path/filepath"

	"bulkhead/internal/fault"
)

// These are the things that can limit memory. Each fits the phrase "the limit of ...".
const (
	Container fault.Term = "the container"
	Parent    fault.Term = "a parent cgroup"
	Host      fault.Term = "the machine"
	Budget    fault.Term = "the memory budget"
)

// Memory is one limit and the usage that counts toward it, in bytes.
type Memory struct {
	// LimitedBy is Container, Parent, Host or Budget.
	LimitedBy fault.Term
	Limit     int64
	// Used is what the kernel cannot take back. It leaves Cache out.
	Used int64
	// Cache is file cache, active and inactive, and the kernel's own caches.
	Cache int64
	// Shared is the part of Used that is tmpfs files and shared memory.
	Shared int64
	// Swap is how much could still be swapped out once the limit is reached.
	Swap int64
	// KillsWholeGroup means that one kill by the kernel ends every process in the container, as
	// Kubernetes arranges with memory.oom.group.
	KillsWholeGroup bool
}

// Headroom is how much more can be used without swapping.
func (m Memory) Headroom() int64 { return max(0, m.Limit-m.Used) }

// SharedIsSignificant reports whether enough memory is in tmpfs files to mention them as a
// cause. No list of processes would show them.
func (m Memory) SharedIsSignificant() bool { return m.Shared > m.Used/4 }

// Tighter returns whichever has less headroom, and m if they are equal.
func (m Memory) Tighter(other Memory) Memory {
	if other.Headroom() < m.Headroom() {
		return other
	}
	return m
}

// Memory returns the tightest of our cgroup, each visible ancestor (its own
// limit against its own usage) and the host.
func (m *Meter) Memory() Memory {
	tightest, cgroup, limited := m.readLimits()
	if limited {
		tightest = cgroup.Tighter(tightest)
	}
	tightest.KillsWholeGroup = m.killsWholeGroup
	return tightest
}

// readLimits reads the limits afresh, since `docker update` can change them.
func (m *Meter) readLimits() (host, tightest Memory, limited bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	info := m.meminfo.read()
	host = Memory{
		LimitedBy: Host,
		Limit:     info.field("MemTotal:") << 10,
		Cache:     (info.field("Active(file):") + info.field("Inactive(file):") + info.field("SReclaimable:")) << 10,
		Shared:    info.field("Shmem:") << 10,
		Swap:      info.field("SwapFree:") << 10,
	}
	host.Used = host.Limit - info.field("MemAvailable:")<<10

	swap := host.Swap
	for i, l := range m.levels {
		if swap > 0 {
			swap = min(swap, l.swapLeft())
		}
		limit, ok := l.effectiveLimit()
		if !ok {
			continue
		}
		memory := l.measure(limit)
		if i > 0 {
			memory.LimitedBy = Parent
		}
		if !limited {
			tightest, limited = memory, true
		}
		tightest = tightest.Tighter(memory)
	}
	tightest.Swap = swap
	return host, tightest, limited
}

// unlimited is below every spelling of "no limit" on v1, which is the largest
// int64 rounded down to a page.
const unlimited = 1 << 62

// fileNames is how one cgroup version spells the files and figures.
type fileNames struct {
	limit, usage, events, swapLimit, swapUsage string
	activeFile, inactiveFile, shared           string
}

func namesOf(version int) fileNames {
	if version == 1 {
		return fileNames{
			"memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control",
			"memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes",
			"total_active_file", "total_inactive_file", "total_shmem",
		}
	}
	return fileNames{
		"memory.max", "memory.current", "memory.events", "memory.swap.max", "memory.swap.current",
		"active_file", "inactive_file", "shmem",
	}
}

// memoryFiles are the open memory files of one cgroup. The guard reads them as often as every
// millisecond, so they bypass containerd/cgroups, whose Stat opens a dozen files and takes
// longer than that.
type memoryFiles struct {
	dir                  string
	version              int
	names                fileNames
	limit, usage, stat   *kernelFile
	swapLimit, swapUsage *kernelFile
	high                 *kernelFile // v2 only
	kernel               *kernelFile // v1 only
	inherited            int64       // v1 only: an ancestor's limit that is below ours
}

// openMemoryFiles fails where the cgroup does not account for memory, as at the root of v2.
func openMemoryFiles(dir string, version int) (memoryFiles, bool) {
	open := func(name string) *kernelFile { return openKernelFile(filepath.Join(dir, name)) }
	l := memoryFiles{dir: dir, version: version, names: namesOf(version), inherited: unlimited}
	if l.usage = open(l.names.usage); l.usage == nil {
		return memoryFiles{}, false
	}
	l.limit, l.stat = open(l.names.limit), open("memory.stat")
	l.swapLimit, l.swapUsage = open(l.names.swapLimit), open(l.names.swapUsage)
	if version == 2 {
		l.high = open("memory.high")
		return l, true
	}
	l.kernel = open("memory.kmem.usage_in_bytes")
	own, _ := l.limit.read().number()
	if n, ok := l.stat.read().lookup("hierarchical_memory_limit"); ok && n < own {
		l.inherited = n
	}
	return l, true
}

// effectiveLimit returns the cgroup's limit, and false if it has none. memory.high counts as a
// limit: past it the kernel does not kill, but slows the whole cgroup to a crawl.
func (m memoryFiles) effectiveLimit() (int64, bool) {
	limit := m.inherited
	for _, f := range [...]*kernelFile{m.limit, m.high} {
		if n, ok := f.read().number(); ok {
			limit = min(limit, n)
		}
	}
	return limit, limit < unlimited
}

func (m memoryFiles) measure(limit int64) Memory {
	memory := Memory{LimitedBy: Container, Limit: limit}
	// The total and its parts are separate files. If a large file is cached or
	// deleted between the two readings, the difference looks like used memory.
	const tolerance, tries = 2 << 20, 3
	before, _ := m.usage.read().number()
	for range tries {
		stat := m.stat.read()
		files := stat.field(m.names.activeFile) + stat.field(m.names.inactiveFile)
		memory.Cache = files + m.kernelCache(stat)
		memory.Shared = stat.field(m.names.shared)
		after, _ := m.usage.read().number()
		memory.Used = max(0, min(before, after)-memory.Cache)
		if max(before-after, after-before) < tolerance {
			break
		}
		before = after
	}
	return memory
}

// kernelCache is the directory entries and inodes that the kernel would drop.
// One `find` can charge hundreds of megabytes of them.
func (m memoryFiles) kernelCache(stat fileText) int64 {
	if m.version == 2 {
		return stat.field("slab_reclaimable")
	}
	// v1 reports kernel memory only as one sum, so the part that cannot be reclaimed is
	// estimated. Page tables take 1/512 of what they map. Four times that, plus 4 MiB, also
	// covers stacks and tasks.
	kernel, _ := m.kernel.read().number()
	return max(0, kernel-stat.field("total_rss")/128-4<<20)
}

// swapLeft is how much more this cgroup may swap out.
func (m memoryFiles) swapLeft() int64 {
	limit, ok := m.swapLimit.read().number()
	if !ok || limit >= unlimited {
		return unlimited
	}
	used, _ := m.swapUsage.read().number()
	if m.version == 1 { // its files count memory and swap together
		memoryLimit, _ := m.limit.read().number()
		memoryUsed, _ := m.usage.read().number()
		limit, used = limit-memoryLimit, max(0, used-memoryUsed)
	}
	return max(0, limit-used)
}
