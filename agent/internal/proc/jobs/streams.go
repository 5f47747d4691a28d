package jobs

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// streams are the agent's ends of a command's standard streams. They are empty
// for an untraced process and for a command with Inherited streams.
type streams struct {
	outputs []*output // stdout and then stderr, or only the terminal

	inputMu sync.Mutex // keeps writes whole and in order
	input   *os.File   // nil if the command reads /dev/null
}

// output copies one pipe or terminal into an excerpt and a sink.
type output struct {
	file  *os.File
	raw   syscall.RawConn
	inode uint64
	// stop ends the command, when the sink has failed.
	stop func()

	mu      sync.Mutex
	excerpt Excerpt
	sink    io.Writer
}

// open connects the streams, and returns the child's ends. The caller closes
// those, also after an error.
func (s *streams) open(j *Job) (child [3]int, err error) {
	child = [3]int{-1, -1, -1}
	c := j.command
	sinks := []io.Writer{c.Stdout, c.Stderr}
	if c.isScript() {
		sinks = []io.Writer{j.log, j.log}
	}
	if c.Streams == Terminal {
		if s.input, child[0], err = openTerminal(); err == nil {
			child[1], child[2] = child[0], child[0]
			err = s.addOutput(j, s.input, sinks[0])
		}
		return child, err
	}
	if c.Stdin == "" && !c.Background {
		child[0], err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	} else {
		s.input, child[0], err = pipe(1)
	}
	for i := 0; i < len(sinks) && err == nil; i++ {
		var ours *os.File
		if ours, child[i+1], err = pipe(0); err == nil {
			err = s.addOutput(j, ours, sinks[i])
		}
	}
	return child, err
}

func (s *streams) addOutput(j *Job, file *os.File, sink io.Writer) error {
	o := &output{file: file, sink: sink, excerpt: Excerpt{half: cmp.Or(j.command.Keep, 64<<10) / 2}, stop: j.Stop}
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
			_ = s.endInput()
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
	o.excerpt.add(buf[:n])
	if o.sink != nil {
		if _, err := o.sink.Write(buf[:n]); err != nil {
			o.sink = nil
			o.stop()
		}
	}
	return n, nil
}

// collect takes in what has been written so far and returns the excerpt, after
// which output goes to next. It does not wait for the end of the pipe, which a
// process left running may hold open for ever.
func (o *output) collect(next io.Writer) Excerpt {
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
	excerpt := o.excerpt
	o.excerpt, o.sink = Excerpt{half: min(excerpt.half, 4<<10)}, next
	return excerpt
}

func (s *streams) collect(next io.Writer) (stdout, stderr Excerpt) {
	var excerpts [2]Excerpt
	for i, o := range s.outputs {
		excerpts[i] = o.collect(next)
	}
	return excerpts[0], excerpts[1]
}

func (s *streams) close() {
	for _, o := range s.outputs {
		_ = o.file.Close()
	}
	if s.input != nil {
		_ = s.input.Close()
	}
}
