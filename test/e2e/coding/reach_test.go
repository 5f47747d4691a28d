package coding_test

import (
	"testing"

	"bulkhead/test/rig"
)

// inContainer starts an agent with the shell on, as root, so that no file's permissions are what
// refuses a call.
func inContainer(t *testing.T, script string, flags ...string) (*rig.Container, *rig.Session) {
	t.Parallel()
	box := rig.Start(t, rig.Spec{Image: rig.BusyBox(t), User: "0:0"})
	box.Sh(t, script)
	return box, box.Stdio(t, append([]string{"--tools=coding", "--shell", "--state-dir=/opt/state"}, flags...)...)
}

func TestReadsReachWhatACommandCould(t *testing.T) {
	box, s := inContainer(t, `mkdir -p /opt/dep; echo 'func Dep' >/opt/dep/dep.go; echo 'mode: set' >/tmp/cover.out; ln -s /opt/dep vendor`)
	expect(t, s, "file_read", rig.Args{"file_path": "/tmp/cover.out"}, "1\tmode: set\n[1 line in all]")
	expect(t, s, "file_read", rig.Args{"file_path": "vendor/dep.go"}, "1\tfunc Dep\n[1 line in all]")
	expect(t, s, "grep", rig.Args{"pattern": "Dep", "path": "/opt"}, "/opt/dep/dep.go:1:func Dep")
	expect(t, s, "glob", rig.Args{"pattern": "/opt/**/*.go"}, "/opt/dep/dep.go")

	s.Refused(t, "read_multiple_files", rig.Args{"paths": "/tmp/cover.out"}, "OUTSIDE_ROOTS")
	s.Refused(t, "search_content", rig.Args{"pattern": "Dep", "path": "/opt"}, "OUTSIDE_ROOTS")
	for _, flags := range [][]string{{"--tools=coding"}, {"--tools=coding", "--shell", "--read-only"}} {
		box.Stdio(t, flags...).Refused(t, "file_read", rig.Args{"file_path": "/tmp/cover.out"}, "OUTSIDE_ROOTS")
	}
	box.Stdio(t, "--tools=coding").Refused(t, "file_write", rig.Args{"file_path": "/tmp/new", "content": ""}, "OUTSIDE_ROOTS")
}

func TestReadsNeverReachSecretsOrSpecialFiles(t *testing.T) {
	box, s := inContainer(t, `mkdir -p /opt/app/private /opt/open; cd /opt/app; mkfifo /tmp/pipe
		for f in .env id_rsa a.secret private/x ../open/shown; do echo marker >$f; done`, "--hide=*.secret", "--hide=/opt/app/private")
	box.Sh(t, "echo marker >/opt/state/probe")
	pid := box.Sh(t, "pidof bulkhead")
	for path, code := range map[string]string{
		"/opt/app/.env": "HIDDEN", "/opt/app/id_rsa": "HIDDEN", "/opt/app/a.secret": "HIDDEN", "/opt/app/private/x": "HIDDEN",
		"/opt/state/probe": "HIDDEN", "/proc/self/root/opt/state/probe": "HIDDEN",
		"/proc/self/environ": "HIDDEN", "/proc/thread-self/mem": "HIDDEN", "/proc/" + pid + "/environ": "HIDDEN", "/dev/stdin": "HIDDEN",
		"/dev/zero": "WRONG_FILE_TYPE", "/tmp/pipe": "WRONG_FILE_TYPE",
	} {
		box.Sh(t, "ln -sfn "+path+" link; ln -sfn "+path+" /tmp/link")
		for _, name := range []string{path, "link", "/tmp/link"} {
			s.Refused(t, "file_read", rig.Args{"file_path": name}, code)
			s.Refused(t, "grep", rig.Args{"pattern": ".", "path": name}, code)
		}
	}
	for _, dir := range []string{"/opt/state", "/proc", "/proc/self", "/opt/app/private"} {
		s.Refused(t, "glob", rig.Args{"pattern": "*", "path": dir}, "HIDDEN")
	}
	expect(t, s, "grep", rig.Args{"pattern": "^marker|^PATH=", "path": "/", "glob": "!/etc"}, "/opt/open/shown:1:marker")
}

func TestAnExceptionInTheWorkspaceStillHolds(t *testing.T) {
	t.Parallel()
	s := coding(t, rig.Tree(t, map[string]string{"testdata/a.pem": "key\n"}), "--shell", "--hide=!testdata/*.pem")
	s.OK(t, "file_read", rig.Args{"file_path": "testdata/a.pem"})
}

func TestWritesReachOnlyTheTemporaryFolder(t *testing.T) {
	box, s := inContainer(t, `mkdir -p /opt; echo old >/opt/file; echo old >mine
		ln -s /opt/file /tmp/to-file; ln -s /opt /tmp/to-dir; ln -s /opt/new /tmp/dangling; ln -s "$PWD/mine" /tmp/to-workspace; ln -s /opt/file out`)
	expect(t, s, "file_write", rig.Args{"file_path": "/tmp/try/a.py", "content": "one"}, "Created /tmp/try/a.py (3 bytes; undo does not cover it)")
	s.OK(t, "file_edit", rig.Args{"file_path": "/tmp/try/a.py", "old_string": "one", "new_string": "two"})
	rig.Contains(t, box.Sh(t, "cat /tmp/try/a.py"), "two")
	expect(t, s, "list_checkpoints", nil, `{"checkpoints":[]}`)

	for _, path := range []string{"/opt/file", "/tmp/../opt/file", "/tmp/to-file", "/tmp/to-dir/file", "/tmp/dangling", "/tmp/to-workspace", "out"} {
		s.Refused(t, "file_write", rig.Args{"file_path": path, "content": "new"}, "OUTSIDE_ROOTS")
		s.Refused(t, "file_edit", rig.Args{"file_path": path, "old_string": "old", "new_string": "new"}, "OUTSIDE_ROOTS")
	}
	box.Sh(t, "grep -qx old /opt/file && grep -qx old mine && test ! -e /opt/new")
	s.Refused(t, "file_write", rig.Args{"file_path": "/tmp/.env", "content": ""}, "HIDDEN")
	s.Refused(t, "file_write", rig.Args{"file_path": "/tmp/repo/.git/config", "content": ""}, "PROTECTED")
	s.Refused(t, "write_file", rig.Args{"path": "/tmp/b", "content": ""}, "OUTSIDE_ROOTS")
}
