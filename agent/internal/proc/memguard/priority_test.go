package memguard

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAChildThatWasStartedBeforeTheDemotionSharesIt(t *testing.T) {
	shell := exec.Command("sh", "-c", "sleep 99 & echo $!; wait")
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := shell.StdoutPipe()
	if err != nil || shell.Start() != nil {
		t.Fatal("the shell did not start")
	}
	t.Cleanup(func() { _, _ = unix.Kill(-shell.Process.Pid, unix.SIGKILL), shell.Wait() })
	var child int
	if _, err := fmt.Fscan(output, &child); err != nil {
		t.Fatal(err)
	}
	DemoteGroup(shell.Process.Pid)
	own, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if got, err := unix.Getpriority(unix.PRIO_PROCESS, child); err != nil || got != max(1, own-niceness) {
		t.Errorf("its priority is %d beside our %d: %v", got, own, err)
	}
}
