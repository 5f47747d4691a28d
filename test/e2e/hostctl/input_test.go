package hostctl

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestBadInputIsRefusedBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	// With no engine, whatever got past the checks would end with another code.
	m := newMachine(t, rig.Offline).withoutEngine()
	m = m.in(m.project("project", nil))
	for want, args := range map[string][]string{
		"cannot be a workspace's name": {"create", "--name=-rf"},
		"such as my-app":               {"create", "--name=My_App"},
		"up to 48":                     {"create", "--name=" + strings.Repeat("a", 49)},
		"neither a folder nor":         {"create", "ext::true"},
		"Give a folder that exists":    {"create", "note.txt"},
		"not a branch name":            {"create", "--branch=--orphan"},
		"not an image name":            {"create", "--image=--privileged"},
		"not the name of a network":    {"create", "--network=none --privileged"},
		"a provider":                   {"create", "--provider=-x"},
		"not a backend":                {"create", "--backend=podman"},
		"at least 64m":                 {"create", "--memory=512"},
		"--cpus":                       {"create", "--cpus=NaN"},
		"inside the project":           {"create", "--config=../devcontainer.json"},
		"line break":                   {"create", "--", "--hide=a\nBULKHEAD_SHELL=true"},
		"hostctl create --help":        {"create", "--no-such-flag"},
		"goes after --":                {"exec", "name", "ls"},
		`"" cannot be`:                 {"delete", ""},
		"length of time":               {"list", "--timeout=soon"},
		"container's name":             {"attach", "../images/json"},
		"has no value":                 {"provider", "add", "ssh", "-oUNSET"},
		"[detach stop]":                {"forward", "--detach", "--stop"},
		"[docker-context docker-host]": {"list", "--docker-host=" + m.variable("DOCKER_HOST"), "--docker-context=default"},
		"is not a folder":              {"init", "note.txt"},
		"unknown command":              {"craete"},
	} {
		if result := m.run(args...); result.Code != usage || !strings.Contains(result.Stderr, want) {
			t.Errorf("hostctl %q: want exit %d and %q, got %s", args, usage, want, result)
		}
	}
}

func TestStartOfAnUnknownNameCreatesNothing(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.Offline), unique("unknown")
	for _, command := range []string{"start", "up", "stop", "delete", "mcp", "logs"} {
		m.fails(notFound, "hostctl list", command, name)
	}
	m.fails(notFound, "has no workspace", "start")
	equal(t, "containers", rig.Docker(t, "ps", "--all", "--quiet", "--filter=name="+name), "")
	failure := rig.JSON[struct{ Error struct{ Code string } }](t, m.run("start", name, "--json").Stdout)
	equal(t, "code", failure.Error.Code, "NOT_FOUND")
}

func TestARelativeXDGDataHomeCountsAsNone(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has XDG's folders")
	}
	t.Parallel()
	home := t.TempDir()
	newMachine(t, rig.Offline).with("HOSTCTL_DATA_DIR=", "XDG_DATA_HOME=relative", "HOME="+home).ok("provider", "list")
	equal(t, "the usual folder was made", exists(filepath.Join(home, ".local/share/bulkhead")), true)
}
