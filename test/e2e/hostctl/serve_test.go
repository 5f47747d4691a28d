package hostctl

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

type outcome struct {
	Name, Message, Output, Stdout, Stderr string
	ExitCode                              int
}

type status struct{ ID, Context, Provider, State string }

// managesAWorkspace takes a clone through its life with the devpod_* tools.
func (m *machine) managesAWorkspace() {
	t, name := m.t, unique("served")
	t.Helper()
	folder := m.repository(name, m.config())
	session := rig.Stdio(t, m.command("serve", "--allow-source", filepath.Dir(folder)))
	named := rig.Args{"name": name}
	m.forget(name)

	created := session.OK(t, "devpod_createWorkspace", rig.Args{"name": name, "source": "file://" + folder, "provider": "docker"})
	equal(t, "name", rig.JSON[outcome](t, created.Text).Name, name)
	equal(t, "status", rig.JSON[status](t, session.OK(t, "devpod_status", named).Text), status{name, "default", "docker", "Running"})
	listed := rig.JSON[struct{ Workspaces []report }](t, session.OK(t, "devpod_listWorkspaces", nil).Text).Workspaces
	equal(t, "listed", slices.ContainsFunc(listed, func(r report) bool { return r.Name == name }), true)
	rig.Contains(t, session.OK(t, "devpod_listProviders", nil).Text, `{"providers":[{"name":"docker"`)

	ran := rig.JSON[outcome](t, session.OK(t, "devpod_ssh", rig.Args{"name": name, "command": "echo out | tee draft.txt; echo err >&2; exit 42"}).Text)
	if ran.Stdout != "out\n" || ran.Stderr != "err\n" || ran.ExitCode != 42 {
		t.Errorf("devpod_ssh gave %+v", ran)
	}
	session.Refused(t, "devpod_ssh", rig.Args{"name": name, "command": "sleep 600", "timeout": 300}, "TIMED_OUT")

	session.OK(t, "devpod_stopWorkspace", named)
	equal(t, "state", rig.JSON[status](t, session.OK(t, "devpod_status", named).Text).State, "Stopped")
	session.Refused(t, "devpod_ssh", named, "NOT_RUNNING")
	session.OK(t, "devpod_startWorkspace", named)
	rig.Contains(t, session.OK(t, "devpod_ssh", named).Text, "can be reached")

	session.Refused(t, "devpod_deleteWorkspace", named, "UNSAVED_WORK", "draft.txt")
	rig.Contains(t, session.OK(t, "devpod_deleteWorkspace", rig.Args{"name": name, "force": true}).Text, "Lost with it", "draft.txt")
	session.Refused(t, "devpod_startWorkspace", named, "NOT_FOUND")
	m.leftNothing(folder)
}

func TestTheToolsManageAWorkspaceWithoutDevPod(t *testing.T) {
	t.Parallel()
	newMachine(t, rig.DevcontainerEnvironment).managesAWorkspace()
}

func TestTheToolsManageAWorkspaceThroughDevPod(t *testing.T) {
	onEachDevPod(t, func(_ *testing.T, m *machine, _ bool) { m.managesAWorkspace() })
}

func TestAClientCannotReachTheHost(t *testing.T) {
	t.Parallel()
	m := withDevPod(t, standIn(t))
	allowed := m.project("allowed", m.config(`"initializeCommand": "mkdir -p on-host"`))
	secret := m.repository("secret", nil)
	must(t, os.Symlink(secret, filepath.Join(allowed, "link")))
	must(t, os.Mkdir(allowed+"-too", 0o755))
	session := rig.Stdio(t, m.in(secret).command("serve", "--allow-source", allowed))
	name := unique("denied")
	m.forget(name)

	for _, source := range []string{secret, "file://" + secret, ".", allowed + "/link", allowed + "/..", allowed + "-too"} {
		session.Refused(t, "devpod_createWorkspace", rig.Args{"name": name, "source": source}, "PERMISSION_DENIED", "--allow-source")
	}
	// A repository inside the allowed folder can be made to stand for one outside it.
	must(t, os.Mkdir(filepath.Join(allowed, "pointer"), 0o755))
	write(t, allowed, map[string]string{"pointer/.git": "gitdir: " + secret + "/.git\n"})
	session.Refused(t, "devpod_createWorkspace", rig.Args{"name": name, "source": allowed + "/pointer", "branch": "main"}, "PERMISSION_DENIED")
	session.Refused(t, "devpod_createWorkspace", rig.Args{"name": name, "source": allowed}, "UNTRUSTED", "initializeCommand", "--trust")
	equal(t, "the hook ran", exists(filepath.Join(allowed, "on-host")), false)
	session.Refused(t, "devpod_deleteWorkspace", rig.Args{"name": ""}, "INVALID_ARGUMENT")
	session.Refused(t, "devpod_addProvider", rig.Args{"name": filepath.Join(allowed, "provider.yaml")}, "PERMISSION_DENIED")
	session.Refused(t, "devpod_addProvider", rig.Args{"name": "docker", "options": rig.Args{"DOCKER_PATH": "/bin/false"}}, "DOCKER_PATH")

	// What a person has trusted, a client may use.
	m.ok("up", allowed, "--backend=devpod", "--trust", "--name", name)
	session.OK(t, "devpod_deleteWorkspace", rig.Args{"name": name})
	session.OK(t, "devpod_createWorkspace", rig.Args{"name": name, "source": allowed})
}

