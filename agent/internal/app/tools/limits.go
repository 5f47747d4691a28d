package tools

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/internal/mcpserver"
)

const (
	// cpuWindow spans two periods of a container's CPU quota.
	cpuWindow = 200 * time.Millisecond
	// jobSize is the memory that one compiler or test worker is assumed to need.
	jobSize = 512 << 20
)

type resourcesArgs struct {
	DiskPath string `json:"disk_path,omitempty" doc:"A path on the file system to check for space (default: the first root)"`
}

type resourceReport struct {
	Status    string          `json:"status"`
	Timestamp time.Time       `json:"timestamp"`
	Alert     *resourceAlert  `json:"alert,omitempty"`
	Alerts    []resourceAlert `json:"alerts"`
	SafeJobs  int             `json:"safe_parallel_jobs"`
	Memory    memoryReport    `json:"memory"`
	Largest   []processReport `json:"largest_processes"`
	Pids      pidsReport      `json:"pids"`
	Disk      diskReport      `json:"disk"`
	Host      hostReport      `json:"host"`
	CPU       cpuReport       `json:"cpu"`
}

type hostReport struct {
	Platform string `json:"platform"`
	Logical  int    `json:"logical_cpus"`
	Physical int    `json:"physical_cpus"`
}

// memoryReport is the memory part of the result. The fields up to SwapUsedPercent describe the
// host, and those from Effective to SharedBytes describe the tightest limit.
type memoryReport struct {
	Total           string        `json:"total"`
	TotalBytes      int64         `json:"total_bytes"`
	Available       string        `json:"available"`
	AvailableBytes  int64         `json:"available_bytes"`
	UsedPercent     float64       `json:"used_percent"`
	SwapUsedPercent float64       `json:"swap_used_percent"`
	Effective       string        `json:"effective_available"`
	EffectiveBytes  int64         `json:"effective_available_bytes"`
	LimitedBy       string        `json:"limited_by"`
	Cache           string        `json:"reclaimable_cache"`
	CacheBytes      int64         `json:"reclaimable_cache_bytes"`
	Shared          string        `json:"shared"`
	SharedBytes     int64         `json:"shared_bytes"`
	CgroupVersion   *int          `json:"cgroup_version"`
	Limit           *string       `json:"cgroup_limit"`
	LimitBytes      *int64        `json:"cgroup_limit_bytes"`
	Usage           *string       `json:"cgroup_usage"`
	UsageBytes      *int64        `json:"cgroup_usage_bytes"`
	Peak            *string       `json:"cgroup_peak"`
	PeakBytes       *int64        `json:"cgroup_peak_bytes"`
	Stalls          *stallsReport `json:"pressure_stalls"`
	Kills           *int64        `json:"oom_kills"`
	Server          string        `json:"this_server_rss"`
	ServerBytes     int64         `json:"this_server_rss_bytes"`
}

type stallsReport struct {
	Some float64 `json:"some_percent"`
	Full float64 `json:"full_percent"`
}

