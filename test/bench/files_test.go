package bench

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// searcher starts an agent whose replies are large enough that no search stops early.
func searcher(b *testing.B, root string) *Client {
	return Dial(b, rig.Command(b, root, "stdio", "--max-reply", "4MiB"))
}

// besideRipgrep compares a tool with ripgrep, which must print the same lines.
func besideRipgrep(b *testing.B, title, tool string, args rig.Args, flags ...string) {
	root, ripgrep := GoTree(b, 1), rig.Apt(b, "ripgrep", "rg")
	client := searcher(b, root)
	defer client.Close()
	var ours, theirs string
	Compare(b, title, Milliseconds, 21,
		Timed("bulkhead", 1, func() { ours = client.Call(tool, args) }),
		Timed("ripgrep", 1, func() {
			cmd := exec.Command(ripgrep, append([]string{"--no-config", "--hidden", "--glob", "!.git"}, flags...)...)
			cmd.Dir, cmd.Env = root, rig.Environment(b)
			out, err := cmd.Output()
			if exit, failed := errors.AsType[*exec.ExitError](err); failed {
				b.Fatalf("ripgrep: %v: %s", err, exit.Stderr)
			}
			theirs = string(out)
		}))
	places := func(output string) (found []string) {
		for line := range strings.Lines(strings.ReplaceAll(output, root+"/", "")) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			found = append(found, strings.Join(fields[:min(2, len(fields))], ":"))
		}
		slices.Sort(found)
		return found
	}
	if a, z := places(ours), places(theirs); len(a) == 0 || !slices.Equal(a, z) {
		b.Fatalf("bulkhead found %d lines and ripgrep %d, or not the same ones", len(a), len(z))
	}
}

func BenchmarkSearchNames(b *testing.B) {
	besideRipgrep(b, "search_files for *server*.go", "search_files", rig.Args{"path": ".", "pattern": "*server*.go"}, "--files", "--iglob", "*server*.go")
}

func BenchmarkSearchContent(b *testing.B) {
	for _, pattern := range []string{
		"SetReadDeadline", "connection reset", `\w+Deadline\(`, "(?i)deadline exceeded", "ErrShortWrite|ErrNoProgress|ErrClosedPipe", `^\s*[a-z]{12,} [a-z]{12,}`,
	} {
		besideRipgrep(b, "search_content for "+pattern, "search_content", rig.Args{"pattern": pattern}, "--line-number", "--regexp", pattern)
	}
}

func BenchmarkSearchTenfoldTree(b *testing.B) {
	clients := map[int]*Client{10: searcher(b, GoTree(b, 10)), 1: searcher(b, GoTree(b, 1))}
	bySize := func(sample func(client *Client, copies int) float64) (contenders []Contender) {
		for _, copies := range []int{10, 1} {
			contenders = append(contenders, Contender{fmt.Sprintf("%d x the tree", copies), func() float64 { return sample(clients[copies], copies) }})
		}
		return contenders
	}
	for tool, pattern := range map[string]string{"search_files": "roundtrip_js.go", "search_content": `^func Errorf\(format string, a `} {
		Compare(b, tool+" as the tree grows", Milliseconds, 11, bySize(func(client *Client, copies int) float64 {
			return Time(func() {
				if found := client.Call(tool, rig.Args{"path": ".", "pattern": pattern}); strings.Count(found, ".go") != copies {
					b.Fatalf("in %d copies: %s", copies, found)
				}
			})
		})...)
	}
	Compare(b, "Peak memory after those searches", MiB, 1, bySize(func(client *Client, _ int) float64 { return Memory(b, client.PID, "VmHWM") })...)
}

func BenchmarkEditLine(b *testing.B) {
	half := strings.Repeat("a line that the edit leaves alone\n", 60)
	content := half + "count = 0;\n" + half
	root := rig.Tree(b, map[string]string{"bulkhead.txt": content, "server-filesystem.txt": content})
	Compare(b, "edit_file of one line in 4 KiB", Milliseconds, 21,
		bothServers(b, root, func(name string, server func() *exec.Cmd) Contender {
			client, count := Dial(b, server()), 0
			return Timed(name, 50, func() {
				old, next := fmt.Sprintf("count = %d;", count), fmt.Sprintf("count = %d;", count+1)
				count++
				args := rig.Args{"path": filepath.Join(root, name+".txt"), "edits": []rig.Args{{"oldText": old, "newText": next}}}
				if diff := client.Call("edit_file", args); !strings.Contains(diff, "+"+next) {
					b.Fatalf("%s replied: %s", name, diff)
				}
			})
		})...)
}
