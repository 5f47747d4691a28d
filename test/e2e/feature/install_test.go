package feature_test

import (
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/contract"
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
		"FLAGS=--tools git_status,git_lgo": `"git_lgo", which is not a tool`,
		"FLAGS=--hide 'keys/[a'":           "not a valid glob",
		"FLAGS=--protect '{a,b'":           "not a valid glob",
		"USER=dev\r":                       "option user holds a line break",
		"FLAGS=--pace\nBULKHEAD_USER=root": "option flags holds a line break",
	} {
		if result := install(t, c, option); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%q: want a failure that says %q, got %s", option, want, result)
		}
	}
}

func TestFlagsMayNameWhatOnlyTheRunningContainerHas(t *testing.T) {
	t.Parallel()
	c := bare(t)
	result := install(t, c, "SHELL=true", "USER=later",
		"FLAGS=--root /workspaces/app --writable /mnt/cache --scan-root /workspaces/app/src --sandbox require --tools shell_exec")
	if result != (rig.Result{}) {
		t.Error(result)
	}
	if left := c.Sh(t, "echo $(ls -A /usr/local/share/bulkhead) $(ls -A /var/lib/bulkhead)"); left != "attach.sh entrypoint.sh" {
		t.Errorf("the image holds %s", left)
	}
}

func TestCopyWithoutBinariesInstallsAndSaysInOneLineHowToAddTheAgent(t *testing.T) {
	t.Parallel()
	c := bare(t)
	c.Sh(t, "cp /feature/*.sh /tmp && FLAGS=--read-only /tmp/install.sh")
	attach := rig.Run(t, c.Command("/usr/local/share/bulkhead/attach.sh"))
	if attach.Code != 0 || strings.Count(attach.Stdout+attach.Stderr, "\n") != 1 {
		t.Errorf("attaching gave %s", attach)
	}
	rig.Contains(t, attach.Stderr, "hostctl up", "hostctl init --vendor")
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
	// Root's doctor examines that user and its state, and not root's own.
	rig.Contains(t, c.Sh(t, "bulkhead doctor"), `"/var/lib/bulkhead/state"`)
}

// rootAfterRestart is the root of the daemon that user starts from /tmp.
func rootAfterRestart(t *testing.T, c *rig.Container, user string) string {
	t.Helper()
	printed := rig.Output(t, c.CommandAs(user, "sh", "-c", "cd /tmp && bulkhead stop >&2 && bulkhead start >&2 && bulkhead status --json"))
	return strings.Join(rig.JSON[contract.Status](t, printed).Roots, ", ")
}

func TestALaterStartServesTheFolderOfTheLastEntrypoint(t *testing.T) {
	t.Parallel()
	c := bare(t)
	if result := install(t, c, "_REMOTE_USER=dev"); result.Code != 0 {
		t.Fatal(result)
	}
	enter := func(user, folder string) {
		rig.Output(t, c.CommandAs(user, "sh", "-c", `echo "$0" | /usr/local/share/bulkhead/entrypoint.sh`, folder))
	}

	enter("dev", "${containerWorkspaceFolder}")
	if root := rootAfterRestart(t, c, "dev"); root != "/tmp" {
		t.Errorf("after a tool that left the variable as it was, the root is %s", root)
	}
	for _, user := range []string{"dev", "root", "dev"} {
		folder := "/home/dev/started by:" + user
		c.Sh(t, "mkdir -p '"+folder+"'")
		enter(user, folder)
		if root := rootAfterRestart(t, c, "dev"); root != folder {
			t.Errorf("the root is %s, not %s", root, folder)
		}
	}

	c.Sh(t, "ln -sfn /home/dev /var/lib/bulkhead/workspace-0 && chown -h dev /var/lib/bulkhead/workspace-0")
	if root := rootAfterRestart(t, c, "root"); root != "/tmp" {
		t.Errorf("root took %s from another user's link", root)
	}
}
