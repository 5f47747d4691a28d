package dashboard

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestWithStrictOnlyAPersonLiftsTheirPlanMode(t *testing.T) {
	t.Parallel()
	server := rig.Serve(t, t.TempDir(), "--strict", "--mode", "mcpPlan")
	model := rig.HTTP(t, server.MCP)
	page, query, _ := strings.Cut(server.Dashboard, "?")
	press := func(query, mode string) string {
		return post(t, page+"dashboard/call?"+query, `{"tool":"set_mode","arguments":{"mode":"`+mode+`"}}`).body
	}
	held := func() {
		t.Helper()
		model.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
		model.Refused(t, "set_mode", rig.Args{"mode": "mcpAct"}, "only a person")
		rig.Contains(t, post(t, page+"api/set_mode", `{"mode":"mcpAct"}`).body, "only a person")
		rig.Contains(t, press("", "mcpAct")+press("key="+server.Token, "mcpAct"), "needs a key")
		model.Refused(t, "write_file", rig.Args{"path": "a", "content": ""}, "PLAN_MODE")
	}
	held()
	press(query, "mcpAct")
	model.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
	model.OK(t, "set_mode", rig.Args{"mode": "mcpAct"})
	press(query, "mcpPlan")
	held()
}
