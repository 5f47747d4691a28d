package resources_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"bulkhead/agent/internal/proc/resources"
	"bulkhead/agent/internal/proc/resources/resourcestest"
	"bulkhead/internal/fault"
)

const mib = resourcestest.MiB

type files = resourcestest.Files

// dockerV1 is a v1 container: each mount's root is the container's own cgroup.
func dockerV1(limit string, current, cache int64) files {
	return resourcestest.Machine().With(files{
		"proc/self/cgroup": "5:pids:/docker/abc\n4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n",
		"proc/self/mountinfo": "31 30 0:27 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n" +
			"32 30 0:28 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n" +
			"33 30 0:29 /docker/abc /sys/fs/cgroup/pids ro - cgroup cgroup rw,pids\n",
		"sys/fs/cgroup/memory/memory.limit_in_bytes": limit + "\n",
		"sys/fs/cgroup/memory/memory.usage_in_bytes": fmt.Sprintln(current * mib),
		"sys/fs/cgroup/memory/memory.stat":           fmt.Sprintf("active_file 1\ntotal_active_file %d\ntotal_inactive_file %[1]d\n", cache*mib/2),
	})
}

func TestMemoryIsTheTightestBound(t *testing.T) {
	v2, cgroup := resourcestest.V2, resourcestest.Cgroup
	const unlimitedV1, hostLimit, hostRoom = "9223372036854771712", 16384, 12288
	for name, c := range map[string]struct {
		files           files
		bound           fault.Term
		limit, headroom int64
	}{
		"no cgroups":                {resourcestest.Machine(), resources.Host, hostLimit, hostRoom},
		"file cache is free":        {v2("/").With(cgroup("/", 1000, 990, 880, 0)), resources.Container, 1000, 890},
		"shmem is not":              {v2("/").With(cgroup("/", 1000, 900, 0, 900)), resources.Container, 1000, 100},
		"a limit of zero":           {v2("/").With(cgroup("/", 0, 0, 0, 0)), resources.Container, 0, 0},
		"a limit of max":            {v2("/").With(cgroup("/", 0, 50, 0, 0), files{"sys/fs/cgroup/memory.max": "max\n"}), resources.Host, hostLimit, hostRoom},
		"a limit above the host's":  {v2("/").With(cgroup("/", 65536, 50, 0, 0)), resources.Host, hostLimit, hostRoom},
		"memory.high":               {v2("/").With(cgroup("/", 1000, 100, 0, 0), files{"sys/fs/cgroup/memory.high": fmt.Sprintln(400 * mib)}), resources.Container, 400, 300},
		"reclaimable slab":          {v2("/").With(cgroup("/", 500, 450, 0, 0), files{"sys/fs/cgroup/memory.stat": fmt.Sprintln("slab_reclaimable", 400*mib)}), resources.Container, 500, 450},
		"the parent is fuller":      {v2("/a/b").With(cgroup("/a/b", 500, 100, 0, 0), cgroup("/a", 1000, 950, 0, 0)), resources.Parent, 1000, 50},
		"only the parent has one":   {v2("/a/b").With(cgroup("/a/b", 0, 10, 0, 0), files{"sys/fs/cgroup/a/b/memory.max": "max\n"}, cgroup("/a", 512, 12, 0, 0)), resources.Parent, 512, 500},
		"a level with no files":     {v2("/a/b/c").With(cgroup("/a/b/c", 900, 10, 0, 0), cgroup("/a", 512, 12, 0, 0)), resources.Parent, 512, 500},
		"a path outside the mount":  {v2("/../../other").With(cgroup("/", 300, 20, 0, 0)), resources.Container, 300, 280},
		"v1 in Docker":              {dockerV1(fmt.Sprint(1000*mib), 990, 880), resources.Container, 1000, 890},
		"v1 with no limit":          {dockerV1(unlimitedV1, 990, 0), resources.Host, hostLimit, hostRoom},
		"v1 under a hidden parent":  {dockerV1(unlimitedV1, 100, 0).With(files{"sys/fs/cgroup/memory/memory.stat": fmt.Sprintln("hierarchical_memory_limit", 256*mib)}), resources.Container, 256, 156},
		"v1 with a cache of inodes": {dockerV1(fmt.Sprint(500*mib), 450, 0).With(files{"sys/fs/cgroup/memory/memory.kmem.usage_in_bytes": fmt.Sprintln(404 * mib)}), resources.Container, 500, 450},
	} {
		t.Run(name, func(t *testing.T) {
			meter, _ := c.files.Open(t)
			if got := meter.Memory(); got.LimitedBy != c.bound || got.Limit != c.limit*mib || got.Headroom() != c.headroom*mib {
				t.Errorf("got %+v with %d MiB free; want %s, %d MiB, %d MiB free", got, got.Headroom()/mib, c.bound, c.limit, c.headroom)
			}
		})
	}
}

