package hostctl

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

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

func TestAFolderIsLabelledForAnEngineThatUsesSELinux(t *testing.T) {
	t.Parallel()
	requests := make(chan string, 1)
	engine := mockEngine(t, map[string]http.HandlerFunc{
		"/info":              func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"SecurityOptions": ["name=selinux"]}`) },
		"/images/image/json": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"/containers/create": func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			requests <- string(body)
			http.Error(w, "this engine makes nothing", http.StatusInternalServerError)
		},
	})
	m := newMachine(t, rig.Offline).with("DOCKER_HOST="+engine, "HOSTCTL_IMAGE=image")
	folder := m.project("app", nil)
	m.fails(failed, "makes nothing", "create", folder)
	rig.Contains(t, <-requests, `"Binds":["`+folder+`:/workspaces/app:z"]`)
	m.fails(usage, "colon", "create", m.project("a:b", nil))
	m.with("HOME="+folder).fails(refused, "home folder", "create", folder)
}
