package resources

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// hierarchy is where each controller accounts for this process. On a hybrid
// system some are v1 and some v2.
type hierarchy struct{ memory, cpu, cpuacct, pids, unified cgroup }

// cgroup is a directory in a mounted hierarchy. The zero value is none.
type cgroup struct {
	version int
	mount   string
	path    string // absolute, from the mount point
}

func (c cgroup) dir() string { return filepath.Join(c.mount, c.path) }

// lineage lists the cgroup's directory and those of its visible ancestors.
func (c cgroup) lineage() []string {
	if c.version == 0 {
		return nil
	}
	dirs := []string{c.dir()}
	for c.path != "/" {
		c.path = filepath.Dir(c.path)
		dirs = append(dirs, c.dir())
	}
	return dirs
}

// locate joins /proc/self/cgroup with the mount table. containerd/cgroups has
// lookups of its own, but they fail in a v1 container, whose mount starts at
// the container's cgroup and not at the hierarchy's root.
func locate(root string) hierarchy {
	mounts, _ := mountinfo.GetMountsFromReader( // with no mount table there are no cgroups to read
		bytes.NewReader(readText(root, "proc/self/mountinfo")), mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	paths := map[string]string{} // by controller; v2 is ""
	for line := range strings.Lines(string(readText(root, "proc/self/cgroup"))) {
		if column := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(column) == 3 {
			for controller := range strings.SplitSeq(column[1], ",") {
				paths[controller] = column[2]
			}
		}
	}
	find := func(controller string) cgroup {
		path, onV1 := paths[controller]
		if !onV1 {
			controller, path = "", paths[""]
		}
		// A later mount hides an earlier one at the same place.
		for _, mount := range slices.Backward(mounts) {
			switch {
			case controller == "" && mount.FSType == "cgroup2":
				return within(root, mount, path, 2)
			case controller != "" && slices.Contains(strings.Split(mount.VFSOptions, ","), controller):
				return within(root, mount, path, 1)
			}
		}
		return cgroup{}
	}
	return hierarchy{memory: find("memory"), cpu: find("cpu"), cpuacct: find("cpuacct"), pids: find("pids"), unified: find("")}
}

// within places a cgroup path in a mount. Where the mount does not show that
// path, as with some cgroup namespaces, the mount point is the nearest thing.
func within(root string, mount *mountinfo.Info, path string, version int) cgroup {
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
