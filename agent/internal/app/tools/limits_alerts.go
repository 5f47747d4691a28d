package tools

import (
	"fmt"

	"bulkhead/agent/internal/proc/resources"
)

// Thresholds are the levels at which inspect_resource_limits raises its alerts.
type Thresholds struct {
	Memory, Disk int64 // bytes left
	CPUPercent   float64
}

// A container that spends either percentage of its time waiting for memory is thrashing. The
// kernel may never kill anything then, because reclaim keeps succeeding.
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

// addAlerts adds the alerts, most severe first, and sets the status that follows from them.
func (r *resourceReport) addAlerts(thresholds Thresholds, tightest resources.Memory) {
	r.Alerts = []resourceAlert{}
	freeMemoryActions := []string{
		fmt.Sprintf("Run at most %[1]d heavy job(s) at once (-j%[1]d, -p %[1]d, --maxWorkers=%[1]d).", r.SafeJobs),
		"Stop the servers, watchers and jobs that you no longer need; see largest_processes.",
	}
	if tightest.Headroom() < thresholds.Memory {
		r.Alerts = append(r.Alerts, lowMemoryAlert(tightest, thresholds.Memory, freeMemoryActions))
	}
	if stalls := r.Memory.Stalls; stalls != nil && (stalls.Full >= fullStallPercent || stalls.Some >= someStallPercent) {
		r.Alerts = append(r.Alerts, resourceAlert{
			Code: "MEMORY_PRESSURE", Severity: "critical", Actions: freeMemoryActions,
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

func lowMemoryAlert(m resources.Memory, threshold int64, freeMemoryActions []string) resourceAlert {
	alert := resourceAlert{
		Code: "NEAR_OOM_THRESHOLD", Severity: "critical", Available: new(m.Headroom()), Threshold: &threshold,
		CgroupLimited: new(m.LimitedBy == resources.Container || m.LimitedBy == resources.Parent), Actions: freeMemoryActions,
		Message: fmt.Sprintf("Only %s of memory is available (threshold %s).", resources.Size(m.Headroom()), resources.Size(threshold)),
	}
	if m.Limit < threshold+threshold/2 {
		alert.Message += Names().Sprintf(" The limit of %s is itself only %s, so this alert shows even under a light load; %s of it is in use.",
			m.LimitedBy, resources.Size(m.Limit), resources.Size(m.Used))
	}
	if m.SharedIsSignificant() {
		alert.Message += fmt.Sprintf(" Shared memory and tmpfs files hold %s.", resources.Size(m.Shared))
		alert.Actions = append([]string{"Delete what you no longer need from /dev/shm and other tmpfs mounts."}, freeMemoryActions...)
	}
	return alert
}
