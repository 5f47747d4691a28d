package bench

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// dockerFixture is a workspace from the plain Debian image, beside a container that
// docker itself made with the same mount, limit, network and init.
type dockerFixture struct {
	b                   *testing.B
	hostctl             string
	env                 []string
	name, folder, image string
}

func newDockerFixture(b *testing.B) dockerFixture {
	e := dockerFixture{
		b: b, hostctl: rig.Hostctl(b), name: "bench-" + strings.ToLower(rand.Text()[:8]),
		env:    append(rig.Offline(b), "HOSTCTL_PULL=never", "HOSTCTL_DEVPOD=none"),
		folder: rig.Tree(b, map[string]string{"note.txt": "here"}), image: rig.Debian(b).Name,
	}
	b.Cleanup(func() { rig.Run(b, exec.Command("docker", "rm", "--force", e.name, "bulkhead-"+e.name)) })
	return e
}

func (e dockerFixture) command(args ...string) *exec.Cmd {
	cmd := exec.Command(e.hostctl, args...)
	cmd.Env = e.env
	return cmd
}

func (e dockerFixture) run(args ...string) { rig.Output(e.b, e.command(args...)) }

func (e dockerFixture) create() {
	e.run("create", e.folder, "--name", e.name, "--image", e.image, "--memory=512m", "--network=none")
}

func (e dockerFixture) dockerRun() {
	rig.Docker(e.b, "run", "--detach", "--init", "--pull=never", "--name", e.name, "--memory=512m", "--network=none",
		"--volume", e.folder+":/work", e.image, "sleep", "3600")
}

func BenchmarkHostctlCreate(b *testing.B) {
	e := newDockerFixture(b)
	Compare(b, "From a plain image to the first tool reply", Milliseconds, 11,
		Contender{"hostctl create, mcp", func() float64 {
			defer e.run("delete", e.name)
			return Time(func() {
				e.create()
				Dial(b, e.command("mcp", e.name)).Call("get_mode", nil)
			})
		}},
		Contender{"docker run", func() float64 {
			defer rig.Docker(b, "rm", "--force", e.name)
			return Time(e.dockerRun)
		}})
}

func BenchmarkHostctlRunning(b *testing.B) {
	e := newDockerFixture(b)
	e.create()
	e.dockerRun()
	Compare(b, "Start a stopped workspace, until its agent answers", Milliseconds, 11,
		Contender{"hostctl start", func() float64 {
			e.run("stop", e.name)
			return Time(func() { e.run("start", e.name) })
		}},
		Contender{"docker start", func() float64 {
			rig.Docker(b, "stop", e.name)
			return Time(func() { rig.Docker(b, "start", e.name) })
		}})

	Compare(b, "Run true", Milliseconds, 31,
		Timed("hostctl exec", 1, func() { e.run("exec", e.name, "--", "true") }),
		Timed("docker exec", 1, func() { rig.Docker(b, "exec", e.name, "true") }))

	calling := func(name string, cmd *exec.Cmd) Contender {
		client := Dial(b, cmd)
		return Timed(name, 100, func() { client.Call("get_mode", nil) })
	}
	Compare(b, "A call on an open bridge", Milliseconds, 21,
		calling("hostctl mcp", e.command("mcp", e.name)),
		calling("docker exec -i", exec.Command("docker", "exec", "-i", "bulkhead-"+e.name, "bulkhead", "connect")),
		calling("no container", rig.Command(b, e.folder, "stdio")))
}

// largeRepository has 100,000 files of about 700 bytes in one commit, one changed file and one new one.
func largeRepository(b *testing.B) string {
	const folders, files, lines = 1000, 100, 20
	var stream strings.Builder
	stream.WriteString("commit refs/heads/main\ncommitter Bench <bench@example.test> 0 +0000\ndata 0\n")
	for i := range folders * files {
		var content strings.Builder
		for line := range lines {
			fmt.Fprintf(&content, "line %d, %s\n", line, rand.Text())
		}
		fmt.Fprintf(&stream, "M 100644 inline %d/%d.txt\ndata %d\n%s", i/files, i%files, content.Len(), &content)
	}
	fill := exec.Command("sh", "-ec", "git init -q -b main; git fast-import --quiet; git reset -q --hard; sleep 1; git status; echo >>0/0.txt; echo >new")
	fill.Dir, fill.Stdin = b.TempDir(), strings.NewReader(stream.String())
	rig.Output(b, fill)
	return fill.Dir
}

func BenchmarkHostctlLargeRepository(b *testing.B) {
	e, repository := newDockerFixture(b), largeRepository(b)
	e.env = append(e.env, "PATH="+rig.PathWithFakeClaude(b, "echo started"))
	Compare(b, "From a repository of 100,000 files to the start of the CLI", Milliseconds, 5,
		Contender{"hostctl run", func() float64 {
			defer e.run("delete", e.name)
			run := e.command("run", "claude", repository, "-p", "Nothing", "--name", e.name, "--image", e.image, "--network=none")
			stdout, err := run.StdoutPipe()
			rig.Must(b, err)
			defer func() {
				_, err := io.Copy(io.Discard, stdout)
				rig.Must(b, errors.Join(err, run.Wait()))
			}()
			return Time(func() {
				rig.Must(b, run.Start())
				_, err := fmt.Fscanf(stdout, "started\n")
				rig.Must(b, err)
			})
		}},
		Contender{"git clone", func() float64 {
			clone := filepath.Join(b.TempDir(), "clone")
			defer func() { rig.Must(b, os.RemoveAll(clone)) }()
			return Time(func() { rig.Output(b, exec.Command("git", "clone", "--quiet", repository, clone)) })
		}})
}