func TestAProvidersOptionsAreNeverShown(t *testing.T) {
	onEachDevPod(t, func(t *testing.T, m *machine, _ bool) {
		const secret = "not-a-real-secret"
		server := m.command("serve")
		log, err := os.Create(filepath.Join(t.TempDir(), "log"))
		must(t, err)
		defer log.Close()
		server.Stderr = log
		session := rig.Stdio(t, server)
		add := rig.Args{"name": "docker", "options": rig.Args{"DOCKER_BUILDER": secret}}
		said := session.OK(t, "devpod_addProvider", add).String() + session.Refused(t, "devpod_addProvider", add, "already exists").String() +
			session.OK(t, "devpod_listProviders", nil).Text + m.ok("provider", "list", "--json")
		rig.Contains(t, said, "DOCKER_BUILDER")
		equal(t, "the secret was shown", strings.Contains(said+read(t, log.Name()), secret), false)
		rig.Contains(t, rig.Output(t, m.program(m.variable("HOSTCTL_DEVPOD"), "provider", "list", "--output=json")), secret)
	})
}

func request(t *testing.T, method, url, body string, headers ...string) *http.Response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	// These are what curl sends.
	req.Header.Set("Accept", "*/*")
	req.Header.Set("Content-Type", "application/json")
	for header := range slices.Chunk(headers, 2) {
		req.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(req)
	must(t, err)
	return response
}

func post(t *testing.T, url, body string, headers ...string) (int, http.Header, string) {
	t.Helper()
	response := request(t, http.MethodPost, url, body, headers...)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, response.Header, string(answer)
}

func TestTheDevPodServersCommandLineAndRequestsWork(t *testing.T) {
	t.Parallel()
	m, address := newMachine(t, rig.Offline), rig.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	rig.Background(t, m.command("-transport=http-streams", "-addr="+port))
	base := "http://" + address
	rig.WaitHealthy(t, base)
	token := strings.TrimSpace(read(t, m.data, "token"))
	bearer := []string{"Authorization", "Bearer " + token}

	const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	code, _, _ := post(t, base+"/mcp", initialize)
	equal(t, "without the token", code, http.StatusUnauthorized)
	code, _, _ = post(t, base+"/mcp", initialize, append(bearer, "Origin", "http://page.example.test")...)
	equal(t, "from a web page", code, http.StatusForbidden)

	_, header, _ := post(t, base+"/mcp", initialize, bearer...)
	url := base + "/mcp?session=" + header.Get("Mcp-Session-Id")
	stream := request(t, http.MethodGet, url, "", bearer...)
	defer stream.Body.Close()
	equal(t, "the stream's type", stream.Header.Get("Content-Type"), "text/event-stream")
	_, _, tools := post(t, url, `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`, bearer...)
	equal(t, "tools", strings.Count(tools, `"name":"devpod_`), 9)
	_, _, providers := post(t, url, `{"jsonrpc":"2.0","id":3,"method":"devpod_listProviders","params":{}}`, bearer...)
	rig.Contains(t, providers, `"id":3`, `\"providers\"`)
	_, _, refusal := post(t, url, `{"jsonrpc":"2.0","id":4,"method":"devpod_ssh","params":{"name":"no-such-workspace","command":"true"}}`, bearer...)
	rig.Contains(t, refusal, `"isError":true`, "no-such-workspace")

	rig.HTTP(t, base+"/t/"+token+"/mcp").OK(t, "devpod_listProviders", nil)
	m.fails(failed, "--addr", "serve", "--transport", "sse", "-addr", port)
	m.fails(usage, "http-streams", "-transport=pigeon")
}

func TestServeTakesItsSettingsFromVariablesOrHasNone(t *testing.T) {
	t.Parallel()
	m, address := newMachine(t, rig.Offline), rig.FreeAddress(t)
	rig.Background(t, m.with("MCP_TRANSPORT=sse", "MCP_ADDR="+address, "BULKHEAD_TOKEN=token-of-this-test").command())
	rig.WaitHealthy(t, "http://"+address)
	rig.SSE(t, "http://"+address+"/t/token-of-this-test/sse").OK(t, "devpod_listProviders", nil)
	rig.Stdio(t, m.command()).OK(t, "devpod_listProviders", nil)
}