func TestSwapCountsOnlyAsFarAsEveryLimitAllows(t *testing.T) {
	host := files{"proc/meminfo": "MemTotal: 16777216 kB\nMemAvailable: 12582912 kB\nSwapTotal: 1048576 kB\nSwapFree: 1048576 kB\n"}
	v2 := resourcestest.V2("/").With(resourcestest.Cgroup("/", 512, 100, 0, 0))
	allowed := files{"sys/fs/cgroup/memory.swap.max": fmt.Sprintln(512 * mib), "sys/fs/cgroup/memory.swap.current": fmt.Sprintln(12 * mib)}
	for name, c := range map[string]struct {
		files files
		want  int64
	}{
		"allowed, on a host with none": {v2.With(allowed), 0},
		"allowed":                      {v2.With(host, allowed), 500},
		"forbidden":                    {v2.With(host, files{"sys/fs/cgroup/memory.swap.max": "0\n"}), 0},
		"unlimited":                    {v2.With(host, files{"sys/fs/cgroup/memory.swap.max": "max\n"}), 1024},
		"v1": {dockerV1(fmt.Sprint(512*mib), 100, 0).With(host, files{
			"sys/fs/cgroup/memory/memory.memsw.limit_in_bytes": fmt.Sprintln(1024 * mib),
			"sys/fs/cgroup/memory/memory.memsw.usage_in_bytes": fmt.Sprintln(112 * mib),
		}), 500},
	} {
		meter, _ := c.files.Open(t)
		if got := meter.Memory().Swap; got != c.want*mib {
			t.Errorf("%s: %d MiB of swap, want %d", name, got/mib, c.want)
		}
	}
}

func TestALimitChangedWhileRunningIsSeen(t *testing.T) {
	meter, root := resourcestest.V2("/").With(resourcestest.Cgroup("/", 300, 10, 0, 0)).Open(t)
	meter.Memory()
	resourcestest.Cgroup("/", 2048, 10, 0, 0).Write(t, root)
	if got := meter.Memory().Limit; got != 2048*mib {
		t.Errorf("the limit is %d", got)
	}
}

