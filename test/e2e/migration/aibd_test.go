package migration_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestAibdsCommandLinesWork(t *testing.T) {
	one, two := t.TempDir(), t.TempDir()
	for _, c := range []struct {
		args       []string
		tool, want string
	}{
		{[]string{"--allowedDirectories=."}, "list_allowed_directories", one},
		{[]string{"--allowedDirectories=" + one, "--allowed-directories", two}, "list_allowed_directories", one + "\n" + two},
		{[]string{"--allowedDirectories", ".", "--initialMode=mcpPlan"}, "get_mode", "mcpPlan"},
		{[]string{"--allowed-directories=.", "--initial-mode=mcpPlan", "--enable-stdio-transport=true", "--enableRestServer=false"}, "get_mode", "mcpPlan"},
		{[]string{"--allowedDirectories=.", "--mcpHttpPort=3005", "--restHttpPort=3006"}, "get_mode", "mcpAct"},
	} {
		rig.Contains(t, rig.Stdio(t, rig.Command(t, one, c.args...)).OK(t, c.tool, nil).Text, c.want)
	}
	for flag, on := range map[string]bool{"--enableShellExecTool": true, "--enable-shell-exec-tool=true": true, "--enableShellExecTool=false": false} {
		s := rig.Stdio(t, rig.Command(t, one, "--allowedDirectories=.", flag))
		if reply := s.Call(t, "shell_exec", rig.Args{"command": "true"}); reply.IsError == on {
			t.Errorf("%s: %s", flag, reply)
		}
	}

	rig.Contains(t, rig.Output(t, rig.Command(t, one, "--help")), "--enableHttpTransport", "--enableStdioTransport", "--enableRestServer",
		"--enableShellExecTool", "--mcpHttpPort", "--restHttpPort", "--allowedDirectories", "--initialMode")
	rig.Contains(t, rig.Run(t, rig.Command(t, one, "--enableHttpTransport")).Stderr, "--allowedDirectories")
	rig.Contains(t, rig.Run(t, rig.Command(t, one, "sevre")).Stderr, "serve")
}

// request returns the status and the body of the response.
func request(t *testing.T, method, url, token, body string) string {
	t.Helper()
	response := rig.Send(t, method, url, body, http.Header{"Authorization": {"Bearer " + token}})
	return fmt.Sprint(response.Status, " ", http.StatusText(response.Status), " ", response.Body)
}

func TestAibdsPortsShareOneModeAndOneHistory(t *testing.T) {
	root := rig.Tree(t, map[string]string{"a.txt": "before\n"})
	mcpAt, restAt := rig.FreeAddress(t), rig.FreeAddress(t)
	port := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	server := rig.Command(t, root, "--allowedDirectories=.", "--enableShellExecTool",
		"--enableHttpTransport", "--mcpHttpPort="+port(mcpAt), "--enableRestServer", "--restHttpPort="+port(restAt))
	server.Env = append(server.Env, "BULKHEAD_TOKEN=sesame")
	rig.Background(t, server) // with no stdin, as in a detached container
	rig.WaitHealthy(t, "http://"+mcpAt)
	rig.WaitHealthy(t, "http://"+restAt)
	s := rig.SSE(t, "http://"+mcpAt+"/t/sesame/sse")
	rest := func(tool, body string) string {
		return request(t, "POST", "http://"+restAt+"/api/"+tool, "sesame", body)
	}

	rig.Contains(t, rest("edit_file", `{"path":"a.txt","edits":[{"oldText":"before","newText":"after"}]}`), `201 Created {"isError":false,"content":[{"type":"text"`, "+after")
	s.OK(t, "restore_checkpoint", nil)
	rig.Contains(t, rest("shell_exec", `{"command":"cat a.txt; exit 3"}`), `201 Created`, `{"type":"json","data":{"stdout":"before\n","stderr":"","exitCode":3`)
	s.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
	rig.Contains(t, rest("write_file", `{"path":"a.txt","content":""}`), `500 Internal Server Error {"isError":true`, "PLAN_MODE")

	rig.Contains(t, request(t, "POST", "http://"+restAt+"/api/get_mode", "wrong", ""), "401")
	rig.Contains(t, request(t, "POST", "http://"+mcpAt+"/api/get_mode", "sesame", ""), "404")
	rig.Contains(t, request(t, "GET", "http://"+restAt+"/sse", "sesame", ""), "404")
	docs := request(t, "GET", "http://"+restAt+"/api-docs", "sesame", "")
	for tool := range strings.FieldsSeq(listed(t, s)) {
		rig.Contains(t, docs, "POST /api/"+tool)
	}
}

func TestWithNoAuthAibdsOldURLWorksUnchanged(t *testing.T) {
	address := rig.FreeAddress(t)
	rig.Background(t, rig.Command(t, t.TempDir(), "--allowedDirectories=.", "--enableHttpTransport", "--enableStdioTransport=false", "--no-auth",
		"--mcpHttpPort="+address[strings.LastIndex(address, ":")+1:]))
	rig.WaitHealthy(t, "http://"+address)
	rig.SSE(t, "http://"+address+"/sse").OK(t, "get_mode", nil)
}
