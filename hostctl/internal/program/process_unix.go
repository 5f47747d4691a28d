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

// terminate asks a process to end, together with its group if it leads one.
func terminate(process *os.Process, isLeader bool) error {
	if isLeader {
		return syscall.Kill(-process.Pid, syscall.SIGTERM)
	}
	return process.Signal(syscall.SIGTERM)
}
