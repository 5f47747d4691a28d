//go:build unix

package program

import (
	"os"
	"os/exec"
	"syscall"
)

const errClosedPipe = syscall.EPIPE

// Detach gives cmd a session of its own. It then has no terminal to prompt on,
// and Ctrl-C reaches hostctl alone, which decides what to undo.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
}

func killTree(leader *os.Process) error {
	return syscall.Kill(-leader.Pid, syscall.SIGKILL)
}
