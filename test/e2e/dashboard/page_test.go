package dashboard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

const newestRow = "#timeline > li:first-child"

func edit(path, from, to string) rig.Args {
	return rig.Args{"path": path, "edits": []rig.Args{{"oldText": from, "newText": to}}}
}

func TestAPersonWatchesAJobAndStopsIt(t *testing.T) {
	server := rig.Serve(t, t.TempDir(), "--shell")
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	p.awaitText(".empty", "Nothing is running", "No calls yet")

	// A second agent is a program at hand that listens on a port.
	address := rig.FreeAddress(t)
	command := "echo ready; read line; echo got $line; " + rig.Agent(t) + " serve --log-level error --state-dir " + t.TempDir() + " --listen " + address
	job := rig.JSON[struct{ JobID string }](t, model.OK(t, "shell_exec", rig.Args{"command": command, "background": true}).Text)
	p.awaitText("#jobs .output", "ready")
	model.OK(t, "job_input", rig.Args{"jobId": job.JobID, "text": "this\n"})
	p.awaitText("#jobs .output", "got this")
	p.awaitText("#jobs .opener", "running", "port "+strings.TrimPrefix(address, "127.0.0.1:"), "MiB")

	p.click("#jobs .action")
	p.awaitText("#jobs .badge", "stopped")
	p.awaitText("#timeline", "job_stop", "from the dashboard")
	// The model learns of the stop, and has lost none of the output.
	rig.Contains(t, model.OK(t, "job_output", rig.Args{"jobId": job.JobID}).Text, `"endedBy":"cancelled"`, "got this")

	// A command in the foreground has no id that the model knows, and stops too.
	result := make(chan string, 1)
	go func() {
		reply, _ := model.Try(t.Context(), "shell_exec", rig.Args{"command": "echo waiting; sleep 300", "timeout": 300_000})
		result <- reply.Text
	}()
	p.awaitText("#jobs > li:first-child .output", "waiting")
	p.press("#jobs > li:first-child .action")
	rig.Contains(t, <-result, `"endedBy":"cancelled"`)
}

func TestAPersonUndoesAnEditAfterSeeingWhatThatWouldDo(t *testing.T) {
	root := rig.Tree(t, map[string]string{"a.txt": "one\n", "b.txt": "left\n"})
	a, b := filepath.Join(root, "a.txt"), filepath.Join(root, "b.txt")
	server := rig.Serve(t, root)
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	model.OK(t, "edit_file", edit("a.txt", "one", "two"))
	p.awaitText(newestRow, "edit_file", "a.txt", "Undo")
	p.click(newestRow + " .opener")
	p.awaitText(newestRow+" .removed", "-one")
	p.awaitText(newestRow+" .added", "+two")
	p.awaitText(newestRow, "bulkhead-test over http")

	p.click(newestRow + " .action")
	p.awaitText("#undo-scope [aria-pressed=true]", "Only this step")
	p.click("#undo-scope [value=later]")
	p.awaitText("#undo", "and all later steps", "Would restore", "a.txt", "+two")
	rig.Holds(t, a, "two\n")

	// A step that is made while the person reads is not undone unseen.
	model.OK(t, "edit_file", edit("b.txt", "left", "right"))
	p.click("#undo-confirm")
	p.awaitText("#undo", "changed since the preview", "b.txt")
	rig.Holds(t, b, "right\n")

	p.press("#undo-confirm")
	p.awaitText("#toast", "Undid step 1")
	rig.Holds(t, a, "one\n")
	rig.Holds(t, b, "left\n")
	p.awaitText(newestRow, "restore_checkpoint", "from the dashboard", "Undo")

	// The person's own later work is overwritten only if they choose that.
	rig.Must(t, os.WriteFile(a, []byte("mine\n"), 0o644))
	p.press(newestRow + " .action")
	p.awaitText("#undo-report", "Conflicts", "a.txt")
	p.click("#undo-force")
	p.awaitText("#undo-confirm", "Overwrite and undo")
	rig.Holds(t, a, "mine\n")
	p.click("#undo-confirm")
	p.awaitText("#toast", "Undid step 3")
	rig.Holds(t, a, "two\n")
}

