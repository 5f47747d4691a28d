package soak_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/docker/go-units"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

const limit = 256 << 20

// agent is the daemon in its container, seen from outside.
type agent struct {
	*rig.Container
	contract.Access
	pid int
}

func startAgent(t *testing.T) *agent {
	if runtime.GOOS != "linux" {
		rig.Lacks(t, "an engine whose containers can share its loopback")
	}
	files := map[string]string{editLogFile: editLogEnd, "notes/README": ""}
	for i := range 200 {
		files[fmt.Sprintf("src/%d/%d.go", i%20, i)] = strings.Repeat(fmt.Sprintf("// File %d has something to search.\n", i), 100)
	}
	c := rig.Start(t, rig.Spec{
		Image: rig.Debian(t), Memory: strconv.Itoa(limit), Workspace: rig.Tree(t, files),
		// The clients remove files that commands make.
		User: fmt.Sprintf("%d:%d", cmp.Or(os.Getuid(), 1000), cmp.Or(os.Getgid(), 1000)),
		// A relay for each connection would be most of the load.
		Network: "host",
		// It lets root read the agent's descriptors. The agent's user does not get it.
		Flags: []string{"--init", "--cap-add=SYS_PTRACE", "--env=BULKHEAD_STATE_DIR=/var/tmp/bulkhead"},
	})
	c.Sh(t, "bulkhead start --shell --sandbox=require --listen "+rig.FreeAddress(t))
	a := &agent{Container: c, Access: rig.JSON[contract.Access](t, c.Sh(t, "bulkhead url --json"))}
	a.pid = a.currentPID(t)
	return a
}

func (a *agent) currentPID(t *testing.T) int {
	return rig.JSON[contract.Status](t, a.Sh(t, "bulkhead status --json")).PID
}

// number finds the value on the line that begins with name, as /proc, a cgroup
// and /metrics all write it.
func number(text, name string) (int64, error) {
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `:?\s+(\S+)`).FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("there is no %s in:\n%s", name, text)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	return int64(value), err
}

func (a *agent) metric(name string) (int64, error) {
	request, err := http.NewRequest(http.MethodGet, a.Dashboard+"metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Close = true // so that no scrape is counted in the next
	response, err := (&http.Client{Timeout: rig.Patience}).Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	return number(string(text), "bulkhead_"+name)
}

func must(t *testing.T) func(int64, error) int64 {
	return func(n int64, err error) int64 {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
		return n
	}
}

// status gives a size from the agent's /proc/PID/status, in bytes.
func (a *agent) status(t *testing.T, field string) int64 {
	return must(t)(number(a.Sh(t, fmt.Sprintf("cat /proc/%d/status", a.pid)), field)) << 10
}

func size(bytes int64) string { return units.BytesSize(float64(bytes)) }

// watchMemory samples what the container holds and the kernel cannot take
// back. The function that it returns ends that, and gives the most seen.
func (a *agent) watchMemory(t *testing.T) (peak func() int64) {
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan int64, 1)
	go func() {
		var most int64
		for ticks := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-ticks {
			used, _ := a.metric("memory_used_bytes") // the clients report an agent that is gone
			most = max(most, used)
		}
		result <- most
	}()
	return func() int64 {
		stop()
		return <-result
	}
}

func (a *agent) checkNothingWasKilled(t *testing.T) {
	events := a.Sh(t, "cd /sys/fs/cgroup; cat memory.events || cat memory/memory.oom_control")
	if kills := must(t)(number(events, "oom_kill")); kills > 0 {
		t.Errorf("the kernel killed %d processes", kills)
	}
	if pid := a.currentPID(t); pid != a.pid {
		t.Errorf("the agent was restarted:\n%s", a.Sh(t, `tail -n 50 "$BULKHEAD_STATE_DIR/daemon.log"`))
	}
}

// checkProtections confirms that the guard, the audit log and checkpoints were on during the
// load. The agent would not have started without its sandbox.
func (a *agent) checkProtections(t *testing.T) {
	if guarded := must(t)(a.metric("memory_limit_bytes")); guarded != limit {
		t.Errorf("the guard's limit is %d", guarded)
	}
	rig.Contains(t, a.Sh(t, "bulkhead log -n 5000"), "soak/sse", "soak/http", "soak/connect", "/rest")
	rig.Contains(t, a.Sh(t, "bulkhead undo --list"), "delete_multiple_files")
}
