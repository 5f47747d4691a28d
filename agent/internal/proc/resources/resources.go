// Package resources measures the memory, processors and disk that this process can
// really use: those of its container, where the usual sources describe the host.
//
// It needs no privilege and writes nothing, on cgroup v1 and v2. Meter.Memory is cheap enough
// to call every millisecond. Meter.Snapshot is for reports.
package resources

import (
	"path/filepath"
	"sync"

	"github.com/docker/go-units"

	"bulkhead/internal/fault"
)

// ProbeFailed means that the kernel's figures could not be read.
const ProbeFailed fault.Code = "RESOURCE_PROBE_FAILED"

// SystemRoot is the directory that holds the real /proc and /sys.
const SystemRoot = "/"

// Meter measures this process's container, or the host if there is none. It is safe for
// concurrent use.
type Meter struct {
	root    string
	cgroups hierarchy
	// killsWholeGroup is read once, since the runtime sets it before the container starts.
	killsWholeGroup bool

	mu      sync.Mutex // guards the files' buffers
	meminfo *kernelFile
	kills   *kernelFile
	levels  []memoryFiles // our memory cgroup, then each visible ancestor
}

// Open finds this process's cgroups under root, which is SystemRoot or a fixture.
// Where there are none, the meter describes the host.
func Open(root string) (*Meter, error) {
	m := &Meter{root: root, cgroups: locate(root)}
	if m.meminfo = openKernelFile(m.proc("meminfo")); m.meminfo == nil {
		return nil, fault.New(ProbeFailed, "cannot read %s", m.proc("meminfo")).
			Next("Mount the proc file system at /proc.")
	}
	for _, c := range m.cgroups.memory.withAncestors() {
		if l, ok := openMemoryFiles(c.dir(), c.version); ok {
			m.levels = append(m.levels, l)
			if n, _ := readText(l.dir, "memory.oom.group").number(); n == 1 {
				m.killsWholeGroup = true
			}
		}
	}
	if len(m.levels) > 0 {
		m.kills = openKernelFile(filepath.Join(m.levels[0].dir, m.levels[0].names.events))
	} else {
		m.kills = openKernelFile(m.proc("vmstat"))
	}
	return m, nil
}

// Close releases the files that the meter keeps open.
func (m *Meter) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	closeKernelFiles(m.meminfo, m.kills)
	for _, l := range m.levels {
		closeKernelFiles(l.limit, l.high, l.usage, l.stat, l.kernel, l.swapLimit, l.swapUsage)
	}
}

// CgroupVersion is 1 or 2, or 0 where no memory cgroup can be seen.
func (m *Meter) CgroupVersion() int {
	if len(m.levels) == 0 {
		return 0
	}
	return m.cgroups.memory.version
}

// KernelKills counts the OOM kills in our cgroup, or on the host if we have none. Linux counts
// them since 4.13. The guard asks twice for every command, so the file is kept open.
func (m *Meter) KernelKills() (n int64, counted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kills.read().lookup("oom_kill")
}

// ProcessLimit is the most tasks that the container may hold, or 0 for any number.
func (m *Meter) ProcessLimit() int {
	var limit uint64
	for _, c := range m.cgroups.pids.withAncestors() {
		if _, n := readPids(c); n != 0 && (limit == 0 || n < limit) {
			limit = n
		}
	}
	return int(limit)
}

func (m *Meter) proc(name string) string { return filepath.Join(m.root, "proc", name) }

// Size formats a number of bytes for people, such as "300.0 MiB".
func Size(bytes int64) string {
	return units.CustomSize("%.1f %s", float64(bytes), 1024, []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"})
}
