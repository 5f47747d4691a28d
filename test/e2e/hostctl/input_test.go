package hostctl

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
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

func TestDockerNotRunningIsOneLine(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	rig.Contains(t, m.ok("doctor"), "Docker", "bulkhead-linux-")
	m = m.withoutEngine()
	for _, args := range [][]string{{"list"}, {"create"}, {"start", "name"}} {
		m.fails(unavailable, "Docker is not running at unix://", args...)
		equal(t, "lines", strings.Count(m.run(args...).Stderr, "\n"), 1)
	}
	doctor := m.run("doctor")
	equal(t, "doctor's exit code", doctor.Code, failed)
	rig.Contains(t, doctor.Stdout, "Docker is not running")
}

// mockEngine serves an engine that has no containers, and gives its address.
// Routes end in the API's paths.
func mockEngine(t *testing.T, routes map[string]http.HandlerFunc) string {
	t.Helper()
	socket := filepath.Join(shortDir(t), "engine.sock")
	listener, err := net.Listen("unix", socket)
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.41")
		for suffix, handle := range routes {
			if strings.HasSuffix(r.URL.Path, suffix) {
				handle(w, r)
				return
			}
		}
		if strings.HasSuffix(r.URL.Path, "/containers/json") {
			fmt.Fprint(w, "[]")
		} else if r.URL.Path != "/_ping" {
			http.NotFound(w, r)
		}
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return "unix://" + socket
}

func TestADockerThatStallsIsGivenUpOn(t *testing.T) {
	t.Parallel()
	engine := mockEngine(t, map[string]http.HandlerFunc{"/containers/json": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }})
	newMachine(t, rig.Offline).fails(unavailable, "Docker did not finish within 300ms", "list", "--docker-host", engine, "--timeout=300ms")
}

func TestAPullShowsPlainProgressWhenPipedAndNamesItsFailure(t *testing.T) {
	t.Parallel()
	engine := mockEngine(t, map[string]http.HandlerFunc{"/images/create": func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `{"id":"1a2b","status":"Downloading","progressDetail":{"current":5,"total":10}}`)
		fmt.Fprintln(w, `{"id":"1a2b","status":"Download complete"}`)
		fmt.Fprintln(w, `{"errorDetail":{"message":"no space left on device"}}`)
	}})
	m := newMachine(t, rig.Offline).with("DOCKER_HOST="+engine, "HOSTCTL_PULL=missing")
	result := m.run("create", "--image=localhost/mock:1")
	rig.Contains(t, result.Stderr, "Pulling localhost/mock:1\n", "1a2b: Download complete\n", "could not pull localhost/mock:1: no space left on device")
	equal(t, "has terminal codes", strings.ContainsAny(result.Stderr, "\x1b\r"), false)
}

func TestDockersContextsAreHonouredAndDockerHostWins(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	engine, absent := m.variable("DOCKER_HOST"), m.withoutEngine().variable("DOCKER_HOST")
	m = m.with("DOCKER_HOST=", "DOCKER_CONFIG="+t.TempDir())
	rig.Output(t, m.program("docker", "context", "create", "absent", "--docker", "host="+absent))
	rig.Output(t, m.program("docker", "context", "create", "present", "--docker", "host="+engine))
	rig.Output(t, m.program("docker", "context", "use", "absent"))

	name := unique("unknown")
	m.fails(unavailable, absent, "status", name)
	m.with("DOCKER_CONTEXT=present").fails(notFound, name, "status", name)
	m.with("DOCKER_HOST="+engine).fails(notFound, name, "status", name)
	m.fails(usage, "docker context ls", "status", name, "--docker-context=misspelt")
}

func TestAnEngineBehindTLSIsCheckedAgainstDockersOwnCertificates(t *testing.T) {
	t.Parallel()
	engine := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") }))
	defer engine.Close()
	config := t.TempDir()
	m := newMachine(t, rig.Offline).with("DOCKER_HOST=tcp://"+engine.Listener.Addr().String(), "DOCKER_TLS_VERIFY=1", "DOCKER_CONFIG="+config)
	m.fails(unavailable, "certificate", "list")
	write(t, config, map[string]string{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: engine.Certificate().Raw}))})
	equal(t, "the list", m.ok("list", "--json"), "[]")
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
