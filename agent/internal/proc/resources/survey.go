package resources

import (
	"context"
	"fmt"
	"time"

	"github.com/containerd/cgroups/v3/cgroup1"
	stats1 "github.com/containerd/cgroups/v3/cgroup1/stats"
	"github.com/containerd/cgroups/v3/cgroup2"
	stats2 "github.com/containerd/cgroups/v3/cgroup2/stats"

	"bulkhead/internal/fault"
)

// Survey is the full picture of memory and processors.
type Survey struct {
	Host Memory
	// Cgroup is the tightest cgroup that has a limit, or nil.
	Cgroup              *Memory
	SwapTotal, SwapFree int64
	Account             Account
	CPU                 CPU
}

// Account is our cgroup's own bookkeeping. What this kernel does not keep is nil.
type Account struct {
	// Charged is all memory, cache included, and Peak the most that it has been.
	Charged, Peak *int64
	Tasks         *int64
	Stalls        *Stalls

	cpuTime *time.Duration
}

// Stalls is the percentage of the last ten seconds in which some, or all,
// runnable tasks were waiting for memory.
type Stalls struct{ Some, Full float64 }

// Survey measures everything. It takes window, over which processor use is averaged.
func (m *Meter) Survey(ctx context.Context, window time.Duration) (Survey, error) {
	started, ticks := time.Now(), m.cpuTicks()
	before := m.account()
	select {
	case <-ctx.Done():
		return Survey{}, fault.New(fault.Cancelled, "the measurement was cancelled").Next("Ask again.")
	case <-time.After(window):
	}
	s := Survey{Account: m.account()}
	s.CPU = m.cpuSince(ticks)
	if before.cpuTime != nil && s.Account.cpuTime != nil {
		spent := *s.Account.cpuTime - *before.cpuTime
		s.CPU.Percent = min(100, 100*spent.Seconds()/time.Since(started).Seconds()/s.CPU.Quota)
	}

	host, cgroup, limited := m.bounds()
	if host.Limit == 0 {
		return Survey{}, fault.New(ProbeFailed, "%s gives no MemTotal", m.proc("meminfo")).
			Next("Check that /proc is the kernel's proc file system.")
	}
	if s.Host = host; limited {
		s.Cgroup = &cgroup
	} else if s.Account.Stalls == nil {
		s.Account.Stalls = m.hostStalls()
	}
	s.SwapTotal, s.SwapFree = readText(m.proc("meminfo")).field("SwapTotal:")<<10, host.Swap
	return s, nil
}

// account asks each controller by itself, so that a missing one costs only its own figures.
func (m *Meter) account() Account {
	var a Account
	m.accountV2(&a)
	m.accountV1(&a)
	return a
}

func (m *Meter) accountV1(a *Account) {
	var stats stats1.Metrics
	if c := m.cgroups.memory; c.version == 1 {
		memory := cgroup1.NewMemory(c.mount, cgroup1.IgnoreModules("memsw", "kmem", "kmem.tcp"))
		if memory.Stat(v1Path(c), &stats) == nil {
			a.Charged, a.Peak = figure(stats.Memory.Usage.Usage), figure(stats.Memory.Usage.Max)
		}
	}
	if c := m.cgroups.pids; c.version == 1 && cgroup1.NewPids(c.mount).Stat(v1Path(c), &stats) == nil {
		a.Tasks = figure(stats.Pids.Current)
	}
	stats.CPU = &stats1.CPUStat{Usage: &stats1.CPUUsage{}}
	if c := m.cgroups.cpuacct; c.version == 1 && cgroup1.NewCpuacct(c.mount).Stat(v1Path(c), &stats) == nil {
		a.cpuTime = new(time.Duration(stats.CPU.Usage.Total))
	}
}

// v1Path steps back out of the directory that the library adds to a mount
// point: it assumes the controller's own name, which "cpu,cpuacct" is not.
func v1Path(c cgroup) string { return ".." + c.path }

func (m *Meter) accountV2(a *Account) {
	c := m.cgroups.unified
	if c.version != 2 {
		return
	}
	group, err := cgroup2.Load(c.path, cgroup2.WithMountpoint(c.mount))
	if err != nil {
		return
	}
	stats, err := group.StatFiltered(cgroup2.StatMemory | cgroup2.StatCPU | cgroup2.StatPids)
	if err != nil {
		return
	}
	a.Charged, a.Peak = figure(stats.Memory.Usage), figure(stats.Memory.MaxUsage)
	a.Tasks, a.Stalls = figure(stats.Pids.Current), stallsOf(stats.Memory.PSI)
	if stats.CPU.UsageUsec > 0 {
		a.cpuTime = new(time.Duration(stats.CPU.UsageUsec) * time.Microsecond)
	}
}

// figure tells a missing file, which the library reads as zero, from a
// measurement. A cgroup that holds this process has no true zero among these.
func figure(n uint64) *int64 {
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