func TestSnapshotReadsEachControllerOnBothVersions(t *testing.T) {
	for version, tree := range map[int]files{
		1: dockerV1(fmt.Sprint(300*mib), 90, 0).With(files{
			"sys/fs/cgroup/memory/memory.max_usage_in_bytes": fmt.Sprintln(120 * mib),
			"sys/fs/cgroup/memory/memory.failcnt":            "0\n",
			"sys/fs/cgroup/memory/memory.oom_control":        "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":     "50000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us":    "100000\n",
			"sys/fs/cgroup/pids/pids.current":                "7\n",
			"sys/fs/cgroup/pids/pids.max":                    "64\n",
		}),
		2: resourcestest.V2("/").With(resourcestest.Cgroup("/", 300, 90, 0, 0), files{
			"sys/fs/cgroup/memory.peak":   fmt.Sprintln(120 * mib),
			"sys/fs/cgroup/memory.events": "oom 9\noom_kill 3\n",
			"sys/fs/cgroup/cpu.max":       "50000 100000\n",
			"sys/fs/cgroup/pids.current":  "7\n",
			"sys/fs/cgroup/pids.max":      "64\n",
		}),
	} {
		meter, _ := tree.Open(t)
		s, err := meter.Snapshot(t.Context(), 0)
		if err != nil || s.CgroupStats.Usage == nil || s.CgroupStats.Peak == nil || s.CgroupStats.Tasks == nil {
			t.Fatalf("v%d: %+v, %v", version, s, err)
		}
		kills, _ := meter.KernelKills()
		got := fmt.Sprint(meter.CgroupVersion(), s.Cgroup.Limit/mib, *s.CgroupStats.Usage/mib, *s.CgroupStats.Peak/mib, *s.CgroupStats.Tasks, meter.ProcessLimit(), s.CPU.Quota, kills)
		if want := fmt.Sprint(version, 300, 90, 120, 7, 64, 0.5, 3); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheProcessLimitIsTheLowestOfAnyAncestor(t *testing.T) {
	pids := func(dir, limit string) files {
		return files{"sys/fs/cgroup/" + dir + "/pids.current": "7\n", "sys/fs/cgroup/" + dir + "/pids.max": limit + "\n"}
	}
	v1, v2 := dockerV1("0", 0, 0), resourcestest.V2("/a/b")
	for name, c := range map[string]struct {
		files files
		want  int
	}{
		"v1 with none":      {v1.With(pids("pids", "max")), 0},
		"v2 with none":      {v2.With(pids("a/b", "max"), pids("a", "max")), 0},
		"only the parent's": {v2.With(pids("a/b", "max"), pids("a", "50")), 50},
		"ours is lower":     {v2.With(pids("a/b", "20"), pids("a", "50")), 20},
	} {
		if meter, _ := c.files.Open(t); meter.ProcessLimit() != c.want {
			t.Errorf("%s: the limit is %d, want %d", name, meter.ProcessLimit(), c.want)
		}
	}
}

func TestMemoryIsReportedWhenOnlyItsFilesExist(t *testing.T) {
	for _, tree := range []files{dockerV1(fmt.Sprint(300*mib), 90, 0), resourcestest.V2("/").With(resourcestest.Cgroup("/", 300, 90, 0, 0))} {
		meter, _ := tree.Open(t)
		s, err := meter.Snapshot(t.Context(), 0)
		if err != nil || s.Cgroup == nil || s.Cgroup.Headroom() != 210*mib || s.CgroupStats.Tasks != nil || s.CgroupStats.Stalls != nil {
			t.Errorf("got %+v, %v", s, err)
		}
	}
}

func TestTheMachineIsDescribedFromProc(t *testing.T) {
	meter, _ := resourcestest.Machine().With(files{
		"proc/stat":            "cpu  2 0 2 2 0 0 0 0 0 0\ncpu0 1 0 1 1 0 0 0 0 0 0\ncpu1 1 0 1 1 0 0 0 0 0 0\nintr 5\n",
		"proc/cpuinfo":         "physical id\t: 0\ncore id\t\t: 0\n\nphysical id\t: 0\ncore id\t\t: 0\n",
		"proc/loadavg":         "0.50 1.25 2.00 1/80 99\n",
		"proc/pressure/memory": "some avg10=4.50 avg60=0.00 avg300=0.00 total=1\nfull avg10=1.25 avg60=0.00 avg300=0.00 total=1\n",
	}).Open(t)
	s, err := meter.Snapshot(t.Context(), 0)
	if got := fmt.Sprint(s.CPU.Logical, s.CPU.Physical, s.CPU.Load, s.CgroupStats.Stalls, s.Cgroup, err); got != "2 1 [0.5 1.25 2] &{4.5 1.25} <nil> <nil>" {
		t.Error(got)
	}
}

func TestWhatCannotBeMeasuredIsAProbeFailure(t *testing.T) {
	_, noProc := resources.Open(t.TempDir())
	_, noPath := resources.DiskAt(filepath.Join(t.TempDir(), "missing"))
	for _, err := range []error{noProc, noPath} {
		if fault.CodeOf(err) != resources.ProbeFailed {
			t.Errorf("got %v", err)
		}
	}
}
