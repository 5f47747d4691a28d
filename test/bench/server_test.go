package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// server is an MCP file server, with functions that make the compared calls in its own syntax.
type server struct {
	name  string
	start func(t testing.TB, root string) *exec.Cmd
	read  func(c *Client, path string) string
	edit  func(c *Client, path, old, next string) string
}

// eachServer builds a contender for the agent and for each of its peers, all with their
// default settings.
func eachServer(contender func(server) Contender) []Contender {
	agent := func(t testing.TB, root string) *exec.Cmd { return rig.Command(t, root, "stdio") }
	read := func(c *Client, path string) string {
		return c.Call("read_multiple_files", rig.Args{"paths": []string{path}})
	}
	edit := func(c *Client, path, old, next string) string {
		return c.Call("edit_file", rig.Args{"path": path, "edits": []rig.Args{{"oldText": old, "newText": next}}})
	}
	return []Contender{
		contender(server{"bulkhead", agent, read, edit}),
		contender(server{"server-filesystem", ServerFilesystem, read, edit}),
		contender(server{
			"desktop-commander", DesktopCommander,
			func(c *Client, path string) string { return c.Call("read_file", rig.Args{"path": path}) },
			func(c *Client, path, old, next string) string {
				return c.Call("edit_block", rig.Args{"file_path": path, "old_string": old, "new_string": next})
			},
		}),
	}
}

func listTools(b *testing.B, cmd *exec.Cmd) *Client {
	client := Dial(b, cmd)
	if len(client.Tools()) == 0 {
		b.Fatalf("%s lists no tools", cmd)
	}
	return client
}

func BenchmarkStart(b *testing.B) {
	root := b.TempDir()
	Compare(b, "From exec to the list of tools", Milliseconds, 31, eachServer(func(s server) Contender {
		return Contender{s.name, func() float64 {
			cmd := s.start(b, root)
			var client *Client
			took := Time(func() { client = listTools(b, cmd) })
			client.Close()
			return took
		}}
	})...)
}

// BenchmarkIdleMemory measures `bulkhead stdio`. The daemon adds a supervisor process.
func BenchmarkIdleMemory(b *testing.B) {
	root := b.TempDir()
	for _, memory := range []struct{ title, field string }{{"Resident", "VmRSS"}, {"Private", "RssAnon"}} {
		Compare(b, memory.title+" memory after listing tools", MiB, 5, eachServer(func(s server) Contender {
			return Contender{s.name, func() float64 {
				client := listTools(b, s.start(b, root))
				defer client.Close()
				return Memory(b, client.PID, memory.field)
			}}
		})...)
	}
}

func BenchmarkRead4KiB(b *testing.B) {
	page := strings.Repeat(strings.Repeat("seven c ", 8)[:62]+".\n", 64)
	root := rig.Tree(b, map[string]string{"page.txt": page})
	Compare(b, "Read a file of 4 KiB", Milliseconds, 21, eachServer(func(s server) Contender {
		client := Dial(b, s.start(b, root))
		return Timed(s.name, 300, func() {
			if text := s.read(client, filepath.Join(root, "page.txt")); !strings.Contains(text, strings.TrimSpace(page)) {
				b.Fatalf("%s read only: %s", s.name, text)
			}
		})
	})...)
}

func BenchmarkEditLine(b *testing.B) {
	half := strings.Repeat("a line that the edit leaves alone\n", 60)
	line := func(count int) string { return fmt.Sprintf("count = %d;", count) }
	Compare(b, "Edit one line in 4 KiB", Milliseconds, 21, eachServer(func(s server) Contender {
		root := rig.Tree(b, map[string]string{"page.txt": half + line(0) + "\n" + half})
		client, path, count := Dial(b, s.start(b, root)), filepath.Join(root, "page.txt"), 0
		burst := Timed(s.name, 50, func() {
			s.edit(client, path, line(count), line(count+1))
			count++
		})
		return Contender{s.name, func() float64 {
			took := burst.Sample()
			if left, err := os.ReadFile(path); string(left) != half+line(count)+"\n"+half {
				b.Fatalf("%s left %q, %v", s.name, left, err)
			}
			return took
		}}
	})...)
}
