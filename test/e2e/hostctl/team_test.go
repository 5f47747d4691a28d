package hostctl

import (
	"path/filepath"
	"testing"

	"bulkhead/test/rig"
)

// teammatesClone commits a project, and returns a fresh clone of it in a folder of the same name.
func (m *machine) teammatesClone(folder string) string {
	m.t.Helper()
	m.commitAll(folder)
	clone := filepath.Join(m.t.TempDir(), filepath.Base(folder))
	m.git(folder, "clone", ".", clone)
	return clone
}

func TestATeammateWithoutBulkheadGetsAContainerAndUpAddsTheAgentWithItsOptions(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("team")
	folder := m.project(name, m.config(`"forwardPorts": [3001]`))
	rig.Contains(t, m.ok("init", folder), "the agent gets port 3002")
	clone := m.teammatesClone(folder)

	dev := rig.Up(t, clone)
	rig.Contains(t, dev.Log, "agent is not in this container", "hostctl up")
	equal(t, "the container's files", rig.Output(t, dev.Terminal("cat", "note.txt")), "written on the host")
	rig.Contains(t, m.ok("status", name), "absent")

	agent := rig.JSON[report](t, m.in(clone).ok("up", "--json")).Agent
	equal(t, "the port from the feature's options", agent.Listen, "127.0.0.1:3002")
	readsNote(t, m.bridge(name))
	rig.Docker(t, "restart", dev.ID)
	rig.Until(t, "the feature to start the agent", func() bool { return m.status(name).Agent.Running })
}

func TestUpInAFreshCloneSuppliesTheBinariesAndMeetsItsMemoryRequirement(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("fresh")
	removeImages(t, name)
	folder := m.project(name, m.config())
	m.ok("init", folder)
	write(t, folder, m.config(`"features": {"./bulkhead": {}}`, `"hostRequirements": {"memory": "9gb"}`))
	clone := m.teammatesClone(folder)

	defer rig.Lock(t, "devcontainer")()
	made := m.up("up", clone)
	equal(t, "the limit", made.MemoryLimitBytes, 9<<30)
	equal(t, "the clone has the binaries", exists(filepath.Join(clone, ".devcontainer/bulkhead/bin")), true)
	equal(t, "changes in the clone", m.git(clone, "status", "--porcelain"), "")
}

func TestVendoredBinariesAreCommittedUntilInitIsToldOtherwise(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	folder := m.project("vendored", map[string]string{".gitignore": "bin/\n"})
	tracked := func() string {
		return m.git(folder, "ls-files", "--cached", "--others", "--exclude-standard", ".devcontainer/bulkhead/bin")
	}
	m.git(folder, "init")

	rig.Contains(t, m.ok("init", folder, "--vendor"), "let git track")
	rig.Contains(t, tracked(), "bulkhead-linux-")
	rig.Contains(t, m.ok("init", folder), "already has all it needs")
	rig.Contains(t, tracked(), "bulkhead-linux-")
	m.ok("init", folder, "--vendor=false")
	equal(t, "binaries for git", tracked(), "")
	m.fails(usage, "[feature vendor]", "init", folder, "--vendor", "--feature=registry.example.test/bulkhead")
}
