package hostctl

import (
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

type forwarding struct {
	URL   string
	Agent contract.Access
}

// forwardsTheAgent reaches the agent through a forward in the background, which
// must have let go of the pipe that its launcher wrote to.
func (m *machine) forwardsTheAgent(name string) forwarding {
	m.t.Helper()
	_, local, _ := net.SplitHostPort(rig.FreeAddress(m.t))
	route := rig.JSON[forwarding](m.t, m.ok("forward", name, local+":3001", "--detach", "--json"))
	session := rig.SSE(m.t, route.Agent.SSE)
	readsNote(m.t, session)
	must(m.t, session.Close())
	return route
}

func listens(url string) bool {
	connection, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	return err == nil && connection.Close() == nil
}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

func TestForwardReachesTheAgentAndOtherPortsAcrossRestarts(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	name := m.up("create", m.project(unique("forward"), nil), "--network=none", "--image="+rig.BusyBox(t).Name).Name
	chosen := m.forwardsTheAgent(name)

	stable := rig.JSON[forwarding](t, m.ok("forward", name, "--detach", "--json"))
	m.ok("stop", name)
	m.ok("start", name)
	readsNote(t, rig.HTTP(t, stable.Agent.MCP))
	equal(t, "a second forward", rig.JSON[forwarding](t, m.ok("forward", name, "--detach", "--json")), stable)
	rig.Contains(t, m.ok("config", "codex", name, "--url"), stable.Agent.MCP+"?tools=coding")

	m.sh(name, "httpd -p 127.0.0.1:8000 >/dev/null 2>&1")
	address := rig.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	rig.Background(t, m.command("forward", name, port+":8000"))
	rig.Until(t, "the dev server's page", func() bool {
		_, body := get(t, "http://"+address+"/note.txt")
		return body == "written on the host\n"
	})
	m.fails(failed, "local port "+port, "forward", name, port+":8000")
	m.fails(failed, "local port "+port, "forward", name, port+":8000", "--detach")
	m.fails(usage, "not a port", "forward", name, "70000")

	m.ok("forward", name, "--stop")
	equal(t, "listening after --stop", listens(chosen.URL) || listens(stable.URL), false)
	// The process in the background has another working directory.
	m = m.with("HOSTCTL_DATA_DIR=relative")
	m.ok("forward", name, "--detach")
	m.ok("delete", name)
	equal(t, "listening after delete", listens(stable.URL), false)
}

func TestAClientsConfigurationWorksWithNoPathAndFromAnyFolder(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	folder := m.project(unique("config"), nil)
	name := m.up("create", folder, "--network=none").Name
	for _, client := range contract.Clients() {
		rig.Contains(t, m.in(folder).ok("config", string(client)), rig.Hostctl(t), name)
	}
	m.fails(usage, "claude-desktop", "config", "emacs", name)

	var file struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	must(t, json.Unmarshal([]byte(m.ok("config", "claude-desktop", name)), &file))
	entry := file.MCPServers["bulkhead-"+name]
	client := exec.Command(entry.Command, entry.Args...)
	client.Dir, client.Env = "/", []string{"HOME=" + t.TempDir()}

	// A client may start before its workspace does.
	m.ok("stop", name)
	session := rig.Stdio(t, client)
	session.Refused(t, "get_mode", nil, "hostctl start "+name)
	m.ok("start", name)
	readsNote(t, session)

	listed, err := session.ListTools(t.Context(), nil)
	must(t, err)
	if !slices.ContainsFunc(listed.Tools, func(tool *mcp.Tool) bool { return tool.Name == "file_read" }) {
		t.Error("the configuration does not ask for the coding set")
	}
	if plain := m.ok("config", "codex", name, "--tools=default"); strings.Contains(plain, "--tools") {
		t.Errorf("the default list is asked for as %s", plain)
	}
	m.fails(usage, "Give coding or default", "mcp", name, "--tools=all")
}

func TestACallCutOffByAStopIsNeverRepeated(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	folder := m.project(unique("once"), nil)
	made := m.up("create", folder, "--network=none", "--shell")
	session := m.bridge(made.Name)

	answered := make(chan rig.Reply)
	go func() {
		reply, err := session.Try(t.Context(), "shell_exec", rig.Args{"command": "echo ran >>runs; sleep 200", "timeout": 200000})
		if err != nil {
			reply.Text = err.Error()
		}
		answered <- reply
	}()
	rig.Until(t, "the command to begin", func() bool { return exists(filepath.Join(folder, "runs")) })
	rig.Docker(t, "kill", made.Container)
	reply := <-answered
	equal(t, "isError", reply.IsError, true)
	rig.Contains(t, reply.Text, "not repeated")

	rig.Docker(t, "wait", made.Container)
	m.ok("start", made.Name)
	readsNote(t, session)
	equal(t, "runs", read(t, folder, "runs"), "ran\n")
}

func TestTheServersNameLeavesRoomForEveryToolsName(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	name := m.up("create", m.project(unique("a-project-with-a-rather-long-name"), nil), "--network=none", "--shell").Name
	servers := rig.JSON[struct{ MCPServers map[string]struct{} }](t, m.ok("config", "cursor", name)).MCPServers
	server := slices.Collect(maps.Keys(servers))[0]
	for tool, err := range m.bridge(name).Tools(t.Context(), nil) {
		must(t, err)
		if len(server+tool.Name) >= 60 || len("mcp__"+server+"__"+tool.Name) > 64 {
			t.Errorf("%s and %s are too long together", server, tool.Name)
		}
	}
}
