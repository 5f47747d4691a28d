package commands_test

import (
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

type check struct {
	Name, Detail string
	Holds        bool
}

type report struct {
	Checks   []check
	Writable []string
}

func examine(t *testing.T, c *rig.Container, flags ...string) report {
	t.Helper()
	return rig.JSON[report](t, rig.Output(t, c.Command(append([]string{"bulkhead", "doctor", "--json"}, flags...)...)))
}

func (r report) expect(t *testing.T, holds bool, names ...string) {
	t.Helper()
	for _, name := range names {
		if !slices.ContainsFunc(r.Checks, func(c check) bool { return c.Name == name && c.Holds == holds }) {
			t.Errorf("want %q with holds=%v in %+v", name, holds, r.Checks)
		}
	}
}

func TestDoctorFindsAStockContainerSoundAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	for _, image := range []rig.Image{rig.Debian(t), rig.BusyBox(t)} {
		c := unprivileged(t, rig.Spec{Image: image})
		examine(t, c, "--shell").expect(t, true, "file tools", "sandbox", "writable roots", "private state", "private memory",
			"no strays", "kill order", "login environment", "no Docker socket", "memory guard", "pacing")
		rig.Contains(t, c.Sh(t, "bulkhead doctor"), "holds  sandbox", "/work", "sudo")
		if left := c.Sh(t, "ls -A /work"); left != "" {
			t.Errorf("it left %s", left)
		}
	}
}

func TestDoctorNoticesEachProtectionThatIsUndone(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t), Flags: []string{"--env", "DOCKER_HOST=unix:///tmp/engine.sock"}})
	examine(t, c, "--state-dir", "/tmp/state").expect(t, false, "private state")
	examine(t, c, "--sandbox", "off").expect(t, false, "sandbox", "private state")
	examine(t, c, "--writable", "/").expect(t, false, "sandbox", "truncation", "private state")
	examine(t, c, "--root", "/usr").expect(t, false, "writable roots")
	rig.Contains(t, c.Sh(t, "bulkhead doctor --writable /; bulkhead doctor --sandbox off"),
		"Narrow --root and --writable.", "Move it with --state-dir.", "--sandbox is off", "--sandbox require would refuse")
	c.Sh(t, "touch /tmp/engine.sock; echo exit >~/.bash_profile")
	examine(t, c, "--shell").expect(t, false, "no Docker socket", "login environment")
}

// lacksKernel reports whether a check needs a later Landlock than this machine has.
func (r report) lacksKernel(name string) bool {
	return slices.ContainsFunc(r.Checks, func(c check) bool { return c.Name == name && strings.Contains(c.Detail, "needs Landlock ABI") })
}
