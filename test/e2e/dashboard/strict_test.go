package dashboard

import (
	"path/filepath"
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
		return rig.Post(t, page+"dashboard/call?"+query, `{"tool":"set_mode","arguments":{"mode":"`+mode+`"}}`).Body
	}
	held := func() {
		t.Helper()
		model.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
		model.Refused(t, "set_mode", rig.Args{"mode": "mcpAct"}, "only a person")
		rig.Contains(t, rig.Post(t, page+"api/set_mode", `{"mode":"mcpAct"}`).Body, "only a person")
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

func TestWithStrictThePageNeedsItsKeyAndShowsNoHiddenValue(t *testing.T) {
	const secret = "Zq81x-hidden-40vLw"
	root := rig.Tree(t, map[string]string{"source": secret + "\n", "copy": "old\n"})
	server := rig.Serve(t, root, "--strict", "--shell")
	page, query, _ := strings.Cut(server.Dashboard, "?")
	for _, route := range []string{"steps", "search", "result", "changes", "diff", "conflicts", "versions"} {
		rig.Contains(t, rig.Post(t, page+"dashboard/"+route, "{}").Body, "needs a key")
	}
	rig.HTTP(t, server.MCP).OK(t, "shell_exec", rig.Args{"command": "tee copy <source"})
	// No call follows, so the page's own requests must notice the value.
	rig.Write(t, filepath.Join(root, ".env"), "API_KEY="+secret+"\n")
	rig.Write(t, filepath.Join(root, "copy"), "mine "+secret+"\n")

	p := visit(t, server.Dashboard)
	p.click("#view [value=changes]")
	p.awaitText("#changes .added", "[masked:API_KEY]")
	p.click("#view [value=activity]")
	p.click(newestRow + " .opener")
	p.awaitText(".printed", "[masked:API_KEY]")
	p.click(newestRow + " > .action")
	p.awaitText("#undo-versions .before", "mine [masked:API_KEY]")
	if strings.Contains(evaluate[string](p, "document.body.textContent"), secret) {
		t.Error("the page holds the value")
	}
	rig.Contains(t, evaluate[string](p, `document.querySelector("#api-docs").href`), query)
}
