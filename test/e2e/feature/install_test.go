package feature_test

import (
	"slices"
	"strings"
	"testing"

	"bulkhead/agent/contract"
	"bulkhead/test/rig"
)

// bare starts a BusyBox container with the feature's folder at /feature, and no agent.
func bare(t *testing.T) *rig.Container {
	t.Helper()
	c := &rig.Container{ID: rig.Docker(t, "run", "--detach", "--init", "--pull=never", "--network=none",
		"--volume", rig.Feature(t)+":/feature:ro", rig.BusyBox(t).Name, "sleep", "3600")}
	t.Cleanup(func() { rig.Docker(t, "rm", "--force", c.ID) })
	return c
}

func install(t *testing.T, c *rig.Container, options ...string) rig.Result {
	t.Helper()
	return rig.Run(t, c.Command(slices.Concat([]string{"env"}, options, []string{"/feature/install.sh"})...))
}

func TestBadOptionFailsTheBuildAndSaysWhatIsRight(t *testing.T) {
	t.Parallel()
	c := bare(t)
	for option, want := range map[string]string{
		"SHELL=yes":                        "Use true or false",
		"PORT=http":                        "from 1 to 65535",
		"PORT=0":                           "from 1 to 65535",
		"PORT=65536":                       "from 1 to 65535",
		"PORT=99999999999999999999":        "from 1 to 65535",
		"MODE=plan":                        "mcpAct or mcpPlan",
		"MEMORYBUDGET=lots":                "such as 512MiB",
		"FLAGS=--shel":                     "unknown flag: --shel",
		"USER=dev\r":                       "option user holds a line break",
		"FLAGS=--pace\nBULKHEAD_USER=root": "option flags holds a line break",
	} {
		if result := install(t, c, option); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%q: want a failure that says %q, got %s", option, want, result)
		}
	}
}

func TestCopyWithoutBinariesSaysHowToGetThem(t *testing.T) {
	t.Parallel()
	result := rig.Run(t, bare(t).Command("sh", "-c", "cp /feature/*.sh /tmp && /tmp/install.sh"))
	if result.Code == 0 {
		t.Error("it installed")
	}
	rig.Contains(t, result.Stderr, "hostctl init", "make feature")
}

func TestSecondInstallWinsAndConnectStartsTheAgentWithoutTheEntrypoint(t *testing.T) {
	t.Parallel()
	c := bare(t)
	for _, options := range [][]string{{"SHELL=true", "PORT=4000", "USER=nobody"}, {"_REMOTE_USER=dev"}} {
		if result := install(t, c, options...); result.Code != 0 {
			t.Fatal(result)
		}
	}

	session := rig.Stdio(t, c.CommandAs("dev", "sh", "-c", "cd && exec bulkhead connect"))

	rig.Contains(t, session.OK(t, "list_allowed_directories", nil).Text, "/home/dev")
	got := rig.JSON[contract.Status](t, c.Sh(t, "bulkhead status --json"))
	if got.Shell || got.Listen != "127.0.0.1:3001" || !strings.HasPrefix(got.User, "dev") {
		t.Errorf("the first install's options linger: %+v", got)
	}
}

func TestRootAsRemoteUserGivesWayToTheWorkspacesOwner(t *testing.T) {
	t.Parallel()
	c := bare(t)
	if result := install(t, c, "_REMOTE_USER=root"); result.Code != 0 {
		t.Fatal(result)
	}

	// The pipe shows that the daemon keeps none of the entrypoint's streams.
	c.Sh(t, "echo /home/dev | /usr/local/share/bulkhead/entrypoint.sh 2>&1 | cat")

	rig.Stdio(t, c.Command("bulkhead", "connect")).OK(t, "write_file", rig.Args{"path": "new", "content": "new"})
	if owner := c.Sh(t, "stat -c %U /home/dev/new"); owner != "dev" {
		t.Errorf("the agent wrote as %s", owner)
	}
}
