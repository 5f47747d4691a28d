package bench

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// bothServers makes the same contender of the agent and of server-filesystem,
// each with its default settings.
func bothServers(b *testing.B, root string, contender func(name string, server func() *exec.Cmd) Contender) []Contender {
	return []Contender{
		contender("bulkhead", func() *exec.Cmd { return rig.Command(b, root, "stdio") }),
		contender("server-filesystem", func() *exec.Cmd { return ServerFilesystem(b, root) }),
	}
}

func listTools(b *testing.B, server *exec.Cmd) *Client {
	client := Dial(b, server)
	if len(client.Tools()) == 0 {
		b.Fatalf("%s lists no tools", server)
	}
	return client
}

func BenchmarkStart(b *testing.B) {
	Compare(b, "From exec to the list of tools", Milliseconds, 21,
		bothServers(b, b.TempDir(), func(name string, server func() *exec.Cmd) Contender {
			return Contender{name, func() float64 {
				cmd := server()
				var client *Client
				took := Time(func() { client = listTools(b, cmd) })
				client.Close()
				return took
			}}
		})...)
}

func BenchmarkIdleMemory(b *testing.B) {
	for _, memory := range []struct{ title, field string }{{"Resident", "VmRSS"}, {"Private", "RssAnon"}} {
		Compare(b, memory.title+" memory after listing tools", MiB, 5,
			bothServers(b, b.TempDir(), func(name string, server func() *exec.Cmd) Contender {
				return Contender{name, func() float64 {
					client := listTools(b, server())
					defer client.Close()
					return Memory(b, client.PID, memory.field)
				}}
			})...)
	}
}

func BenchmarkRead4KiB(b *testing.B) {
	const lastLine = "The last line of the file, padded out to sixty-four bytes long.\n"
	root := rig.Tree(b, map[string]string{"page.txt": strings.Repeat(strings.Repeat("seven c ", 8)[:63]+"\n", 63) + lastLine})
	args := rig.Args{"paths": []string{filepath.Join(root, "page.txt")}}
	Compare(b, "read_multiple_files of one 4 KiB file", Milliseconds, 21,
		bothServers(b, root, func(name string, server func() *exec.Cmd) Contender {
			client := Dial(b, server())
			return Timed(name, 300, func() {
				if text := client.Call("read_multiple_files", args); !strings.Contains(text, strings.TrimSpace(lastLine)) {
					b.Fatalf("%s read only: %s", name, text)
				}
			})
		})...)
}
