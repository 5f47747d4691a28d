package resources

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/cgroups/v3"
	"github.com/moby/sys/mountinfo"
)

// hierarchy holds this process's cgroup for each controller. On a hybrid system some are v1
// and some v2.
type hierarchy struct{ memory, cpu, cpuacct, pids, unified cgroup }

// cgroup is a directory in a mounted hierarchy. The zero value is none.
type cgroup struct {
	version int
	mount   string
	path    string // absolute, from the mount point
}

func (c cgroup) dir() string { return filepath.Join(c.mount, c.path) }

// withAncestors returns the cgroup and then each of its visible ancestors.
func (c cgroup) withAncestors() []cgroup {
	if c.version == 0 {
		return nil
	}
	all := []cgroup{c}
	for c.path != "/" {
		c.path = filepath.Dir(c.path)
		all = append(all, c)
	}
	return all
}

// locate joins /proc/self/cgroup with the mount table. containerd/cgroups has
// lookups of its own, but they fail in a v1 container, whose mount starts at
// the container's cgroup and not at the hierarchy's root.
func locate(root string) hierarchy {
	mounts, _ := mountinfo.GetMountsFromReader( // Without a mount table, no cgroup is found.
		bytes.NewReader(readText(root, "proc/self/mountinfo")), mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	paths, unifiedPath, _ := cgroups.ParseCgroupFileUnified(filepath.Join(root, "proc/self/cgroup"))
	find := func(controller string) cgroup {
		path, onV1 := paths[controller]
		if !onV1 {
			controller, path = "", unifiedPath
		}
		// A later mount hides an earlier one at the same place.
		for _, mount := range slices.Backward(mounts) {
			switch {
			case controller == "" && mount.FSType == "cgroup2":
				return cgroupInMount(root, mount, path, 2)
			case controller != "" && slices.Contains(strings.Split(mount.VFSOptions, ","), controller):
				return cgroupInMount(root, mount, path, 1)
			}
		}
		return cgroup{}
	}
	return hierarchy{memory: find("memory"), cpu: find("cpu"), cpuacct: find("cpuacct"), pids: find("pids"), unified: find("")}
}

// cgroupInMount finds the directory of a cgroup path under a mount. If the mount does not show
// that path, as with some cgroup namespaces, it falls back to the mount point.
func cgroupInMount(root string, mount *mountinfo.Info, path string, version int) cgroup {
	top := cgroup{version: version, mount: filepath.Join(root, mount.Mountpoint), path: "/"}
	below, err := filepath.Rel(mount.Root, path)
	if err != nil || !filepath.IsLocal(below) {
		return top
	}
	found := top
	found.path = filepath.Join("/", below)
	if _, err := os.Stat(found.dir()); err != nil {
		return top
	}
	return found
}
