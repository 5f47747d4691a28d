package resources

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/containerd/cgroups/v3/cgroup1"
	stats1 "github.com/containerd/cgroups/v3/cgroup1/stats"
	"github.com/containerd/cgroups/v3/cgroup2"
	stats2 "github.com/containerd/cgroups/v3/cgroup2/stats"

	"bulkhead/internal/fault"
)

// Snapshot holds every figure on memory and processors.
type Snapshot struct {
	Host Memory
	// Cgroup is the tightest cgroup that has a limit, or nil.
	Cgroup              *Memory
	SwapTotal, SwapFree int64
	CgroupStats         CgroupStats
	CPU                 CPU
}

// CgroupStats are the statistics of our own cgroup, as containerd/cgroups reads them. A figure
// that this kernel does not keep is nil.
type CgroupStats struct {
	// Usage is all memory, cache included, and Peak the most that it has been.
	Usage, Peak *int64
	Tasks       *int64
	Stalls      *Stalls

	cpuTime *time.Duration
}

// Stalls is the percentage of the last ten seconds in which some, or all,
// runnable tasks were waiting for memory.
type Stalls struct{ Some, Full float64 }

// Snapshot measures everything. It blocks for window, over which it averages processor use.
func (m *Meter) Snapshot(ctx context.Context, window time.Duration) (Snapshot, error) {
	started, ticks := time.Now(), m.cpuTicks()
	before := m.cgroupStats()
	select {
	case <-ctx.Done():
		return Snapshot{}, fault.New(fault.Cancelled, "the measurement was cancelled").Next("Ask again.")
	case <-time.After(window):
	}
	s := Snapshot{CgroupStats: m.cgroupStats()}
	s.CPU = m.cpuSince(ticks)
	if before.cpuTime != nil && s.CgroupStats.cpuTime != nil {
		spent := *s.CgroupStats.cpuTime - *before.cpuTime
		s.CPU.Percent = min(100, 100*spent.Seconds()/time.Since(started).Seconds()/s.CPU.Quota)
	}

	host, cgroup, limited := m.readLimits()
	if host.Limit == 0 {
		return Snapshot{}, fault.New(ProbeFailed, "%s gives no MemTotal", m.proc("meminfo")).
			Next("Check that /proc is the kernel's proc file system.")
	}
	if s.Host = host; limited {
		s.Cgroup = &cgroup
	} else if s.CgroupStats.Stalls == nil {
		s.CgroupStats.Stalls = m.hostStalls()
	}
	s.SwapTotal, s.SwapFree = readText(m.proc("meminfo")).field("SwapTotal:")<<10, host.Swap
	return s, nil
}

// cgroupStats reads each controller separately, so that a missing one loses only its own
// figures.
func (m *Meter) cgroupStats() CgroupStats {
	var a CgroupStats
	m.addV2Stats(&a)
	m.addV1Stats(&a)
	tasks, _ := readPids(m.cgroups.pids)
	a.Tasks = nilIfZero(tasks)
	return a
}

func (m *Meter) addV1Stats(a *CgroupStats) {
	var stats stats1.Metrics
	if c := m.cgroups.memory; c.version == 1 {
		memory := cgroup1.NewMemory(c.mount, cgroup1.IgnoreModules("memsw", "kmem", "kmem.tcp"))
		if memory.Stat(v1Path(c), &stats) == nil {
			a.Usage, a.Peak = nilIfZero(stats.Memory.Usage.Usage), nilIfZero(stats.Memory.Usage.Max)
		}
	}
	stats.CPU = &stats1.CPUStat{Usage: &stats1.CPUUsage{}}
	if c := m.cgroups.cpuacct; c.version == 1 && cgroup1.NewCpuacct(c.mount).Stat(v1Path(c), &stats) == nil {
		a.cpuTime = new(time.Duration(stats.CPU.Usage.Total))
	}
}

// v1Path returns the path to give to a v1 controller of containerd/cgroups. The library
// appends the controller's name to the mount point, which is wrong for "cpu,cpuacct", so the
// path starts with ".." to undo that.
func v1Path(c cgroup) string { return ".." + c.path }

func (m *Meter) addV2Stats(a *CgroupStats) {
	c := m.cgroups.unified
	if c.version != 2 {
		return
	}
	stats, err := statV2(c, cgroup2.StatMemory|cgroup2.StatCPU)
	if err != nil {
		return
	}
	a.Usage, a.Peak = nilIfZero(stats.Memory.Usage), nilIfZero(stats.Memory.MaxUsage)
	a.Stalls = stallsOf(stats.Memory.PSI)
	if stats.CPU.UsageUsec > 0 {
		a.cpuTime = new(time.Duration(stats.CPU.UsageUsec) * time.Microsecond)
	}
}

func statV2(c cgroup, mask cgroup2.StatMask) (*stats2.Metrics, error) {
	group, err := cgroup2.Load(c.path, cgroup2.WithMountpoint(c.mount))
	if err != nil {
		return nil, err
	}
	return group.StatFiltered(mask)
}

// readPids returns a cgroup's number of tasks and its limit on them. Each is zero
// if the cgroup has none.
func readPids(c cgroup) (current, limit uint64) {
	switch c.version {
	case 1:
		var stats stats1.Metrics
		if cgroup1.NewPids(c.mount).Stat(v1Path(c), &stats) == nil {
			current, limit = stats.Pids.Current, stats.Pids.Limit
		}
	case 2:
		if stats, err := statV2(c, cgroup2.StatPids); err == nil {
			current, limit = stats.Pids.Current, stats.Pids.Limit
		}
	}
	if limit == math.MaxUint64 { // The file says "max".
		limit = 0
	}
	return current, limit
}

// nilIfZero returns nil for zero, which is what the library reports for a missing file. None
// of these figures can really be zero in a cgroup that holds this process.
func nilIfZero(n uint64) *int64 {
	if n == 0 {
		return nil
	}
	return new(int64(n))
}

func stallsOf(psi *stats2.PSIStats) *Stalls {
	if psi == nil {
		return nil
	}
	return &Stalls{Some: psi.GetSome().GetAvg10(), Full: psi.GetFull().GetAvg10()}
}

func (m *Meter) hostStalls() *Stalls {
	var s Stalls
	var skip string
	_, err := fmt.Sscanf(string(readText(m.proc("pressure/memory"))), "some avg10=%f %s %s %s\nfull avg10=%f",
		&s.Some, &skip, &skip, &skip, &s.Full)
	if err != nil {
		return nil
	}
	return &s
}
