package devcontainer

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"bulkhead/internal/fault"
)

// podFlags are the flags of runArgs that lose nothing on Kubernetes. hostctl gives the pod the
// limits, a pod has no swap, and its first process collects orphans.
var podFlags = []string{"--memory", "-m", "--cpus", "--memory-swap", "--init"}

// droppedFromMount matches a mount that DevPod would make writable in a pod, or would not make at all.
var droppedFromMount = regexp.MustCompile(`(?i)(^|,)((readonly|ro)(=true|=1)?|type=tmpfs)(,|$)`)

// ForPod returns the limits in runArgs, which are zero where there are none. It refuses the settings
// that DevPod's Kubernetes provider would leave out without a word.
func (c *Config) ForPod() (memory int64, cpus float64, err error) {
	var dropped []string
	for name, value := range members(c.root) {
		switch folded := foldCase(name); {
		case isOff(value):
		case folded == "dockercomposefile", folded == "securityopt", folded == "appport":
			dropped = append(dropped, name)
		case folded == "containeruser" && !c.hasRemoteUser():
			dropped = append(dropped, name+" without remoteUser")
		case folded == "mounts", folded == "workspacemount":
			for _, item := range items(value) {
				if mount := mountText(item); droppedFromMount.MatchString(mount) {
					dropped = append(dropped, name+" "+strconv.Quote(mount))
				}
			}
		case folded == "runargs":
			for _, item := range items(value) {
				if flag, _, _ := strings.Cut(textOf(item), "="); strings.HasPrefix(flag, "-") && !slices.Contains(podFlags, flag) && !isShortMemory(flag) {
					dropped = append(dropped, "runArgs "+strconv.Quote(flag))
				}
			}
		}
	}
	memory = parseSize(c.memoryLimit())
	if c.LimitsMemory() && memory <= 0 {
		dropped = append(dropped, "the memory limit "+strconv.Quote(c.memoryLimit()))
	}
	if text := c.runArg("--cpus"); text != "" {
		if cpus, err = strconv.ParseFloat(text, 64); err != nil || !(cpus > 0) {
			dropped = append(dropped, "--cpus "+strconv.Quote(text))
		}
	}
	if len(dropped) > 0 {
		return 0, 0, fault.New(fault.Denied, "%s has settings that cannot be enforced on Kubernetes: %s", c.Path, strings.Join(dropped, ", ")).
			Next("Choose a file without them with --config, and put what you need in a NetworkPolicy or the provider's POD_MANIFEST_TEMPLATE.")
	}
	return memory, cpus, nil
}

func (c *Config) hasRemoteUser() bool {
	user, _ := member(c.root, "remoteUser")
	return textOf(user) != ""
}

// isShortMemory reports whether a flag is -m joined to its value, as in -m4g.
func isShortMemory(flag string) bool {
	size, ok := strings.CutPrefix(flag, "-m")
	return ok && parseSize(size) > 0
}
