package clients_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// toolCall is an entry of the mock model's script that applies to any conversation.
type toolCall struct {
	Name  string   `json:"name"`
	Input rig.Args `json:"input"`
}

// step is one move of a task, as each set of tools makes it. Both results must hold want.
type step struct {
	coding, builtIn toolCall
	want            string
}

func both(coding, builtIn string, input rig.Args, want string) step {
	return step{toolCall{coding, input}, toolCall{builtIn, input}, want}
}

func bash(command string) toolCall { return toolCall{"Bash", rig.Args{"command": command}} }

// project makes a repository of semver, as npm ships it.
const project = `cp -r /opt/node/lib/node_modules/npm/node_modules/semver/. .
	git init -q -b main && git config user.name Tester && git config user.email tester@example.test && git add . && git commit -qm 'Add semver'`

// task adds a function to the project. Its first version fails the new test.
func task() []step {
	read := func(path, want string) step {
		return both("file_read", "Read", rig.Args{"file_path": rig.Work + "/" + path}, want)
	}
	write := func(path, content string) step {
		return both("file_write", "Write", rig.Args{"file_path": rig.Work + "/" + path, "content": content}, path)
	}
	edit := func(path, before, after string) step {
		return both("file_edit", "Edit", rig.Args{"file_path": rig.Work + "/" + path, "old_string": before, "new_string": after}, path)
	}
	run := func(command, want string) step { return both("shell", "Bash", rig.Args{"command": command}, want) }
	const importLine, test = "const prerelease = require('./functions/prerelease')\n", "node --test --test-reporter=spec"
	return []step{
		{toolCall{"glob", rig.Args{"pattern": "functions/*.js"}}, bash("ls functions/*.js"), "functions/coerce.js"},
		{toolCall{"grep", rig.Args{"pattern": "prerelease", "output_mode": "files_with_matches"}}, bash("grep -rl --exclude-dir=.git prerelease ."), "classes/semver.js"},
		{toolCall{"grep", rig.Args{"pattern": "prerelease", "path": "functions"}}, bash("grep -rn prerelease functions"), "functions/diff.js"},
		read("functions/prerelease.js", "module.exports = prerelease"),
		read("index.js", "simplifyRange"),
		write("functions/stable.js", "const prerelease = require('./prerelease')\n\nmodule.exports = (version, options) => prerelease(version, options) === null\n"),
		edit("index.js", importLine, importLine+"const stable = require('./functions/stable')\n"),
		edit("index.js", "  prerelease,\n", "  prerelease,\n  stable,\n"),
		write("test/stable.js", "const assert = require('node:assert')\nconst test = require('node:test')\nconst { stable } = require('..')\n\n"+
			"test('a release is stable', () => assert.equal(stable('1.2.3'), true))\n"+
			"test('a prerelease is not', () => assert.equal(stable('1.2.3-rc.1'), false))\n"+
			"test('nonsense is not', () => assert.equal(stable('soon'), false))\n"),
		run(test, "fail 1"),
		read("functions/parse.js", "throwErrors"),
		edit("functions/stable.js", "prerelease(version, options) === null", "require('./parse')(version, options) !== null && prerelease(version, options) === null"),
		run(test, "fail 0"),
		run("git add -A && git commit -m 'Add stable'", "3 files changed"),
	}
}

// cost is what reached the model, in bytes of the last request's JSON.
type cost struct{ calls, list, instructions, results, request int }

func (c cost) total() int { return c.list + c.instructions + c.results }

// replay has Claude Code, started with flags, make the call that pick chooses from each step.
func replay(b *testing.B, flags string, pick func(step) toolCall) cost {
	box := startBox(b, claude, "--shell")
	box.Sh(b, project)
	var script []toolCall
	for _, step := range task() {
		script = append(script, pick(step))
	}
	encoded, err := json.Marshal(script)
	rig.Must(b, err)
	box.serve(b, "9000", contract.ShellLine([]string{"model", "127.0.0.1:9000", string(encoded)}))
	box.Sh(b, "claude -p 'Add a function that says whether a version is stable.' --strict-mcp-config "+flags+" </dev/null")
	rig.Contains(b, box.Sh(b, "git log --oneline"), "Add stable")

	last := box.Sh(b, "curl -sf 127.0.0.1:9000/last")
	sent := rig.JSON[struct {
		Request json.RawMessage
		Results []json.RawMessage
	}](b, last)
	c := cost{calls: len(sent.Results), request: len(sent.Request), list: len(rig.JSON[struct{ Tools json.RawMessage }](b, string(sent.Request)).Tools)}
	for i, result := range sent.Results {
		rig.Contains(b, string(result), task()[i].want)
		c.results += len(result)
	}
	if strings.Contains(flags, "mcp__") {
		c.instructions = len(rig.Stdio(b, box.Command("bulkhead", "connect", "--tools=coding")).InitializeResult().Instructions)
	}
	return c
}

// BenchmarkCodingTask replays one task through the coding set, and through the four built-in
// tools that it needs. Claude Code's other tools would only add to the latter's list.
func BenchmarkCodingTask(b *testing.B) {
	const server = `{"mcpServers":{"bulkhead":{"command":"bulkhead","args":["connect","--tools","coding"]}}}`
	coding := replay(b, "--tools '' --mcp-config '"+server+"' --allowedTools mcp__bulkhead", func(s step) toolCall {
		return toolCall{"mcp__bulkhead__" + s.coding.Name, s.coding.Input}
	})
	builtIn := replay(b, "--tools Bash,Edit,Read,Write --allowedTools Bash,Edit,Read,Write", func(s step) toolCall { return s.builtIn })

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nOne task\tcoding\tbuilt-in\tratio")
	row := func(name string, ours, theirs int) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%.2f\n", name, ours, theirs, float64(ours)/float64(theirs))
	}
	row("Calls", coding.calls, builtIn.calls)
	row("Bytes of the tool list and instructions", coding.list+coding.instructions, builtIn.list)
	row("Bytes of the results", coding.results, builtIn.results)
	row("Bytes of both", coding.total(), builtIn.total())
	row("Bytes of the whole last request", coding.request, builtIn.request)
	rig.Must(b, table.Flush())
	b.ReportMetric(0, "ns/op") // The time means nothing.
}
