package program

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"
)

// errClosedPipe is the error that Windows returns in place of EPIPE.
const errClosedPipe = windows.ERROR_NO_DATA

// Detach gives cmd a hidden console of its own. Ctrl-C then reaches hostctl
// alone, which decides what to undo.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

func killTree(leader *os.Process) error {
	return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
}

// terminate kills, since Windows cannot ask a console program to end.
func terminate(process *os.Process, _ bool) error { return killTree(process) }
