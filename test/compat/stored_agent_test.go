package compat_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

func TestTheAgentOpensWhatAReleaseStored(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) {
		// The rig's own containers have today's agent mounted in place, where the release's must go.
		c := &rig.Container{ID: rig.Docker(t, "run", "--detach", "--label=bulkhead.test="+os.Getenv("BULKHEAD_TEST_RUN"), "--init", "--pull=never", "--network=none", "--workdir=/work",
			"--volume", release.feature()+":/release:ro", "--volume", rig.Agent(t)+":/today:ro", rig.Debian(t).Name, "sleep", "3600")}
		t.Cleanup(func() { rig.Docker(t, "rm", "--force", c.ID) })
		connect := func() *rig.Session { return rig.Stdio(t, c.Command("bulkhead", "connect")) }
		const files = "find . -type f -printf '%p %m ' -exec cat {} ';' -o -type l -printf '%p %l\n' | sort"

		c.Sh(t, `set -e; mkdir d; echo first >a.txt; echo kept >d/run; chmod 755 d/run; ln -s a.txt link; echo x >'top secret'; chown -R dev .
			SHELL=true PORT=4010 USER=dev MEMORYBUDGET=300m FLAGS="--hide 'top secret'" /release/install.sh
			echo /work | /usr/local/share/bulkhead/entrypoint.sh`)
		original, access := c.Sh(t, files), c.Sh(t, "bulkhead url --json")
		old := connect()
		old.OK(t, "write_file", rig.Args{"path": "a.txt", "content": "second\n"})
		old.OK(t, "shell_exec", rig.Args{"command": "rm -r d link; echo new >new.txt", "timeout": 60_000})
		old.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
		log := c.Sh(t, "bulkhead log --json")
		// Unlike `bulkhead stop`, a restart of the container keeps the mode.
		rig.Docker(t, "restart", "--time=0", c.ID)

		c.Sh(t, "cp /today "+contract.Binary+" && cd / && bulkhead start")
		status := rig.JSON[contract.Status](t, c.Sh(t, "bulkhead status --json"))
		if status.User != "dev" || status.Listen != "127.0.0.1:4010" || !status.Shell || status.Mode != "mcpPlan" || strings.Join(status.Roots, " ") != "/work" {
			t.Errorf("the settings have not all survived: %+v", status)
		}
		now := rig.HTTP(t, contract.NewAccess(c.Forward(t, 4010), rig.JSON[contract.Access](t, access).Token).MCP)
		now.Refused(t, "get_file_info", rig.Args{"path": "top secret"}, "HIDDEN")
		rig.Contains(t, now.OK(t, "inspect_resource_limits", nil).Text, "314572800")
		now.OK(t, "set_mode", rig.Args{"mode": "mcpAct"})

		now.OK(t, "write_file", rig.Args{"path": "later.txt", "content": "third\n"})
		rig.Contains(t, c.Sh(t, "bulkhead undo 1 --diff"), "-first", "+second")
		rig.Contains(t, now.OK(t, "list_checkpoints", nil).Text, "a.txt", "rm -r d link", "later.txt")
		rig.Contains(t, c.Sh(t, "bulkhead diff"), "checkpoints 1 to 3", "+second", "deleted d/run", "+third")
		rig.Contains(t, c.Sh(t, "bulkhead undo 1 --only; cat a.txt new.txt"), "Undid checkpoint 1 ", "first\nnew")
		now.OK(t, "restore_checkpoint", rig.Args{"id": 1})
		if got := c.Sh(t, files); got != original {
			t.Errorf("after undoing the release's steps, the files are\n%s\nand they were\n%s", got, original)
		}
		expectEntriesKept(t, log, c.Sh(t, "bulkhead log --json"))
	})
}

// expectEntriesKept checks that an audit log begins with the entries of an earlier one, and has grown.
func expectEntriesKept(t *testing.T, before, after string) {
	was, is := strings.Split(before, "\n"), strings.Split(after, "\n")
	if len(was) < 3 || len(is) <= len(was) {
		t.Fatalf("the log had %d entries, and has %d", len(was), len(is))
	}
	for i := range was {
		fields := rig.JSON[map[string]json.RawMessage](t, is[i])
		for name, value := range rig.JSON[map[string]json.RawMessage](t, was[i]) {
			if string(fields[name]) != string(value) {
				t.Errorf("in entry %d, %s was %s and is %s", i, name, value, fields[name])
			}
		}
	}
}
