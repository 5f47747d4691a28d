package hostctl

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"

	"bulkhead/test/rig"
)

func peakMiB(t *testing.T, status string) int {
	t.Helper()
	found := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(status)
	if found == nil {
		t.Fatalf("no peak in %q", status)
	}
	kiB, _ := strconv.Atoi(found[1])
	return kiB >> 10
}

func TestTheProxyOutlastsAKilledHostctlAndStalledReaders(t *testing.T) {
	t.Parallel()
	const connections, mostMiB = 200, 256
	m, n := newMachine(t, rig.Offline).withInternet(rig.Debian(t))
	var open, sent atomic.Int64
	n.routes.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		open.Add(1)
		defer open.Add(-1)
		for chunk, err := make([]byte, 64<<10), error(nil); err == nil; sent.Add(1) {
			_, err = w.Write(chunk)
		}
	})
	folder := m.project(unique("load"), nil)
	made := m.up("up", folder, "--shell", "--allow", n.registry.Host)
	inside := func(script string) *exec.Cmd {
		return exec.Command("docker", "exec", "--env=https_proxy=127.0.0.1:3129", made.Container, "sh", "-c", script)
	}
	serve := func() *exec.Cmd {
		cmd := m.command("net", "serve", made.Name)
		rig.Background(t, cmd)
		rig.Until(t, "the proxy to answer", func() bool { return inside("curl -sf "+n.registry.URL+"/zeros/1").Run() == nil })
		return cmd
	}

	server := serve()
	download := inside("curl -s --limit-rate 5m -o part " + n.registry.URL + "/endless")
	must(t, download.Start())
	rig.Until(t, "the download to begin", func() bool { return exists(filepath.Join(folder, "part")) })
	must(t, server.Process.Kill())
	_ = server.Wait()
	if download.Wait() == nil {
		t.Error("a download that was cut short passed for a whole one")
	}
	// This bridge bypasses hostctl, so it serves no network.
	session := rig.Stdio(t, exec.Command("docker", "exec", "-i", made.Container, "bulkhead", "connect", "--tools=coding"))
	rig.Contains(t, shell(t, session, "curl -s "+n.registry.URL), "hostctl net serve "+made.Name)

	// Nothing reads this curl's output, so it stops reading its connections too.
	server = serve()
	stalled := inside(fmt.Sprintf(`curl -s --parallel --parallel-immediate --parallel-max %d '%s/endless?[1-%[1]d]' |
		{ until [ -e stall ]; do timeout 0.1 cat; done >/dev/null; until [ -e finish ]; do sleep 0.1; done; }`, connections, n.registry.URL))
	must(t, stalled.Start())
	rig.Until(t, "every connection to open", func() bool { return open.Load() == connections })
	write(t, folder, map[string]string{"stall": ""})
	var before, unchanged int64
	rig.Until(t, "the server to be held back", func() bool {
		if unchanged++; sent.Load() != before {
			before, unchanged = sent.Load(), 0
		}
		return unchanged > 10
	})
	rig.Contains(t, shell(t, session, "curl -s "+n.registry.URL+"/zeros/5000000 | wc -c"), "5000000")

	agent := peakMiB(t, rig.Output(t, inside(fmt.Sprintf("cat /proc/%d/status", m.status(made.Name).Agent.PID))))
	host := peakMiB(t, read(t, "/proc", strconv.Itoa(server.Process.Pid), "status"))
	t.Logf("peak memory with %d stalled connections: the agent %d MiB, hostctl %d MiB", connections, agent, host)
	if max(agent, host) > mostMiB {
		t.Errorf("want at most %d MiB", mostMiB)
	}
	write(t, folder, map[string]string{"finish": ""})
	must(t, stalled.Wait())
	rig.Until(t, "every connection to close", func() bool { return open.Load() == 0 })
}
