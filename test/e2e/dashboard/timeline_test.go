package dashboard

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

func TestTheWholeLogIsSearchedAndARowExplainsItself(t *testing.T) {
	server := rig.Serve(t, rig.Tree(t, map[string]string{"src/needle.go": "one\n"}), "--shell")
	model := rig.HTTP(t, server.MCP)
	model.OK(t, "edit_file", edit("src/needle.go", "one", "two"))
	model.Refused(t, "edit_file", edit("src/needle.go", "absent", ""), "NO_MATCH")
	model.OK(t, "shell_exec", rig.Args{"command": `touch gen{1..9}.txt; seq 2000; echo "API_TOKEN"=hunter2hunter2 >&2; exit 3`})
	model.OK(t, "shell_exec", rig.Args{"command": "exit 30"})
	for range 1010 {
		model.OK(t, "get_mode", nil)
	}

	p := visit(t, server.Dashboard)
	p.fill("#search", "needle failed")
	p.awaitCount("#timeline > li", 1)
	p.click(newestRow + " .opener")
	p.awaitText(newestRow, "no match", "is not in the file")

	// No argument has this name, and the row does not reach it.
	p.fill("#search", "GEN9.txt")
	p.awaitText(newestRow, "touch gen", "gen1.txt", "and 6 more", "exit 3", "step 2")
	p.click(newestRow + " .opener")
	p.awaitText(newestRow+" .printed", "…", "\n2000", "API_TOKEN=***")
	p.awaitText(newestRow, "9 files changed")
	p.inEachWidth("search", func() {})
	if strings.Contains(p.text(".printed"), "hunter2") {
		t.Error("the output shows a credential")
	}

	p.fill("#search", "exit 3")
	p.awaitCount("#timeline > li", 1)
	model.OK(t, "shell_exec", rig.Args{"command": "exit 3", "background": true})
	p.awaitText("#timeline", "job ended")
	p.fill("#search", "get_mode")
	p.awaitText("#omitted", "newest of 1010 matches")
	p.fill("#search", "nowhere")
	p.awaitText("#no-calls", "Nothing in the log matches")
}

func TestTheDiffOfAnEditOutlastsHundredsOfLaterSteps(t *testing.T) {
	server := rig.Serve(t, rig.Tree(t, map[string]string{"needle.go": "one\n"}))
	model := rig.HTTP(t, server.MCP)
	model.OK(t, "edit_file", edit("needle.go", "one", "two"))
	for i := 0; !strings.Contains(rig.Post(t, server.Dashboard+"dashboard/changes", `{"step":2}`).Body, "merged"); i++ {
		if i == 100 {
			t.Fatal("no steps were merged")
		}
		for n := range 50 {
			model.OK(t, "write_file", rig.Args{"path": "other", "content": strconv.Itoa(n)})
		}
	}
	p := visit(t, server.Dashboard)
	p.fill("#search", "edit_file needle")
	p.awaitText(newestRow, "edit_file", "step 1")
	p.click(newestRow + " .opener")
	p.awaitText(newestRow, "+two", "1 of 2 files", "has been merged into steps 1 to")
}

func TestARowOfTheGuardNamesTheCause(t *testing.T) {
	a := newAgent(t, t.TempDir(), "BULKHEAD_LISTEN="+rig.FreeAddress(t))
	t.Cleanup(func() { a.run("stop") })
	a.run("start")
	rig.Write(t, filepath.Join(a.state, "audit.jsonl"), fmt.Sprintf(`{"v":1,"time":"2020-01-02T03:04:05Z","workspace":%q,`+
		`"guard":{"action":"ended","process":"sleep","cause":"indexer","usedBytes":8,"limitBytes":9}}`+"\n", a.root))
	p := visit(t, rig.JSON[contract.Access](t, a.run("url", "--json")).Dashboard)
	p.awaitText(newestRow, "1 ended: sleep, to make room for indexer")
}

func TestRowsAreGroupedByPromptAndATurnIsUndone(t *testing.T) {
	root := rig.Tree(t, map[string]string{"a": "old\n", "b": "old\n", "c": "old\n"})
	a := newAgent(t, root, "BULKHEAD_SHELL=true", "BULKHEAD_LISTEN="+rig.FreeAddress(t))
	t.Cleanup(func() { a.run("stop") })
	a.run("start")
	hook := func(event, members string) {
		cmd := a.command("hook", "claude")
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": %q, "session_id": "1", "cwd": %q, %s}`, event, root, members))
		rig.Output(t, cmd)
	}
	for _, turn := range [][2]string{{"Rewrite a", "a"}, {"What did you do?", ""}, {"Now <b>b</b>", "b"}, {"And c, please", "c"}} {
		hook("UserPromptSubmit", fmt.Sprintf(`"prompt": %q`, turn[0]))
		if path := filepath.Join(root, turn[1]); turn[1] != "" {
			call := fmt.Sprintf(`"tool_name": "Write", "tool_use_id": "1", "tool_input": {"file_path": %q, "content": "new"}`, path)
			hook("PreToolUse", call)
			rig.Write(t, path, "new\n")
			hook("PostToolUse", call)
		}
	}

	p := visit(t, rig.JSON[contract.Access](t, a.run("url", "--json")).Dashboard)
	const outline = "#timeline :is(h3, .step, .turn .action)"
	p.awaitText(outline, "And c, please\nUndo this turn\nstep 3\nNow <b>b</b>\nUndo this turn\nstep 2\nWhat did you do?\nRewrite a\nUndo this turn\nstep 1")
	p.inEachWidth("turns", func() {})

	p.click("#view [value=changes]")
	p.choose("#since", "Now <b>b</b>")
	p.awaitText("#changes .summary", "2 files changed in steps 2 to 3")
	p.click("#view [value=activity]")

	p.fill("#search", "step 2")
	p.awaitCount("#timeline > li", 2)
	p.click(".turn .action")
	p.awaitText("#undo", "Undo the turn “Now <b>b</b>”?", "1 later turn")
	p.click("#undo-confirm")
	p.awaitText("#timeline .undone", "undone")
	for name, want := range map[string]string{"a": "new\n", "b": "old\n", "c": "old\n"} {
		rig.Holds(t, filepath.Join(root, name), want)
	}
}
