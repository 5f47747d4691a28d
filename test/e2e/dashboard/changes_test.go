package dashboard

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"bulkhead/test/rig"
)

const deepFile = "services/billing/src/main/java/com/example/billing/invoices/rendering/templates/monthly/InvoiceRenderer.java"

func fileRow(name string) string { return fmt.Sprintf(`#changes .row:has([title=%q])`, name) }

func TestAPersonReviewsARunAndRevertsOneFile(t *testing.T) {
	root := rig.Tree(t, map[string]string{
		"cart.js": "export function total(items) {\n  const sum = add(items, 0);\n  return sum * rate;\n}\n",
		"run.bat": "@echo off\r\nset PORT=80\r\n", "notes.txt": "kept\r\n", "old.txt": "gone\n", deepFile: "class A {}\n",
	})
	server := rig.Serve(t, root, "--shell")
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	model.OK(t, "edit_file", edit("cart.js", "const sum = add(items, 0)", "let sum = add(items, shipping)"))
	model.OK(t, "shell_exec", rig.Args{"command": `sed -i s/80/8080/ run.bat; echo kept >notes.txt; rm old.txt; mkdir new; printf '\0' >new/logo.png`})
	model.OK(t, "edit_file", edit("cart.js", "rate", "(1 + rate)"))
	model.OK(t, "edit_file", edit(deepFile, "A", "InvoiceRenderer"))

	p.press("#view [value=changes]")
	p.awaitText("#changes .summary", "6 files changed in steps 1 to 4", "+5 −6")
	p.awaitText(fileRow("cart.js"), "modified", "steps 1, 3", "+2 −2")
	p.awaitText(fileRow("cart.js")+" .added mark", "let\nshipping\n(1 + \n)")
	p.awaitText(fileRow("new/logo.png"), "created", "binary")
	p.awaitText(fileRow("notes.txt")+" mark", "CRLF\nLF")
	p.awaitText(fileRow("run.bat"), "+set PORT=8080")
	if shown := p.text("#changes"); strings.Contains(shown, `\x0d`) || p.text(fileRow("run.bat")+" mark") != "80\n8080" {
		t.Errorf("lines that end in CRLF are shown as:\n%s", shown)
	}
	p.inEachWidth("changes", func() {
		evaluate[bool](p, `document.querySelector(%q).scrollIntoView(), true`, fileRow(deepFile))
		p.mustShowWhole(fileRow(deepFile) + " .base")
	})

	p.choose("#since", "before step 3")
	p.awaitText("#changes .summary", "2 files changed in steps 3 to 4")
	p.awaitCount("#changes .diff", 2)
	p.do(chromedp.EmulateViewport(1000, 460))
	evaluate[bool](p, `document.querySelector("#workspace").textContent = "/work", document.activeElement.blur(), true`)
	p.photograph("review")
	p.click(fileRow("cart.js") + " .action")
	p.awaitText("#undo", "Revert cart.js", "1 of 2 files")
	p.click("#undo-confirm")
	p.awaitText("#changes .summary", "1 file changed in steps 3 to 5")
	rig.Holds(t, filepath.Join(root, "cart.js"), "export function total(items) {\n  let sum = add(items, shipping);\n  return sum * rate;\n}\n")
	rig.Holds(t, filepath.Join(root, deepFile), "class InvoiceRenderer {}\n")

	model.OK(t, "write_file", rig.Args{"path": "later", "content": "x"})
	p.click("#refresh")
	p.click(fileRow(deepFile) + " .chip")
	p.awaitCount("#timeline > li", 1)
	p.awaitText("#timeline", "InvoiceRenderer.java", "step 4")
	p.inEachWidth("step", func() {
		evaluate[bool](p, `document.querySelector("#search").scrollIntoView(), true`)
		p.mustShowWhole("#timeline .base")
		p.await(`document.querySelector("#search").offsetWidth > 250`)
	})
	p.fill("#search", "cart.js")
	p.awaitText("#timeline", "restore_checkpoint", "from the dashboard", "undone")
}

