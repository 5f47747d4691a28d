//go:build linux && amd64

package memory_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

// Most users have cgroup v2, and the engine under the other tests may not. The
// guest is set up as Kubernetes does it: with memory.oom.group, one kernel kill
// would take the agent and the bystander too.
//
// If this machine stalls one of the guest's processors, the guard stands still
// while the runaway goes on. So the test is not parallel, and root gives QEMU priority.
func TestTheGuardHoldsOnCgroupV2(t *testing.T) {
	a := agent{boot(t)}
	if got := a.inspect(t); got.Memory.Version != 2 || got.Memory.LimitBytes != 256*mib || got.Memory.Stalls == nil || got.Pids.Current == 0 {
		t.Fatalf("got %+v", got)
	}
	for range 2 {
		a.mustBeStopped(t, "load -mib 2048", "256.0 MiB limit", `"load"`)
	}
	if r := a.mustFinish(t, loads.Workers(8, "load -mib 30 -hold 2s"), 8); r.PausedMs == 0 {
		t.Errorf("nothing was paused: %+v", r)
	}
	// The pool has a worker for each processor, and none lets go before all have grown.
	const pool = `rm -f /tmp/grown*; for i in $(seq $(nproc)); do load -mib 80 -hold 1h -ready /tmp/grown$i & pids="$pids $!"; done
		for i in $(seq $(nproc)); do until [ -e /tmp/grown$i ]; do sleep 1; done; done; kill $pids; wait; echo done`
	a.mustBeStopped(t, pool, "Run it again")
	rig.Contains(t, a.mustFinish(t, pool, 1).Advice, "1 of the 2 processors")
	rig.Contains(t, a.run(t, "cat /sys/fs/cgroup/box/memory.events; pidof load | wc -w").Stdout, "\noom_kill 0\n", "\n1\n")
	rig.Contains(t, a.run(t, "cat /tmp/doctor").Stdout, "cgroup v2", "memory.oom.group is 1", "the kernel resumed it")
}

// boot starts the guest in testdata/init.sh, and connects to its agent over a serial port.
func boot(t *testing.T) *rig.Session {
	console := filepath.Join(t.TempDir(), "console")
	qemu := exec.CommandContext(t.Context(), "nice", "-n", "-10", rig.Apt(t, "qemu-system-x86", "qemu-system-x86_64"),
		"-accel", "tcg", "-smp", "2", "-m", "640", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", kernel(t), "-initrd", initramfs(t), "-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check",
		"-serial", "file:"+console, "-chardev", "stdio,id=mcp,signal=off", "-serial", "chardev:mcp")
	qemu.Stderr, qemu.SysProcAttr = t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	toGuest, _ := qemu.StdinPipe() // these fail only after Start
	fromGuest, _ := qemu.StdoutPipe()
	if err := qemu.Start(); err != nil {
		t.Fatal(err)
	}
	stuck := time.AfterFunc(3*rig.Patience, func() { _ = qemu.Process.Kill() })
	t.Cleanup(func() {
		stuck.Stop()
		_ = qemu.Wait() // the test's context has killed it
		if log, _ := os.ReadFile(console); t.Failed() {
			t.Logf("the guest's console:\n%s", log)
		}
	})
	// What is sent before the guest has set its port up would be lost.
	lines := bufio.NewReader(fromGuest)
	if line, err := lines.ReadString('\n'); line != "ready\n" {
		t.Fatalf("the guest said %q: %v", line, err)
	}
	return rig.Connect(t, &mcp.IOTransport{Reader: io.NopCloser(lines), Writer: toGuest}, nil)
}

// kernel unpacks the distribution's kernel for guests into the cache. Installing
// the package would change how this machine boots.
func kernel(t *testing.T) string {
	const pkg = "?name(^linux-image-[0-9]) ?reverse-depends(?exact-name(linux-image-cloud-amd64) | ?exact-name(linux-image-virtual))"
	return rig.Unpacked(t, "kernel", pkg, "*/vmlinuz*")
}

func initramfs(t *testing.T) string {
	archive := filepath.Join(t.TempDir(), "initramfs")
	rig.Output(t, exec.Command("sh", "-ec", strings.Join([]string{
		`mkdir "$1/bin"`, `cp testdata/init.sh "$1/init"`, `cp "$3" "$1/bin/bulkhead"`, `cp "$4" "$1/bin/load"`, `cp "$5" "$1/bin/busybox"`,
		`cd "$1"`, `chmod -R 755 .`, `find . | bin/busybox cpio -o -H newc >"$2"`,
	}, "\n"), "sh", t.TempDir(), archive, rig.Agent(t), loads.Generator(t), rig.StaticBusyBox(t)))
	return archive
}
