package tools

import (
	"fmt"

	"bulkhead/agent/internal/proc/resources"
)

// Thresholds are where inspect_resource_limits raises its alerts.
type Thresholds struct {
	Memory, Disk int64 // bytes left
	CPUPercent   float64
}

// Past either share of time lost to waiting for memory, a container is
// thrashing. The kernel may never kill, since reclaim keeps succeeding.
const fullStallPercent, someStallPercent = 20, 50

type resourceAlert struct {
	Code          string   `json:"code"`
	Severity      string   `json:"severity"`
	Message       string   `json:"message"`
	Available     *int64   `json:"available_bytes,omitempty"`
	Free          *int64   `json:"free_bytes,omitempty"`
	Threshold     *int64   `json:"threshold_bytes,omitempty"`
	CgroupLimited *bool    `json:"cgroup_limited,omitempty"`
	Actions       []string `json:"recommended_actions"`
}

// judge adds the alerts, gravest first, and the status that follows from them.
func (r *resourceReport) judge(thresholds Thresholds, tightest resources.Memory) {
	r.Alerts = []resourceAlert{}
	relief := []string{
		fmt.Sprintf("Run at most %[1]d heavy job(s) at once (-j%[1]d, -p %[1]d, --maxWorkers=%[1]d).", r.SafeJobs),
		"Stop the servers, watchers and jobs that you no longer need; see largest_processes.",
	}
	if tightest.Headroom() < thresholds.Memory {
		r.Alerts = append(r.Alerts, lowMemoryAlert(tightest, thresholds.Memory, relief))
	}
	if stalls := r.Memory.Stalls; stalls != nil && (stalls.Full >= fullStallPercent || stalls.Some >= someStallPercent) {
		r.Alerts = append(r.Alerts, resourceAlert{
			Code: "MEMORY_PRESSURE", Severity: "critical", Actions: relief,
			Message: fmt.Sprintf("Processes waited for memory during %.0f%% of the last 10 seconds, and all of them at once during %.0f%%. Work is being slowed even if nothing is killed.", stalls.Some, stalls.Full),
		})
	}
	critical := len(r.Alerts)
	if r.Disk.FreeBytes < thresholds.Disk {
		r.Alerts = append(r.Alerts, resourceAlert{
			Code: "LOW_DISK_SPACE", Severity: "high", Free: &r.Disk.FreeBytes, Threshold: &thresholds.Disk,
			Message: fmt.Sprintf("Only %s of disk is free (threshold %s).", r.Disk.Free, resources.Size(thresholds.Disk)),
			Actions: []string{"Delete build output, caches and logs before installing or building; optimize_workspace_context finds them."},
		})
	}
	if r.CPU.Percent >= thresholds.CPUPercent {
		r.Alerts = append(r.Alerts, resourceAlert{
			Code: "HIGH_CPU_LOAD", Severity: "medium",
			Message: fmt.Sprintf("%.1f%% of %g CPU(s) is in use (threshold %g%%).", r.CPU.Percent, r.CPU.Quota, thresholds.CPUPercent),
			Actions: []string{"Let running work finish before starting more, and allow longer timeouts meanwhile."},
		})
	}
	switch {
	case critical > 0:
		r.Status, r.Alert = "warning", &r.Alerts[0]
	case len(r.Alerts) > 0:
		r.Status = "degraded"
	default:
		r.Status = "ok"
	}
}

func lowMemoryAlert(m resources.Memory, threshold int64, relief []string) resourceAlert {
	alert := resourceAlert{
		Code: "NEAR_OOM_THRESHOLD", Severity: "critical", Available: new(m.Headroom()), Threshold: &threshold,
		CgroupLimited: new(m.Bound == resources.Container || m.Bound == resources.Parent), Actions: relief,
		Message: fmt.Sprintf("Only %s of memory is available (threshold %s).", resources.Size(m.Headroom()), resources.Size(threshold)),
	}
	if m.Limit < threshold+threshold/2 {
		alert.Message += fmt.Sprintf(" The limit of %s is itself only %s, so this alert shows even under a light load; %s of it is in use.",
			m.Bound, resources.Size(m.Limit), resources.Size(m.Used))
	}
	if m.MuchIsShared() {
		alert.Message += fmt.Sprintf(" Shared memory and tmpfs files hold %s.", resources.Size(m.Shared))
		alert.Actions = append([]string{"Delete what you no longer need from /dev/shm and other tmpfs mounts."}, relief...)
	}
	return alert
}