type processReport struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`
	Size  string `json:"memory"`
	Bytes int64  `json:"memory_bytes"`
}

type pidsReport struct {
	Current *int64 `json:"current"`
	Limit   *int   `json:"limit"`
}

type cpuReport struct {
	Percent float64    `json:"percent"`
	Quota   float64    `json:"quota_cpus"`
	Load    [3]float64 `json:"load_average_1_5_15"`
	PerCPU  []float64  `json:"per_cpu_percent"`
}

type diskReport struct {
	Path        string  `json:"path"`
	Total       string  `json:"total"`
	TotalBytes  int64   `json:"total_bytes"`
	Free        string  `json:"free"`
	FreeBytes   int64   `json:"free_bytes"`
	UsedPercent float64 `json:"used_percent"`
}

// ResourceLimits declares inspect_resource_limits. A relative disk_path starts at workspace.
func ResourceLimits(g *memguard.Guard, workspace string, thresholds Thresholds) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name: "inspect_resource_limits",
		Description: "Report the memory, CPU and disk that this container can really use, its largest processes and a safe number of parallel jobs. " +
			"Call it before a heavy build or test run. If status is not ok, follow the alerts' recommended_actions.",
		JSONErrors: true,
	}, func(ctx context.Context, _ *mcpserver.Call, args resourcesArgs) (mcpserver.Reply, error) {
		path := args.DiskPath
		if !filepath.IsAbs(path) {
			path = filepath.Join(workspace, path)
		}
		disk, err := resources.DiskAt(path)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		snapshot, err := g.Meter().Snapshot(ctx, cpuWindow)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		tightest := g.Memory()
		report := resourceReport{
			Timestamp: time.Now().UTC().Truncate(time.Second),
			SafeJobs:  memguard.SafeJobs(tightest, snapshot.CPU.Quota, jobSize),
			Memory:    reportMemory(g.Meter(), snapshot, tightest),
			Largest:   []processReport{},
			Pids:      pidsReport{snapshot.CgroupStats.Tasks, nilIfZero(g.Meter().ProcessLimit())},
			Disk:      diskReport{path, resources.Size(disk.Total), disk.Total, resources.Size(disk.Free), disk.Free, percentOf(disk.Used, disk.Used+disk.Free)},
			Host:      hostReport{runtime.GOOS, snapshot.CPU.Logical, snapshot.CPU.Physical},
			CPU:       cpuReport{roundToTenth(snapshot.CPU.Percent), snapshot.CPU.Quota, snapshot.CPU.Load, snapshot.CPU.PerCPU},
		}
		for i, percent := range report.CPU.PerCPU {
			report.CPU.PerCPU[i] = roundToTenth(percent)
		}
		for _, p := range g.Largest(5) {
			report.Largest = append(report.Largest, processReport{p.PID, p.Name, resources.Size(p.Size), p.Size})
		}
		report.addAlerts(thresholds, tightest)
		return mcpserver.JSON(report)
	})
}

func reportMemory(meter *resources.Meter, snapshot resources.Snapshot, tightest resources.Memory) memoryReport {
	host := snapshot.Host
	self, _ := procfs.System.Read(os.Getpid()) // The size stays zero if /proc hides this process.
	report := memoryReport{
		Total: resources.Size(host.Limit), TotalBytes: host.Limit,
		Available: resources.Size(host.Headroom()), AvailableBytes: host.Headroom(),
		UsedPercent:     percentOf(host.Used, host.Limit),
		SwapUsedPercent: percentOf(snapshot.SwapTotal-snapshot.SwapFree, snapshot.SwapTotal),
		Effective:       resources.Size(tightest.Headroom()), EffectiveBytes: tightest.Headroom(), LimitedBy: Names().Sprintf("%s", tightest.LimitedBy),
		Cache: resources.Size(tightest.Cache), CacheBytes: tightest.Cache,
		Shared: resources.Size(tightest.Shared), SharedBytes: tightest.Shared,
		CgroupVersion: nilIfZero(meter.CgroupVersion()),
		UsageBytes:    snapshot.CgroupStats.Usage, PeakBytes: snapshot.CgroupStats.Peak,
		Server: resources.Size(self.RSS), ServerBytes: self.RSS,
	}
	if cgroup := snapshot.Cgroup; cgroup != nil {
		report.LimitBytes = &cgroup.Limit
		if cgroup.LimitedBy == resources.Parent || report.UsageBytes == nil { // A parent's limit is shown with the parent's usage.
			report.UsageBytes = new(cgroup.Used + cgroup.Cache)
		}
	}
	report.Limit, report.Usage, report.Peak = optionalSize(report.LimitBytes), optionalSize(report.UsageBytes), optionalSize(report.PeakBytes)
	if stalls := snapshot.CgroupStats.Stalls; stalls != nil {
		report.Stalls = &stallsReport{stalls.Some, stalls.Full}
	}
	if kills, counted := meter.KernelKills(); counted {
		report.Kills = &kills
	}
	return report
}

func optionalSize(bytes *int64) *string {
	if bytes == nil {
		return nil
	}
	return new(resources.Size(*bytes))
}

func nilIfZero(n int) *int {
	if n == 0 {
		return nil
	}
	return &n
}

func percentOf(part, whole int64) float64 {
	return roundToTenth(100 * float64(part) / float64(max(whole, 1)))
}

func roundToTenth(n float64) float64 { return math.Round(n*10) / 10 }
