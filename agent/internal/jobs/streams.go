package jobs

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/fault"
)

// inputPatience is how long a write waits for a job to read.
const inputPatience = 2 * time.Second

// streams are the agent's ends of a command's standard streams. The zero
// value serves an orphan, whose streams are not ours.
type streams struct {
	outputs []*output // stdout, stderr

	inputMu sync.Mutex // keeps writes whole and in order
	input   *os.File   // nil if the command reads /dev/null
}

// output drains one pipe into an excerpt and a sink.
type output struct {
	pipe  *os.File
	raw   syscall.RawConn
	inode uint64
	fail  func()

	mu      sync.Mutex
	excerpt Excerpt
	sink    io.Writer
}

// open makes the pipes and returns the child's ends.
func (s *streams) open(j *Job, l launch) (child [3]int, err error) {
	child = [3]int{-1, -1, -1}
	defer func() {
		if err != nil {
			closeAll(child[:])
			s.close()
		}
	}()
	if l.Stdin == "" && !l.background {
		child[0], err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	} else {
		s.input, child[0], err = pipe(1)
	}
	if err != nil {
		return child, err
	}
	for i, sink := range []io.Writer{l.Stdout, l.Stderr} {
		o := &output{sink: sink, excerpt: Excerpt{half: cmp.Or(l.Keep, 64<<10) / 2}, fail: func() { j.end(Cancelled) }}
		if l.script {
			o.sink = j.log
		}
		if o.pipe, child[i+1], err = pipe(0); err != nil {
			return child, err
		}
		s.outputs = append(s.outputs, o)
		var stat unix.Stat_t
		o.raw, err = o.pipe.SyscallConn()
		if err = errors.Join(err, unix.Fstat(child[i+1], &stat)); err != nil {
			return child, err
		}
		o.inode = stat.Ino
	}
	return child, nil
}

// pipe returns the end numbered ours as a file that never blocks a thread, and
// the other as a plain descriptor for the child.
func pipe(ours int) (*os.File, int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, -1, err
	}
	if err := unix.SetNonblock(ends[ours], true); err != nil {
		closeAll(ends[:])
		return nil, -1, err
	}
	return os.NewFile(uintptr(ends[ours]), "pipe"), ends[1-ours], nil
}

func closeAll(fds []int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}

// run starts the goroutines that move the data. They end at close.
func (s *streams) run(stdin string, keepOpen bool) {
	for _, o := range s.outputs {
		go o.pump()
	}
	if stdin == "" {
		return
	}
	s.inputMu.Lock()
	go func() {
		defer s.inputMu.Unlock()
		_, _ = s.input.WriteString(stdin) // a command need not read its input
		if !keepOpen {
			_ = s.input.Close()
		}
	}()
}

func (o *output) pump() {
	buf := make([]byte, 1<<10)
	for open := true; open; {
		n := 0
		err := o.raw.Read(func(fd uintptr) bool {
			var err error
			n, err = o.move(fd, buf)
			return !errors.Is(err, unix.EAGAIN)
		})
		open = err == nil && n > 0
		if n == len(buf) && n < 64<<10 { // most commands print too little to earn a large buffer
			buf = make([]byte, 8*n)
		}
	}
}

func (o *output) move(fd uintptr, buf []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := unix.Read(int(fd), buf)
	if n <= 0 {
		return 0, err
	}
	o.excerpt.add(buf[:n])
	if o.sink != nil {
		if _, err := o.sink.Write(buf[:n]); err != nil {
			o.sink = nil
			o.fail()
		}
	}
	return n, nil
}

// collect takes in what has been written so far and returns the excerpt, after
// which output goes to next. It does not wait for the end of the pipe, which a
// process left running may hold open for ever.
func (o *output) collect(next io.Writer) Excerpt {
	_ = o.raw.Control(func(fd uintptr) {
		pending, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		if pending > 0 {
			_, _ = o.move(fd, make([]byte, pending))
		}
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	excerpt := o.excerpt
	o.excerpt, o.sink = Excerpt{half: min(excerpt.half, 4<<10)}, next
	return excerpt
}

func (s *streams) collect(next io.Writer) (stdout, stderr Excerpt) {
	if len(s.outputs) == 0 {
		return stdout, stderr
	}
	return s.outputs[0].collect(next), s.outputs[1].collect(next)
}

func (s *streams) close() {
	for _, o := range s.outputs {
		_ = o.pipe.Close()
	}
	if s.input != nil {
		_ = s.input.Close()
	}
}

// Write sends text to a background job's input, and then ends the input if
// asked to. It gives up on a job that does not read.
func (j *Job) Write(text string, thenClose bool) error {
	s := &j.streams
	closed := fault.New(InputClosed, "%s takes no more input", j.ID).
		Next("Only a running job that was started with background: true does, until its input is closed.")
	if s.input == nil {
		return closed
	}
	deadline := time.Now().Add(inputPatience)
	for !s.inputMu.TryLock() {
		if time.Now().After(deadline) {
			return fault.New(InputFull, "%s has not yet read its earlier input, so nothing was sent", j.ID).Next("See what it is doing with job_output.")
		}
		time.Sleep(10 * time.Millisecond)
	}
	defer s.inputMu.Unlock()
	if s.input.SetWriteDeadline(time.Now().Add(inputPatience)) != nil {
		return closed
	}
	switch n, err := s.input.WriteString(text); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fault.New(InputFull, "%s is not reading: only the first %d of %d bytes were sent", j.ID, n, len(text)).
			Next("See what it is doing with job_output, then send the rest.")
	case err != nil:
		return closed
	case thenClose:
		return s.input.Close()
	}
	return nil
}
