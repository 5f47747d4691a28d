package files_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func asRoot(t *testing.T, c *rig.Container, script string) string {
	t.Helper()
	return rig.Output(t, c.CommandAs("0", "sh", "-ec", script))
}

func output(t *testing.T, c *rig.Container, script string) string {
	t.Helper()
	return strings.Join(strings.Fields(asRoot(t, c, script)), " ")
}

func TestHugeInputsAreServedInA128MiBContainerUnder64MiB(t *testing.T) {
	t.Parallel()
	image := rig.BusyBox(t)
	// The files are made from outside, so that only the agent is under the limit.
	root := rig.Tree(t, tree{"line.json": strings.Repeat("0123456789", 2<<20) + "needle\n", "source.txt": numbered("line %d of a file just within the limit\n", 1, 230_000)})
	log, err := os.Create(root + "/big.log")
	rig.Must(t, err)
	block := strings.Repeat("12:00:00 INFO a request was served, and nothing was wrong there\n", 1<<14)
	for range 1024 {
		_, err = log.WriteString(block)
		rig.Must(t, err)
	}
	_, err = log.WriteString(numbered("12:00:01 FATAL needle %d\n", 1, 10))
	rig.Must(t, err)
	rig.Must(t, log.Close())
	rig.Must(t, os.Mkdir(root+"/wide", 0o755))
	for i := range 100_000 {
		name := root + "/wide/f" + strconv.Itoa(100_000+i)
		if i%1000 == 0 {
			rig.Must(t, os.WriteFile(name, nil, 0o644))
		} else { // A link is an entry that costs no inode.
			rig.Must(t, os.Link(root+"/wide/f"+strconv.Itoa(100_000+i-i%1000), name))
		}
	}

	c := rig.Start(t, rig.Spec{Image: image, Memory: "128m", Workspace: root})
	s := c.Stdio(t)
	for _, call := range []struct {
		tool  string
		args  rig.Args
		wants []string
	}{
		{"read_multiple_files", rig.Args{"paths": []string{"big.log"}, "offset": -10}, []string{"big.log:\n" + numbered("12:00:01 FATAL needle %d\n", 1, 10)}},
		{"read_multiple_files", paths("line.json"), []string{"offset=1 column="}},
		{"search_content", rig.Args{"pattern": `needle( 7)?$`}, []string{"big.log:16777223:12:00:01 FATAL needle 7", "line.json:1:…", "789needle"}},
		{"search_content", rig.Args{"pattern": "INFO"}, []string{"big.log:1:", `after="big.log:`}},
		{"directory_tree", rig.Args{"path": "wide"}, []string{`[{"name":"f100000"`, `after="f100`}},
		{"directory_tree", rig.Args{"path": "wide", "after": "f199998"}, []string{`[{"name":"f199999","type":"file"}]`}},
		{"search_files", rig.Args{"path": ".", "pattern": "f1*"}, []string{"/work/wide/f100000\n", "after="}},
		{"optimize_workspace_context", rig.Args{"workspace_path": "/work"}, []string{`"files_scanned":100003`}},
		{"edit_file", replace("source.txt", "line 200000 ", "edited "), []string{"+edited of a file"}},
	} {
		reply := s.OK(t, call.tool, call.args)
		if rig.Contains(t, reply.String(), call.wants...); len(reply.String()) > 32<<10 {
			t.Errorf("%s replied with %d bytes", call.tool, len(reply.String()))
		}
	}
	peak, err := strconv.Atoi(output(t, c, `awk '/VmHWM/ {print $2}' /proc/$(pidof bulkhead)/status`))
	if t.Logf("the agent's peak was %d KiB", peak); err != nil || peak >= 64<<10 {
		t.Errorf("that is not under 64 MiB (%v)", err)
	}
}

