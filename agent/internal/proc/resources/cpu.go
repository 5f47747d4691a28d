package resources

import (
	"fmt"
	"runtime"
	"strings"
)

// CPU describes the processors and how busy they were.
type CPU struct {
	Logical, Physical int
	// Quota is how many processors' worth of time this container may use.
	Quota float64
	// Percent is of Quota. PerCPU and Load describe the whole machine.
	Percent float64
	PerCPU  []float64
	Load    [3]float64
}

// CPUQuota returns how many processors' worth of time this container may use. It reads the
// files itself, because containerd/cgroups can set a quota but not read one.
func (m *Meter) CPUQuota() float64 {
	quota := float64(runtime.NumCPU())
	for _, c := range m.cgroups.cpu.withAncestors() {
		dir := c.dir()
		setting := readText(dir, "cpu.max")
		if c.version == 1 {
			setting = append(readText(dir, "cpu.cfs_quota_us"), readText(dir, "cpu.cfs_period_us")...)
		}
		var allowed, period float64 // "max" and -1 mean no quota
		if _, err := fmt.Sscan(string(setting), &allowed, &period); err == nil && allowed > 0 && period > 0 {
			quota = min(quota, allowed/period)
		}
	}
	return quota
}

// ticks is one processor's line in /proc/stat.
type ticks struct{ busy, idle float64 }

func (m *Meter) cpuTicks() []ticks {
	var all []ticks
	for line := range strings.Lines(string(readText(m.proc("stat")))) {
		var cpu int
		var user, nice, system, idle, iowait, irq, softirq, steal float64
		if _, err := fmt.Sscanf(line, "cpu%d %f %f %f %f %f %f %f %f",
			&cpu, &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal); err == nil && line[3] != ' ' {
			all = append(all, ticks{busy: user + nice + system + irq + softirq + steal, idle: idle + iowait})
		}
	}
	return all
}

// cpuSince measures processor use since an earlier reading. Percent is the machine's average,
// which the caller replaces if the cgroup has its own figure.
func (m *Meter) cpuSince(before []ticks) CPU {
	now := m.cpuTicks()
	cpu := CPU{Logical: max(len(now), 1), Quota: m.CPUQuota(), PerCPU: make([]float64, len(now))}
	for i := range min(len(before), len(now)) {
		if busy := now[i].busy - before[i].busy; busy > 0 {
			cpu.PerCPU[i] = 100 * busy / (busy + max(0, now[i].idle-before[i].idle))
			cpu.Percent += cpu.PerCPU[i] / float64(len(now))
		}
	}
	if cpu.Physical = m.physicalCores(); cpu.Physical == 0 {
		cpu.Physical = cpu.Logical
	}
	_, _ = fmt.Sscan(string(readText(m.proc("loadavg"))), &cpu.Load[0], &cpu.Load[1], &cpu.Load[2]) // They stay zero if the file is hidden.
	return cpu
}

// physicalCores counts the cores in /proc/cpuinfo. It returns 0 if that has no topology, as on
// arm64.
func (m *Meter) physicalCores() int {
	type core struct{ socket, id string }
	seen, socket := map[core]bool{}, ""
	for line := range strings.Lines(string(readText(m.proc("cpuinfo")))) {
		key, value, _ := strings.Cut(line, ":")
		switch strings.TrimSpace(key) {
		case "physical id":
			socket = value
		case "core id":
			seen[core{socket, value}] = true
		}
	}
	return len(seen)
}
