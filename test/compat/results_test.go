package compat_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// workspace prepares what the calls in calls.txt work on.
const workspace = `git init -q -b main; mkdir -p src/deep/deeper node_modules/lib; echo one >a.txt; echo secret >.env; ln -s a.txt link
	seq 400000 >big.log; echo x >node_modules/lib/index.js; echo 'package src' >src/a.go; git add a.txt src big.log; git commit -qm first
	git clone -q --bare . "$HOME/origin.git"; git remote add origin "$HOME/origin.git"`

// addAgentResults starts a daemon and uses it. No tool declares its result's
// fields, so the only way to learn them is to look at real results.
func (s surface) addAgentResults(a account) {
	a.sh(workspace)
	address := rig.FreeAddress(a.t)
	// The thresholds make inspect_resource_limits give warnings on any machine.
	a.run("bulkhead", "start", "--shell", "--listen", address, "--memory-budget=2g", "--low-memory-mb=1e9", "--low-disk-mb=1e9")
	a.t.Cleanup(func() { a.run("bulkhead", "stop") })

	session := rig.Stdio(a.t, a.command("bulkhead", "connect"))
	s.addCalls(a.t, session, readList(a.t, "calls.txt"))
	for _, command := range []string{"status", "url", "doctor", "log"} {
		decoder := json.NewDecoder(strings.NewReader(a.run("bulkhead", command, "--json")))
		for decoder.More() {
			var value json.RawMessage
			rig.Must(a.t, decoder.Decode(&value))
			s.addFields("result of bulkhead "+command, string(value))
		}
	}
	s.addRoutes(a.t, "http://"+address, rig.JSON[contract.Access](a.t, a.run("bulkhead", "url", "--json")).Token)
}

var (
	jobID     = regexp.MustCompile(`"jobId":"([^"]+)"`)
	errorCode = regexp.MustCompile(`^[A-Z_]+`)
)

// addCalls makes each call, which is a tool's name and its arguments as JSON,
// and records whether it works and the fields of its result.
func (s surface) addCalls(t *testing.T, session *rig.Session, calls []string) {
	job := ""
	for _, call := range calls {
		tool, args, _ := strings.Cut(call, " ")
		if s.schemas[tool] == nil {
			continue // a later release added it
		}
		reply := session.Call(t, tool, rig.JSON[rig.Args](t, strings.ReplaceAll(args, "$JOB", job)))
		outcome := "works"
		if reply.IsError {
			outcome = "fails with " + errorCode.FindString(reply.Text)
		}
		s.facts["call "+call] = outcome
		s.addFields("result of "+tool, reply.Text)
		if found := jobID.FindStringSubmatch(reply.Text); found != nil && tool == "shell_exec" {
			job = found[1]
		}
	}
}

var metricType = regexp.MustCompile(`(?m)^# TYPE (\S+) (\S+)`)

// addRoutes records each route's status, and what the JSON routes and /metrics return.
func (s surface) addRoutes(t *testing.T, base, token string) {
	request := func(route, body string) string {
		method, path, _ := strings.Cut(route, " ")
		req, err := http.NewRequestWithContext(t.Context(), method, base+strings.Replace(path, "TOKEN", token, 1), strings.NewReader(body))
		rig.Must(t, err)
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		response, err := http.DefaultClient.Do(req)
		rig.Must(t, err)
		defer response.Body.Close()
		if response.StatusCode == http.StatusNotFound {
			return ""
		}
		s.facts[strings.TrimSpace("route "+route+" "+body)] = fmt.Sprint(response.StatusCode)
		if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
			return "" // it does not end
		}
		text, err := io.ReadAll(response.Body)
		rig.Must(t, err)
		return string(text)
	}
	for _, route := range []string{
		"GET /", "GET /t/TOKEN/", "GET /api-docs", "GET /sse", "GET /t/TOKEN/sse", "POST /mcp", "POST /t/TOKEN/mcp", "DELETE /mcp",
		"POST /dashboard/about", "POST /dashboard/state", "POST /dashboard/steps", "POST /dashboard/call",
	} {
		request(route, "")
	}
	rig.SSE(t, contract.NewAccess(base, token).SSE).OK(t, "get_mode", nil) // /messages answers only within a session
	s.addFields("result of /health", request("GET /health", ""))
	for _, body := range []string{`{"command":"true","timeout":60000}`, `{}`} {
		s.addFields("result of /api/shell_exec", request("POST /api/shell_exec", body))
	}
	for _, metric := range metricType.FindAllStringSubmatch(request("GET /metrics", ""), -1) {
		s.facts["metric "+metric[1]] = metric[2]
	}
	api := rig.JSON[struct {
		Paths map[string]map[string]json.RawMessage
	}](t, request("GET /openapi.json", ""))
	for path, methods := range api.Paths {
		for method := range methods {
			s.facts["route "+strings.ToUpper(method)+" "+path] = ""
		}
	}
}

func TestEveryToolOfTheAgentIsCalled(t *testing.T) {
	s, calls := newSurface(), rig.Read(t, "calls.txt")
	s.addTools(t, rig.Local(t, t.TempDir(), "--shell", "--tools=all"), "by all")
	for name := range s.schemas {
		if !strings.HasPrefix(name, "prompt ") && !strings.Contains(calls, "\n"+name+" ") {
			t.Errorf("add a call of %s to calls.txt, so that its result is compared after the next release", name)
		}
	}
}

func TestHostctlsResultsKeepTheirFields(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) { expectKept(t, release, describeHostctlResults) })
}

func describeHostctlResults(t *testing.T, v version) surface {
	s := newSurface()
	host, name := newHost(t, v, rig.Offline(t))
	for _, command := range []string{"up . --branch=work --network=none --ide=vscode --name NAME", "status NAME", "stop NAME", "start NAME", "doctor NAME", "init"} {
		words := strings.Fields(strings.ReplaceAll(command, "NAME", name))
		s.addFields("result of hostctl "+words[0], host.run("hostctl", append(words, "--json")...))
	}
	// The engine may have other workspaces, which come and go.
	for _, entry := range rig.JSON[[]json.RawMessage](t, host.run("hostctl", "list", "--json")) {
		if rig.JSON[struct{ Name string }](t, string(entry)).Name == name {
			s.addFields("result of hostctl list[]", string(entry))
		}
	}
	server := rig.Stdio(t, host.command("hostctl", "serve"))
	for _, call := range []struct {
		tool string
		args rig.Args
	}{
		{"devpod_status", rig.Args{}}, {"devpod_ssh", rig.Args{"command": "echo out; echo err >&2"}},
		{"devpod_stopWorkspace", rig.Args{}}, {"devpod_startWorkspace", rig.Args{}}, {"devpod_deleteWorkspace", rig.Args{"force": true}},
	} {
		call.args["name"] = name
		s.addFields("result of "+call.tool, server.OK(t, call.tool, call.args).Text)
	}
	return s
}
