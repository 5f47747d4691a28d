package clients_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"bulkhead/test/rig"
)

// terminal is an emulated screen with a command on it.
type terminal struct {
	t     *testing.T
	cmd   *exec.Cmd
	pty   *os.File
	ended chan struct{}

	mu     sync.Mutex
	screen *vt.Emulator
}

const terminalRows = 60

func startOnTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	const columns = 120
	device, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: terminalRows, Cols: columns})
	rig.Must(t, err)
	term := &terminal{t: t, cmd: cmd, pty: device, ended: make(chan struct{}), screen: vt.NewEmulator(columns, terminalRows)}
	go func() { _, _ = io.Copy(device, term.screen) }() // These are the terminal's answers to queries.
	go func() { _, _ = io.Copy(term, device) }()
	go func() {
		defer close(term.ended)
		_ = cmd.Wait() // exitCode has the result.
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // Its children then get a hangup.
		<-term.ended
		_ = device.Close()
	})
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.Write(p)
}

func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.String()
}

func (term *terminal) press(keys string) { _, _ = term.pty.WriteString(keys) } // The command may have just ended.

func (term *terminal) resize(columns uint16) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.screen.Resize(int(columns), terminalRows)
	rig.Must(term.t, pty.Setsize(term.pty, &pty.Winsize{Rows: terminalRows, Cols: columns}))
}

// repeat presses keys until done holds.
func (term *terminal) repeat(keys, what string, done func() bool) {
	term.t.Helper()
	rig.Wait(term.t, what, func() error {
		if done() {
			return nil
		}
		term.press(keys)
		return fmt.Errorf("the screen has:\n%s", term.text())
	})
}

func (term *terminal) waitFor(texts ...string) {
	term.t.Helper()
	for _, text := range texts {
		term.repeat("", text, func() bool { return strings.Contains(term.text(), text) })
	}
}

func (term *terminal) hasEnded() bool {
	select {
	case <-term.ended:
		return true
	default:
		return false
	}
}

func (term *terminal) exitCode() int {
	rig.Until(term.t, "the command to end", term.hasEnded)
	return term.cmd.ProcessState.ExitCode()
}
