package jobs

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/secrets"
	"bulkhead/agent/internal/proc/screen"
)

// streams are the agent's ends of a command's standard streams. They are empty
// for an untraced process and for a command with Inherited streams.
type streams struct {
	outputs []*output // stdout and then stderr, or one for both

	inputMu  sync.Mutex  // keeps writes whole and in order
	input    *os.File    // nil if the command reads /dev/null
	terminal terminal    // the same as input, for an interactive command
	midLine  atomic.Bool // the latest input did not end a line
}

// output copies one pipe or terminal into an excerpt and a sink.
type output struct {
	file  *os.File
	raw   syscall.RawConn
	inode uint64
	// stop ends the command, when the sink has failed.
	stop func()

	mu      sync.Mutex
	mask    secrets.Stream
	excerpt Excerpt
	sink    io.Writer
}

// childEnds are the child's ends of its streams, or -1.
type childEnds struct {
	stdin, stdout, stderr int
	// laterStdin is the terminal of a command with TerminalInput: see Command.shellLine.
	laterStdin int
}

// descriptors lists the child's descriptors by their numbers, with extra as 3.
func (c childEnds) descriptors(extra *os.File) []uintptr {
	return []uintptr{uintptr(c.stdin), uintptr(c.stdout), uintptr(c.stderr), extra.Fd(), uintptr(c.laterStdin)}
}

func (c childEnds) close() { closeAll([]int{c.stdin, c.stdout, c.stderr, c.laterStdin}) }

// openStreams connects the streams, and returns the child's ends. The caller
// closes those, also after an error.
func (j *Job) openStreams() (childEnds, error) {
	child := childEnds{-1, -1, -1, -1}
	var err error
	switch j.command.Streams {
	case Terminal:
		err = j.openWholeTerminal(&child)
	case TerminalInput:
		err = j.openTerminalInput(&child)
	case Forwarded:
		err = j.openForwarded(&child)
	default:
		err = j.openPipes(&child)
	}
	return child, err
}

func (j *Job) openPipes(child *childEnds) (err error) {
	c, s := j.command, &j.streams
	if c.isScript() {
		c.Stdout, c.Stderr = j.log, j.log
	}
	if c.Stdin == "" && !c.Background {
		child.stdin, err = openNull()
	} else {
		s.input, child.stdin, err = pipe(1)
	}
	if err == nil {
		child.stdout, err = s.addPipe(j, c.Stdout)
	}
	if err == nil {
		child.stderr, err = s.addPipe(j, c.Stderr)
	}
	return err
}

func (j *Job) openWholeTerminal(child *childEnds) (err error) {
	s := &j.streams
	s.terminal, child.stdin, err = openTerminal()
	s.input, child.stdout, child.stderr = s.terminal.File, child.stdin, child.stdin
	if err != nil {
		return err
	}
	j.transcript.renderer = screen.NewTerminal(j.log, s.terminal.answer)
	return s.addOutput(j, s.input, &j.transcript)
}

func (j *Job) openTerminalInput(child *childEnds) (err error) {
	s := &j.streams
	j.transcript.renderer = screen.NewLines(j.log)
	s.terminal, child.laterStdin, err = openTerminal()
	s.input = s.terminal.File
	if err == nil {
		err = passVerbatim(child.laterStdin)
	}
	if err == nil {
		child.stdin, err = openNull()
	}
	if err == nil {
		child.stdout, err = s.addPipe(j, &j.transcript)
		child.stderr = child.stdout
	}
	return err
}

func openNull() (int, error) { return unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0) }

// addPipe adds an output, and returns the child's end of it.
func (s *streams) addPipe(j *Job, sink io.Writer) (int, error) {
	ours, child, err := pipe(0)
	if err == nil {
		err = s.addOutput(j, ours, sink)
	}
	return child, err
}

// logWriter is the way into the job's log.
func (j *Job) logWriter() io.Writer {
	if j.Interactive() {
		return &j.transcript
	}
	return j.log
}

func (s *streams) addOutput(j *Job, file *os.File, sink io.Writer) error {
	o := &output{file: file, sink: sink, excerpt: Excerpt{half: cmp.Or(j.command.Keep, 64<<10) / 2}, stop: j.Stop}
	if j.command.isScript() { // A program's output is parsed, and is masked in the reply.
		o.mask.Masker = j.runner.opts.Masker
	}
	s.outputs = append(s.outputs, o)
	info, err := file.Stat()
	if err == nil {
		o.inode = info.Sys().(*syscall.Stat_t).Ino
		o.raw, err = file.SyscallConn()
	}
	return err
}

// pipe makes a pipe. ours is 0 if the agent reads it, and 1 if the agent writes. It returns the
// agent's end as a non-blocking file, and the child's as a plain descriptor.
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
	for _, fd := range slices.Compact(fds) {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}

// start starts the goroutines that copy the data. They end at close.
func (s *streams) start(stdin string, keepOpen bool) {
	for _, o := range s.outputs {
		go o.copyAll()
	}
	if stdin == "" {
		return
	}
	s.inputMu.Lock()
	go func() {
		defer s.inputMu.Unlock()
		_, _ = s.input.WriteString(stdin) // A command need not read its input.
		if !keepOpen {
			_ = s.input.Close()
		}
	}()
}

func (o *output) copyAll() {
	buf := make([]byte, 1<<10)
	for open := true; open; {
		n := 0
		err := o.raw.Read(func(fd uintptr) bool {
			var err error
			n, err = o.copyOnce(fd, buf)
			return !errors.Is(err, unix.EAGAIN)
		})
		open = err == nil && n > 0
		if n == len(buf) && n < 64<<10 { // The buffer starts small, since most commands print little.
			buf = make([]byte, 8*n)
		}
	}
}

func (o *output) copyOnce(fd uintptr, buf []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := unix.Read(int(fd), buf)
	if n <= 0 {
		return 0, err
	}
	o.deliver(o.mask.Next(buf[:n]))
	return n, nil
}

// deliver needs o.mu.
func (o *output) deliver(data []byte) {
	if len(data) == 0 {
		return
	}
	o.excerpt.add(data)
	if o.sink != nil {
		if _, err := o.sink.Write(data); err != nil {
			o.sink = nil
			o.stop()
		}
	}
}

// collect takes in what has been written so far and returns the excerpt, after
// which output goes to next. It does not wait for the end of the pipe, which a
// process left running may hold open for ever. ended means that none is left.
func (o *output) collect(next io.Writer, ended bool) Excerpt {
	_ = o.raw.Control(func(fd uintptr) {
		// A pipe gives all that it holds in one read, and a terminal a page at a time.
		// The bound is for a process that is still writing.
		for range 32 {
			if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); ready == 0 {
				return
			}
			pending, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
			if n, _ := o.copyOnce(fd, make([]byte, pending)); n == 0 {
				return
			}
		}
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	if ended {
		o.deliver(o.mask.End())
	}
	excerpt := o.excerpt
	o.excerpt, o.sink = Excerpt{half: min(excerpt.half, 4<<10)}, next
	return excerpt
}

func (s *streams) collect(next io.Writer, ended bool) (stdout, stderr Excerpt) {
	var excerpts [2]Excerpt
	for i, o := range s.outputs {
		excerpts[i] = o.collect(next, ended)
	}
	return excerpts[0], excerpts[1]
}

func (j *Job) closeStreams() {
	defer j.transcript.close()
	s := &j.streams
	for _, o := range s.outputs {
		_ = o.file.Close()
	}
	if s.input != nil {
		_ = s.input.Close()
	}
}
