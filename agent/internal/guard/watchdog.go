package guard

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"bulkhead/agent/internal/procs"
)

// WatchdogName is the argv[0] under which the program must run Watchdog.
const WatchdogName = "bulkhead-watchdog"

// Watchdog is the main function of a process that outlives the guard. It reads
// which processes are paused, and continues them all when its input ends, as
// it does however the guard dies. A stopped process does not even act on
// SIGTERM, so without this it would hold its memory for good.
func Watchdog(orders io.Reader) {
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	paused := map[procs.ID]bool{}
	for lines := bufio.NewScanner(orders); lines.Scan(); {
		var id procs.ID
		var isPaused bool
		if _, err := fmt.Sscan(lines.Text(), &id.PID, &id.Start, &isPaused); err != nil {
			continue
		}
		if paused[id] = true; !isPaused {
			delete(paused, id)
		}
	}
	for id := range paused {
		_ = procs.Signal(id, syscall.SIGCONT) // one that has gone needs nothing
	}
}

// watchdog is the guard's end of that process. It runs only from the first
// sign of contention until no command is left.
type watchdog struct {
	orders *os.File
	exited chan struct{}
	paused map[procs.ID]bool
	// broken means that it could not be started. Nothing is paused then, until
	// it is dismissed and the next command tries afresh.
	broken bool
}

// summon makes sure that a watchdog runs and knows of every paused process.
func (d *watchdog) summon() bool {
	if d.orders != nil {
		select {
		case <-d.exited:
			d.hangUp()
		default:
			return true
		}
	}
	d.broken = d.broken || d.start() != nil
	for id := range d.paused {
		d.tell(id, true)
	}
	return !d.broken
}

func (d *watchdog) start() error {
	input, orders, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{WatchdogName}, Env: []string{"GOMAXPROCS=1"}, Dir: "/", Stdin: input,
		// In a group of its own, a kill of the guard's whole group spares it.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := cmd.Start(); err != nil {
		_ = orders.Close() // nothing was written
		return err
	}
	exited := make(chan struct{})
	d.orders, d.exited = orders, exited
	go func() {
		_ = cmd.Wait() // however it ended, another is needed
		close(exited)
	}()
	return nil
}

// guard reports whether it is now safe to pause a process.
func (d *watchdog) guard(id procs.ID) bool {
	if !d.summon() || !d.tell(id, true) {
		return false
	}
	if d.paused == nil {
		d.paused = map[procs.ID]bool{}
	}
	d.paused[id] = true
	return true
}

func (d *watchdog) forget(id procs.ID) {
	delete(d.paused, id)
	d.tell(id, false)
}

// tell gives up on a watchdog that has stopped reading, rather than hang the guard.
func (d *watchdog) tell(id procs.ID, paused bool) bool {
	if d.orders == nil {
		return false
	}
	err := d.orders.SetWriteDeadline(time.Now().Add(time.Second))
	if err == nil {
		_, err = fmt.Fprintln(d.orders, id.PID, id.Start, paused)
	}
	if err != nil {
		d.hangUp()
	}
	return err == nil
}

func (d *watchdog) dismiss() {
	d.hangUp()
	d.broken = false
}

func (d *watchdog) hangUp() {
	if d.orders != nil {
		_ = d.orders.Close() // the end of its input is all that it needs
		d.orders = nil
	}
}