func TestEveryLineOfAThousandFilesCanBeReached(t *testing.T) {
	server := rig.Serve(t, t.TempDir(), "--shell")
	rig.HTTP(t, server.MCP).OK(t, "shell_exec", rig.Args{"command": "for i in $(seq 1000); do echo $i >file-$i; done; seq -f 'line %g of a long file' 3000 >long", "timeout": 120_000})
	p := visit(t, server.Dashboard+"#changes")
	p.awaitText("#changes .summary", "1001 files changed in step 1 +4000")
	p.awaitCount("#changes .row", 100)
	if fetched := evaluate[int](p, `performance.getEntriesByType("resource").filter(r => r.name.endsWith("/diff")).length`); fetched > 0 {
		t.Errorf("%d diffs were fetched before any was opened", fetched)
	}
	p.click("#changes .files + .more")
	p.awaitCount("#changes .row", 200)
	p.fill("#file-filter", "long")
	p.click(fileRow("long") + " .more")
	p.awaitText(fileRow("long")+" .line:last-child", "+line 3000 of")

	p.click("#view [value=activity]")
	p.awaitText(newestRow+" .paths", "file-1", "and 998 more")
	p.click(newestRow + " .action")
	p.awaitText("#undo", "Would remove (1001)", "1001 files changed")
	for _, size := range [][2]int64{{1280, 500}, {320, 480}} {
		p.do(chromedp.EmulateViewport(size[0], size[1]))
		p.mustShowWhole("#undo-confirm")
		p.mustShowWhole("#undo-cancel")
	}
}

func TestAPersonUndoesOneStepAndThenTheRestOfAnother(t *testing.T) {
	root := rig.Tree(t, map[string]string{"list": "1\n2\n3\n4\n5\n", "docs/a.md": "a\n", "docs/b.md": "# Setup\nRun make install first.\n"})
	server := rig.Serve(t, root, "--shell")
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	model.OK(t, "shell_exec", rig.Args{"command": "sed -i s/1/bad/ list"})
	model.OK(t, "edit_file", edit("list", "5", "good"))
	model.OK(t, "shell_exec", rig.Args{"command": "rm docs/*"})
	rig.Write(t, filepath.Join(root, "docs/b.md"), "# Setup\nRun make test first.\nMy own line.\n")

	p.click(`[aria-label="Undo step 1"]`)
	p.click("#undo-confirm")
	p.awaitText(`.row:has([aria-label="Undo step 1"]) .undone`, "undone")
	rig.Holds(t, filepath.Join(root, "list"), "1\n2\n3\n4\ngood\n")

	p.click(`[aria-label="Undo step 3"]`)
	p.awaitText("#undo-versions", "b.md", "As it is now", "Would come back")
	p.awaitText("#undo-versions .before", "Run make test first.", "My own line.")
	p.awaitText("#undo-versions .after", "Run make install first.")
	p.awaitText("#undo-confirm", "Undo the rest")
	p.inEachWidth("conflict", func() { p.mustShowWhole("#undo-confirm") })
	p.click("#undo-confirm")
	p.awaitText("#undo", "Not everything was undone", "left as they are", "docs/b.md")
	rig.Holds(t, filepath.Join(root, "docs/a.md"), "a\n")
	rig.Holds(t, filepath.Join(root, "docs/b.md"), "# Setup\nRun make test first.\nMy own line.\n")
	p.awaitText(`.row:has([aria-label="Undo step 3"]) .undone`, "partly undone")
}

func TestAnUndoBringsBackADeletedBranch(t *testing.T) {
	server := rig.Serve(t, rig.Tree(t, map[string]string{"a": "one\n"}), "--shell")
	model, p := rig.HTTP(t, server.MCP), visit(t, server.Dashboard)
	model.OK(t, "shell_exec", rig.Args{"command": "git init -q; git add a; git -c user.name=t -c user.email=t@example.com commit -qm one; git branch topic"})
	model.OK(t, "shell_exec", rig.Args{"command": "git branch -D topic"})
	p.click(`[aria-label="Undo step 2"]`)
	p.awaitText("#undo-report", "topic")
	p.awaitText("#undo-diff", "0 files changed in step 2", "deleted git's branch topic")
	p.click("#undo-confirm")
	p.awaitText("#toast", "Undid step 2")
	rig.Contains(t, model.OK(t, "shell_exec", rig.Args{"command": "git branch"}).Text, "topic")
}
