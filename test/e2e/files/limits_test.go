package files_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// costlyCall is within the limit on a request's size, but could take much more memory than that.
type costlyCall struct{ tool, args, want string }

func costlyCalls() []costlyCall {
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	text := func(unit string, mib int) string { return `"` + strings.Repeat(unit, mib<<20/len(unit)) + `"` }
	search := func(pattern string) string { return `{"pattern":` + strconv.Quote(pattern) + `}` }
	edit := func(old, replacement string) string {
		return `{"path":"big","edits":[{"oldText":` + old + `,"newText":` + replacement + `}]}`
	}
	return []costlyCall{
		{"search_content", search(strings.Repeat("[a-z]{1000}", 3000)), "the limit is 16384"},
		{"search_content", search(strings.Repeat("[a-z]{1000}", 1400)), "more than 20000 parts"},
		{"search_content", search(strings.Repeat(`\pL`, 5400)), "No matches"},
		{"search_files", search(strings.Repeat("{", 1000) + "a" + strings.Repeat("}", 1000)), "once their braces"},
		{"search_files", search("*" + strings.Repeat("a,", 1<<20)), "more than 65536 bytes"},
		{"read_multiple_files", `{"paths":` + list(`"a"`, 4_000_000) + `}`, "at most 10000"},
		{"read_multiple_files", `{"paths":` + strconv.Quote(list(`"a"`, 4_000_000)) + `}`, "4194304 bytes of text"},
		{"create_directory", `{"path":"d","children":` + list(`"`+strings.Repeat("d/", 2000)+`"`, 1000) + `}`, "more than 5000 names"},
		{"git-add", `{"files":` + list(`"a"`, 4_000_000) + `}`, "at most 10000"},
		{"edit_file", `{"path":"big","edits":` + list(`{"oldText":"a","newText":"b"}`, 900_000) + `}`, "at most 1000"},
		{"get_file_info", `{"path":` + text("a", 31) + `}`, "4194304 bytes of text"},
		{"get_file_info", `{` + text("a", 31) + `:1}`, "unknown argument"},
		{"write_file", `{"path":"f","content":` + text(`abc\n`, 31) + `}`, "over the limit"},
		{"write_file", `{"path":"big","content":` + text(`\u0041`, 30) + `}`, "5242880 bytes"},
		{"write_file", `{"path":"big","content":` + text(`a line of the file\r\n`, 10) + `}`, "Overwrote"},
		{"edit_file", edit(text(`a\r\n`, 15), text(`b\r\n`, 15)), "the edits have more than"},
		{"edit_file", edit(text(`b line of the file\r\n`, 10), `""`), "NO_MATCH"},
		{"edit_file", edit(text(`a line of the file\r\n`, 10), `"b\r\n"`), "-a line"},
	}
}

func (c costlyCall) message(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{`+
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`, id, c.tool, c.args)
}

func smallContainer(t *testing.T) *rig.Container {
	var picture bytes.Buffer
	rig.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	root := rig.Tree(t, tree{"big": "a\n", "shot.png": picture.String() + strings.Repeat("\x00", 3_700_000)})
	return rig.Start(t, rig.Spec{Image: rig.BusyBox(t), Memory: "256m", Workspace: root})
}

func checkPeak(t *testing.T, c *rig.Container, after string) {
	t.Helper()
	peak, err := strconv.Atoi(output(t, c, `for p in $(pidof bulkhead); do awk '/VmHWM/ {print $2}' /proc/$p/status; done | sort -n | tail -1`))
	if t.Logf("after %.50s the agent's peak is %d MiB", after, peak>>10); err != nil || peak >= 128<<10 {
		t.Fatalf("that is not under 128 MiB (%v)", err)
	}
}

func TestNoRequestOverStdioTakesTheAgentTo128MiB(t *testing.T) {
	c := smallContainer(t)
	agent := c.Command("bulkhead", "stdio")
	in, err := agent.StdinPipe()
	rig.Must(t, err)
	out, err := agent.StdoutPipe()
	rig.Must(t, err)
	rig.Background(t, agent)
	replies := bufio.NewReader(out)
	exchange := func(request, want string) {
		_, err := io.WriteString(in, request+"\n")
		rig.Must(t, err)
		reply, err := replies.ReadString('\n')
		if rig.Must(t, err); !strings.Contains(reply, want) {
			t.Errorf("%.100s was answered with %.400s", request, reply)
		}
		checkPeak(t, c, want)
	}
	for id, call := range costlyCalls() {
		exchange(call.message(id), call.want)
	}
	exchange(`{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"a":[`+strings.Repeat("{},", 10<<20)+`{}]}}}`, "outside a tool's arguments")
	exchange("["+strings.Repeat("1,", 15<<20)+"1]", "from 1 to 64")
	var batch []string
	for id := range 64 {
		batch = append(batch, costlyCall{tool: "read_multiple_files", args: `{"paths":["shot.png","shot.png"]}`}.message(id))
	}
	exchange("["+strings.Join(batch, ",")+"]", "CANCELLED")
}

func TestNoRequestOverHTTPTakesTheAgentTo128MiB(t *testing.T) {
	c := smallContainer(t)
	rig.Background(t, c.Command("bulkhead", "serve", "--no-auth", "--listen", "127.0.0.1:3001"))
	base := c.Forward(t, 3001)
	rig.WaitHealthy(t, base)
	post := func(path, body string, call costlyCall) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, base+path, strings.NewReader(body))
		request.Header = http.Header{
			"Content-Type": {"application/json"}, "Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {call.tool},
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		if reply, _ := io.ReadAll(response.Body); !json.Valid(reply) || !strings.Contains(string(reply), call.want) {
			t.Errorf("%s %.100s was answered with %.400s", path, body, reply)
		}
	}
	calls := costlyCalls()
	for id, call := range calls {
		post("/mcp", call.message(id), call)
		checkPeak(t, c, call.want)
	}
	for _, call := range calls {
		post("/api/"+call.tool, call.args, call)
	}
	checkPeak(t, c, "the same over REST")
}

func TestAListOfVeryDeepPathsIsRefusedBeforeAnyIsUsed(t *testing.T) {
	s, root := serve(t, tree{"keep": "x"})
	gitInit(t, root)
	deep := strings.Repeat("d/", 1900)
	list := append([]string{"keep"}, slices.Repeat([]string{deep + "f"}, 999)...)
	for tool, args := range map[string]rig.Args{
		"read_multiple_files":   {"paths": list},
		"delete_multiple_files": {"paths": list},
		"create_directory":      {"path": deep, "children": slices.Repeat([]string{"c"}, 1000)},
		"git_diff":              {"paths": list},
		"git_add":               {"files": list},
		"git_commit":            {"files": list, "message": "m"},
		"list_checkpoints":      {"paths": list},
		"restore_checkpoint":    {"paths": list},
	} {
		s.Refused(t, tool, args, "TOO_LARGE", "nested too deeply")
	}
	rig.Contains(t, s.OK(t, "delete_multiple_files", paths("keep", deep+"f")).Text, "Deleted: 1, failed: 1")
}