func TestEditKeepsModeOwnerLinksAndMounts(t *testing.T) {
	t.Parallel()
	mounted := rig.Tree(t, tree{"f": "old\n"}) + "/f"
	rig.Must(t, os.Chmod(mounted, 0o666))
	for _, user := range []string{"0:0", "1000:1000"} {
		rig.Must(t, os.WriteFile(mounted, []byte("old\n"), 0))
		c := rig.Start(t, rig.Spec{Image: rig.BusyBox(t), User: user, Flags: []string{"--tmpfs", "/data:mode=777", "-v", mounted + ":/data/mounted"}})
		asRoot(t, c, `cd /data; mkdir closed; for f in script linked target theirs closed/f; do echo old >$f; chown 1000:1000 $f; done
			chmod 755 script; ln linked twin; ln -s target soft; chown 2000:3000 theirs; chmod 666 theirs; mknod zero c 1 5`)
		const describe = `cd /data; stat -c '%n %a %u:%g %h %F' * closed/*; ls -A . closed`
		before := output(t, c, describe)
		s := c.Stdio(t, "--root", "/data", "--state-dir", "/tmp/state")
		for _, name := range []string{"script", "linked", "soft", "theirs", "closed/f", "mounted"} {
			s.OK(t, "edit_file", replace("/data/"+name, "old", "newer"))
		}
		s.Refused(t, "read_multiple_files", paths("/data/zero"), "WRONG_FILE_TYPE")
		same(t, output(t, c, describe), before)
		same(t, output(t, c, `cd /data; cat script twin target theirs closed/f; ls /tmp/state/rescue/v1`), "newer newer newer newer newer")
		rig.Holds(t, mounted, "newer\n")
	}
}

func TestPermissionsAreHonouredAndWhatTheyHideIsReported(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Spec{Image: rig.BusyBox(t), User: "1000:1000", Flags: []string{"--tmpfs", "/data:mode=777"}})
	asRoot(t, c, `cd /data; echo word >frozen; chown 1000 frozen; chmod 444 frozen; mkdir -m 700 shut; echo word >shut/f`)
	s := c.Stdio(t, "--root", "/data")
	s.Refused(t, "write_file", write("/data/frozen", ""), "PERMISSION_DENIED")
	s.Refused(t, "edit_file", replace("/data/frozen", "word", ""), "PERMISSION_DENIED")
	rig.Contains(t, s.OK(t, "search_content", rig.Args{"path": "/data", "pattern": "word"}).String(), "frozen:1:word", "cannot read /data/shut")
	rig.Contains(t, s.OK(t, "directory_tree", rig.Args{"path": "/data"}).Text, `{"name":"shut","type":"directory","truncated":"unreadable"}`)
}

func TestFullDiskLeavesTheOldContentAndMovesCrossMounts(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Spec{Image: rig.BusyBox(t), Flags: []string{"--tmpfs", "/small:size=64k", "--tmpfs", "/roomy"}})
	asRoot(t, c, `cd /small; echo old >plain; echo old >linked; ln linked twin
		cd /roomy; mkdir -p d/sub; echo x >d/sub/f; chmod 751 d/sub/f; chown 7:8 d/sub/f; touch -t 200102030405 d/sub/f; ln -s sub/f d/link; seq 50000 >large`)
	s := c.Stdio(t, "--root", "/small", "--root", "/roomy")
	for _, name := range []string{"plain", "linked", "new/f"} {
		s.Refused(t, "write_file", write("/small/"+name, kib(100)), "DISK_FULL")
	}
	s.Refused(t, "move_file", move("/roomy/large", "/small/plain", true), "DISK_FULL")
	same(t, output(t, c, `cd /small; ls -A; cat plain twin; tail -1 /roomy/large`), "linked plain twin old old 50000")

	s.OK(t, "move_file", move("/roomy/d", "/small/e", false))
	same(t, output(t, c, `cd /small/e; readlink link; stat -c '%a %u:%g %Y' sub/f; cat link; ls -A /roomy`), "sub/f 751 7:8 981173100 x large")
}
