package dashboard

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

func TestNoRepeatedClickOverwritesThePersonsWork(t *testing.T) {
	files := map[string]string{}
	for i := range 12 {
		files[fmt.Sprintf("file-%02d", i)] = "old\n"
	}
	root := rig.Tree(t, files)
	mine := filepath.Join(root, "file-03")
	server := rig.Serve(t, root, "--shell")
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	p.do(chromedp.EmulateViewport(1280, 800))
	model.OK(t, "shell_exec", rig.Args{"command": "rm *"})
	rig.Write(t, mine, "mine\n")
	p.click(newestRow + " .action")
	p.awaitText("#undo-report", "Conflicts", "Would restore (11)")
	p.awaitText("#undo-confirm", "Undo the rest")
	if n := strings.Count(p.text("#undo-report"), "file-03"); n != 1 {
		t.Errorf("the conflicting file is listed %d times", n)
	}
	button := p.middleOf("#undo-confirm")
	p.awaitUsable("#undo-confirm")
	p.clickAt(button, 2)
	p.click("#undo-force")
	p.awaitUsable("#undo-confirm")
	if moved := p.middleOf("#undo-confirm"); moved != button {
		t.Errorf("the button moved from %v to %v", button, moved)
	}
	p.clickAt(button, 2)
	if evaluate[bool](p, `document.querySelector("#undo-confirm").disabled`) {
		t.Error("the button took the second click of a double click")
	}
	rig.Holds(t, mine, "mine\n")

	p.clickAt(button, 1)
	p.awaitText("#toast", "Undid step 1")
	rig.Holds(t, mine, "old\n")
}

func TestADoubleClickStopsOneJob(t *testing.T) {
	server := rig.Serve(t, t.TempDir(), "--shell")
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	for range 2 {
		model.OK(t, "shell_exec", rig.Args{"command": "sleep 300", "background": true})
	}
	p.awaitText("#job-count", "2 running")
	button := p.middleOf("#jobs .action")
	p.clickAt(button, 1)
	p.awaitText("#job-count", "1 running")
	if next := p.middleOf("#jobs .action"); next != button {
		t.Fatalf("the next job's button is at %v, not under the pointer at %v", next, button)
	}
	p.clickAt(button, 2)
	if evaluate[bool](p, `document.activeElement.matches(".opener")`) {
		t.Error("the next job's button took the click")
	}
	rig.Contains(t, model.OK(t, "job_output", nil).Text, `"running"`)
}

func TestThePageSaysWhatAnUndoMayTakeOrLeave(t *testing.T) {
	root := rig.Tree(t, map[string]string{".gitignore": "build\n", "build/out": "x"})
	server := rig.Serve(t, root, "--shell")
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	job := rig.JSON[struct{ JobID string }](t, model.OK(t, "shell_exec", rig.Args{"command": "cat", "background": true}).Text)
	rig.Write(t, filepath.Join(root, "notes"), "mine\n")
	model.OK(t, "job_stop", rig.Args{"jobId": job.JobID})
	p.click("#timeline .action:not([hidden])")
	p.awaitText("#undo-report", "may hold somebody else's edits", "notes")
	p.click("#undo-cancel")

	model.OK(t, "shell_exec", rig.Args{"command": "rm -r build"})
	p.awaitText(newestRow, "rm -r build", "Undo")
	p.click(newestRow + " .action")
	p.click("#undo-confirm")
	p.awaitText("#undo", "Not everything was undone", "Could undo nothing", "build/")
}

func TestProblemsListsFailedJobsAndCallsThatPartlyFailed(t *testing.T) {
	server := rig.Serve(t, rig.Tree(t, map[string]string{"a": ""}), "--shell")
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	for _, command := range []string{"echo fine", "exit 3", "kill -SEGV $$"} {
		model.OK(t, "shell_exec", rig.Args{"command": command, "background": true})
	}
	model.OK(t, "delete_multiple_files", rig.Args{"paths": []string{"a", "missing"}})
	p.awaitText("#timeline", "exit 0")
	p.click("#filter [value=problems]")
	p.awaitText("#timeline .badge", "exit 3", "signal", "partly done")
	if shown := p.text("#timeline"); strings.Contains(shown, "echo fine") {
		t.Errorf("a job that succeeded is among the problems: %s", shown)
	}
}

func TestAModeThatAPersonSetOutlastsARestart(t *testing.T) {
	for _, command := range []string{"serve", "start"} {
		t.Run(command, func(t *testing.T) {
			address := rig.FreeAddress(t)
			agent, stop := newAgent(t, t.TempDir()), func() {}
			t.Cleanup(func() { stop() })
			restart := func() contract.Access {
				stop()
				server := agent.command(command, "--listen", address)
				rig.Must(t, server.Start())
				stop = func() {
					agent.run("stop")
					_ = server.Process.Signal(os.Interrupt) // `start` has long exited.
					_ = server.Wait()
				}
				rig.WaitHealthy(t, "http://"+address)
				access := rig.JSON[contract.Access](t, agent.run("url", "--json"))
				rig.Contains(t, access.MCP, address)
				return access
			}
			p := visit(t, restart().Dashboard)
			p.awaitText("#link", "Live")
			p.click("#mode [value=mcpPlan]")
			p.awaitText("#planning", "Plan mode is on")

			model := rig.HTTP(t, restart().MCP)
			rig.Contains(t, model.OK(t, "get_mode", nil).Text, "mcpPlan")
			model.OK(t, "set_mode", rig.Args{"mode": "mcpAct"})
			model.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
			rig.Contains(t, rig.HTTP(t, restart().MCP).OK(t, "get_mode", nil).Text, "mcpAct")
		})
	}
}
