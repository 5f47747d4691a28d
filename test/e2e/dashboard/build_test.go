package dashboard

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"bulkhead/internal/contract"
	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

var screenshots = flag.String("screenshots", "", "a `directory` in which to save pictures of the page during a paced C++ build")

// inContainer starts the daemon in a container and reaches it through a forwarded port.
func inContainer(t *testing.T, c *rig.Container) (model *rig.Session, url string) {
	t.Helper()
	c.Sh(t, "bulkhead start --shell")
	access := rig.JSON[contract.Access](t, c.Sh(t, "bulkhead url --json --base "+c.Forward(t, contract.DefaultPort)))
	return rig.Stdio(t, c.Command("bulkhead", "connect")), access.Dashboard
}

func TestWhatTheGuardDidIsOnTheChartAndInTheLogAndTheMetrics(t *testing.T) {
	c := loads.Container(t, rig.Debian(t), "300m", nil)
	model, url := inContainer(t, c)
	// On a busy machine the workers may not overlap, or the guard may be too late to pause them.
	ended := 1 // The runaway below is always ended.
	rig.Until(t, "the guard to pause and resume a worker", func() bool {
		reply := model.OK(t, "shell_exec", rig.Args{"command": loads.Workers(4, "load -mib 120 -work 300ms"), "timeout": 120_000})
		ended += strings.Count(reply.Text, `"endedBy":"memory_guard"`)
		return strings.Contains(c.Sh(t, "bulkhead log"), "resumed")
	})
	model.OK(t, "shell_exec", rig.Args{"command": "load -mib 2000", "timeout": 120_000})

	// The page is opened only afterwards.
	p := visit(t, url)
	p.click(`#range [value="900"]`)
	p.await(`["warn", "good", "bad"].every(tone => document.querySelector("#chart .mark." + tone))`)
	p.await(`document.querySelector("#chart").textContent.includes("300 MiB")`)
	p.await(`/· (\d\d|100)%/.exec(document.querySelector("#peak").innerText)?.[1] > 70`)
	p.await(`document.querySelector("#chart .cache") !== null && /^\d/.test(document.querySelector("#cache").innerText)`)
	p.awaitText("#timeline", "memory guard", "paused")
	p.awaitText("#protections summary", "Pacing")
	p.fill("#search", "ended")
	p.awaitCount("#timeline > li", 2*ended) // Each has a row for the call and one for the guard.
	p.click(newestRow + " .opener")
	p.click("#timeline > li:last-child .opener")
	p.awaitText("#timeline .message", "Memory was about to run out", "300")

	rig.Contains(t, c.Sh(t, "bulkhead log"), "memory guard", "paused", "resumed", "in job-", "of 300.0 MiB in use")
	if paused := metric(t, rig.Get(t, url+"metrics").Body, `bulkhead_guard_actions_total{action="paused"}`); paused == 0 {
		t.Error("the metrics count no pause")
	}

	model.OK(t, "shell_exec", rig.Args{"command": "sleep 300 & kill -STOP $!; wait", "background": true})
	p.awaitText("#jobs .badge", "1 paused")
}

func TestTheGuardOfBulkheadRunWritesToTheLog(t *testing.T) {
	c := loads.Container(t, rig.Debian(t), "300m", nil)
	if result := rig.Run(t, c.Command("bulkhead", "run", "--", "load", "-mib", "2000")); result.Code != 137 {
		t.Fatalf("a command that cannot fit gave %s", result)
	}
	rig.Contains(t, c.Sh(t, "bulkhead log"), "memory guard", " in load with ")
}

// With -screenshots this also takes the picture in docs/dashboard.png.
func TestThePageFitsEachWidthInBothSchemes(t *testing.T) {
	var p page
	if *screenshots == "" {
		server := rig.Serve(t, t.TempDir(), "--shell")
		model := rig.HTTP(t, server.MCP)
		model.OK(t, "shell_exec", rig.Args{"command": "touch a; seq 100; sleep 300", "background": true})
		model.Refused(t, "delete_multiple_files", rig.Args{"paths": "/outside", "unknown": true})
		p = visit(t, server.Dashboard)
		p.awaitText("#jobs .output", "100")
	} else {
		p = duringABuild(t)
	}

	backgrounds := map[string]bool{}
	for _, width := range []int64{1280, 760, 360} {
		for _, scheme := range []string{"light", "dark"} {
			p.emulate(width, scheme)
			p.mustFit()
			backgrounds[evaluate[string](p, `getComputedStyle(document.body).backgroundColor`)] = true
			p.photograph(fmt.Sprintf("%s-%d", scheme, width))
		}
	}
	if len(backgrounds) != 2 {
		t.Errorf("the two schemes have the backgrounds %v", backgrounds)
	}
}

// photograph saves a picture of the whole page, if -screenshots asks for it.
func (p page) photograph(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)
	}
	rig.Must(p.t, err)
}

// duringABuild gives the page once `make -j8` is well into files
// that take 170 MiB each, in a container of 512 MiB.
func duringABuild(t *testing.T) page {
	t.Helper()
	c := loads.Builds()[0].Container(t)
	model, url := inContainer(t, c)
	p := visit(t, url)
	model.OK(t, "search_content", rig.Args{"pattern": "std::map", "glob": "*.cc"})
	model.Refused(t, "read_multiple_files", rig.Args{"paths": []string{"../elsewhere/notes.txt"}})
	model.OK(t, "edit_file", edit("unit0.cc", "std::map<", "std::unordered_map<"))
	p.awaitText(newestRow, "edit_file", "Undo")
	p.click(newestRow + " .opener")
	p.click(`#range [value="30"]`)
	job := rig.JSON[struct{ JobID string }](t, model.OK(t, "shell_exec", rig.Args{"command": "make -j8", "background": true}).Text)
	for n := range 4 {
		rig.Until(t, fmt.Sprintf("object file %d of %s", n+1, job.JobID), func() bool {
			objects, _ := filepath.Glob(filepath.Join(c.Workspace, "*.o"))
			return len(objects) > n
		})
	}
	evaluate[bool](p, `document.activeElement.blur(), true`)
	p.do(chromedp.MouseEvent("mouseMoved", 0, 0))
	return p
}
