package tools_test

import (
	"encoding/json"
	"strings"
	"testing"

	"bulkhead/agent/internal/app/tools"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/resources/resourcestest"
	"bulkhead/internal/mcpserver"
)

func TestResourceStatusFollowsTheAlerts(t *testing.T) {
	container := func(limit, current, cache, shared int64) resourcestest.Files {
		return resourcestest.V2("/").With(resourcestest.Cgroup("/", limit, current, cache, shared))
	}
	stalled := resourcestest.Files{"sys/fs/cgroup/memory.pressure": "some avg10=71.00 avg60=9.00 avg300=1.00 total=9\nfull avg10=55.00 avg60=9.00 avg300=1.00 total=9\n"}
	for name, c := range map[string]struct {
		files   resourcestest.Files
		minDisk int64
		budget  int64
		args    string
		wants   []string
	}{
		"full of cache": {files: container(1000, 990, 880, 0), wants: []string{
			`"status":"ok"`, `"alerts":[]`, `"cgroup_limit":"1000.0 MiB"`, `"cgroup_usage":"990.0 MiB"`, `"effective_available":"890.0 MiB"`, `"cgroup_version":2`,
		}},
		"full of shmem": {files: container(1000, 900, 0, 900), wants: []string{
			`"status":"warning"`, `"alert":{"code":"NEAR_OOM_THRESHOLD","severity":"critical"`, `"available_bytes":104857600`, `"cgroup_limited":true`, "/dev/shm",
		}},
		"a limit near the threshold": {files: container(300, 10, 0, 0), wants: []string{`"status":"warning"`, "is itself only 300.0 MiB"}},
		"stalls and no kills": {files: container(4096, 100, 0, 0).With(stalled), wants: []string{
			`"status":"warning"`, `"alert":{"code":"MEMORY_PRESSURE","severity":"critical"`, `"oom_kills":0`, `"full_percent":55`,
		}},
		"a budget":     {files: resourcestest.Machine(), budget: 300 << 20, wants: []string{`"limited_by":"--memory-budget"`, "The limit of --memory-budget is"}},
		"no limit":     {files: resourcestest.Machine(), wants: []string{`"status":"ok"`, `"cgroup_limit":null`, `"cgroup_limit_bytes":null`, `"total":"16.0 GiB"`}},
		"a full disk":  {files: resourcestest.Machine(), minDisk: 1 << 62, wants: []string{`"status":"degraded"`, `"code":"LOW_DISK_SPACE","severity":"high"`, `"free_bytes"`}},
		"no such disk": {files: resourcestest.Machine(), args: `"disk_path":"missing"`, wants: []string{`"status":"error"`, `"code":"RESOURCE_PROBE_FAILED"`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			meter, root := c.files.Open(t)
			tool := tools.ResourceLimits(memguard.New(memguard.Options{Meter: meter, Budget: c.budget}), root, tools.Thresholds{Memory: 500 << 20, Disk: c.minDisk, CPUPercent: 90})
			reply, _ := mcpserver.New(mcpserver.Options{ToolSet: mcpserver.ToolSet{Tools: []mcpserver.Tool{tool}}}).
				Call(t.Context(), mcpserver.Request{Tool: "inspect_resource_limits", Args: json.RawMessage("{" + c.args + "}")})
			for _, want := range c.wants {
				if !strings.Contains(reply.Text, want) {
					t.Errorf("no %s in %s", want, reply.Text)
				}
			}
		})
	}
}
