package clients_test

import (
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// bothServers gives the URLs of the agent and of `hostctl serve`, in one box.
func bothServers(t *testing.T, tool program) (box, map[string]string) {
	b := newBox(t, tool, "--shell", "--tools=all")
	b.serve(t, "8080", "BULKHEAD_TOKEN=sesame hostctl serve -transport=http-streams -addr=8080")
	return b, map[string]string{"agent": b.MCP, "hostctl": "http://127.0.0.1:8080/t/sesame/mcp"}
}

// The suite's other scenarios call tools that only its own fixture server has.
const generalScenarios = `server-initialize ping tools-list server-sse-multiple-streams dns-rebinding-protection
	server-session-lifecycle http-header-validation server-stateless caching resources-list prompts-list`

func TestBothServersPassTheConformanceSuite(t *testing.T) {
	b, urls := bothServers(t, conformance)
	for server, url := range urls {
		for scenario := range strings.FieldsSeq(generalScenarios) {
			t.Run(server+"/"+scenario, func(t *testing.T) {
				results := "/tmp/" + server + "-" + scenario
				run := rig.Run(t, b.Command("conformance", "server", "--url", url, "--scenario", scenario, "--output-dir", results))
				passed := 0
				for _, check := range rig.JSON[[]struct{ ID, Status, ErrorMessage string }](t, b.Sh(t, "cat "+results+"/*/checks.json")) {
					needsFixture := strings.HasPrefix(check.ErrorMessage, "Not testable: server does not list the diagnostic tool")
					if check.Status == "SUCCESS" {
						passed++
					} else if check.Status == "FAILURE" && !needsFixture {
						t.Errorf("%s: %s", check.ID, check.ErrorMessage)
					}
				}
				if passed == 0 {
					t.Errorf("no check passed: %s", run)
				}
			})
		}
	}
}

func TestTheInspectorFindsNothingWrongWithAnySchema(t *testing.T) {
	b, urls := bothServers(t, inspector)
	urls["the coding set"] = b.WithTools(contract.CodingTools).MCP
	for server, url := range urls {
		got := rig.Run(t, b.Command("mcp-inspector", "--cli", url, "--transport", "http", "--method", "tools/list", "--strict"))
		if got.Code != 0 || got.Stderr != "" || !strings.Contains(got.Stdout, `"inputSchema"`) {
			t.Errorf("%s: exit %d: %s", server, got.Code, got.Stderr)
		}
	}
}