func TestPlanModeBindsEveryClientButLetsAPersonUndo(t *testing.T) {
	root := rig.Tree(t, map[string]string{"a": "first"})
	server := rig.Serve(t, root)
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	write := rig.Args{"path": "a", "content": "a"}
	model.OK(t, "write_file", write)

	p.press("#mode [value=mcpPlan]")
	p.awaitText("#planning", "Plan mode is on")
	model.Refused(t, "write_file", write, "PLAN_MODE")
	p.awaitText(newestRow, "write_file", "plan mode")
	p.click("#timeline .action:not([hidden])")
	model.Refused(t, "restore_checkpoint", nil, "PLAN_MODE")
	rig.Contains(t, rig.Post(t, server.Dashboard+"api/restore_checkpoint", "{}").Body, "PLAN_MODE")
	p.click("#undo-confirm")
	p.awaitText("#toast", "Undid step 1")
	rig.Holds(t, filepath.Join(root, "a"), "first")
	model.Refused(t, "write_file", write, "PLAN_MODE")

	model.OK(t, "set_mode", rig.Args{"mode": "mcpAct"})
	p.awaitText("#mode [aria-pressed=true]", "Act")

	readOnly := rig.Serve(t, t.TempDir(), "--read-only", "--sandbox=off", "--checkpoints=false")
	p.do(chromedp.Navigate(readOnly.Dashboard))
	p.awaitText("#planning", "--read-only")
	p.await(`document.querySelector("#mode").disabled`)
	p.awaitText("#protections [open]", "Command sandbox", "not in force", "nothing can be undone")
	p.awaitText("#no-jobs", "--shell")
}

func TestMarkupAndEscapeCodesAreShownAsText(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	server := rig.Serve(t, t.TempDir(), "--shell")
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	command := `printf '<script>alert(2)</script>\033[2J\342\200\256gpj.exe' # ` + markup + strings.Repeat("wide", 100)
	model.OK(t, "shell_exec", rig.Args{"command": command + "\nsleep 300", "background": true})
	callUnknown(t, model, markup, nil)
	model.OK(t, "write_file", rig.Args{"path": markup, "content": "</pre><b>bold</b>\n"})

	p.awaitText("#jobs .output", `<script>alert(2)</script>\x1b[2J\u202egpj.exe`)
	p.awaitText("#jobs .subject", markup)
	p.awaitText("#timeline .tool", markup)
	p.awaitText(newestRow+" .paths", markup)
	p.click(newestRow + " .action")
	p.awaitText("#undo", "Would remove", markup, "+</pre><b>bold</b>")
	if made := evaluate[int](p, `document.querySelectorAll("body :is(img:not(h1 img), script, b)").length`); made != 0 {
		t.Errorf("the text became %d elements", made)
	}
	p.emulate(320, "light")
	p.mustFit()
}

func TestThePageSaysWhenItIsCutOffAndRecovers(t *testing.T) {
	root := t.TempDir()
	agent := newAgent(t, root, "BULKHEAD_LISTEN="+rig.FreeAddress(t))
	t.Cleanup(func() { agent.run("stop") })
	agent.run("start")
	p := visit(t, rig.JSON[contract.Access](t, agent.run("url", "--json")).Dashboard)
	rig.Stdio(t, agent.command("connect")).OK(t, "get_mode", nil)
	p.awaitText("#timeline", "get_mode")

	agent.run("stop")
	p.awaitText("#link", "Disconnected")
	p.awaitText("#offline", "does not answer", "What is shown is from")
	p.awaitText("#offline code", "bulkhead status")
	p.photograph("disconnected")
	agent.run("start")
	p.awaitText("#link", "Live")
	rig.Stdio(t, agent.command("connect")).OK(t, "list_allowed_directories", nil)
	p.awaitText("#timeline", "list_allowed_directories")
	if rows := p.text("#timeline .tool"); rows != "list_allowed_directories\nget_mode" {
		t.Errorf("across a restart the timeline is %q", rows)
	}

	agent.run("url", "--rotate")
	p.awaitText("#offline", "token in this URL", "bulkhead url")
}

func TestASnippetIsCopiedWithItsTokenAndShownWithout(t *testing.T) {
	server := rig.Serve(t, t.TempDir())
	p := visit(t, server.Dashboard)
	grant := browser.SetPermissionParams{Permission: &browser.PermissionDescriptor{Name: "clipboard-read"}, Setting: browser.PermissionSettingGranted}
	if _, err := chromedp.CallBrowser(p.ctx, browser.SetPermission, grant); err != nil {
		t.Fatal(err)
	}
	p.awaitText("#snippet", "claude mcp add", server.Base)
	p.click("#copy")
	p.awaitText("#toast", "Copied")
	rig.Contains(t, evaluate[string](p, `navigator.clipboard.readText()`), "claude mcp add", server.MCP+"?tools=coding")
	if strings.Contains(p.text("body"), server.Token) {
		t.Error("the page shows the token")
	}
	for _, loaded := range evaluate[[]string](p, `performance.getEntriesByType("resource").map(r => r.name)`) {
		if !strings.HasPrefix(loaded, server.Dashboard) {
			t.Errorf("the page loaded %s", loaded)
		}
	}
}
