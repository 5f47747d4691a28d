package soak_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"bulkhead/test/rig"
)

// load is what the clients share.
type load struct {
	agent    *agent
	editLog  editLog
	deadline time.Time

	tags, answered, withoutCheckpoint, sessions, interrupted atomic.Int64
}

// tag returns a unique word that is not a substring of any other tag.
func (l *load) tag() string { return fmt.Sprintf("t%07d", l.tags.Add(1)) }

// call is a tool call, with text that only its own reply contains.
type call struct {
	tool string
	args rig.Args
	want string
}

var errUnanswered = errors.New("got no reply")

func (l *load) expect(ctx context.Context, conn connection, c call) error {
	ctx, cancel := context.WithTimeout(ctx, rig.Patience)
	defer cancel()
	reply, err := conn.call(ctx, c.tool, c.args)
	if err != nil {
		return fmt.Errorf("%s for %q %w: %w", c.tool, c.want, errUnanswered, err)
	}
	if !strings.Contains(reply, c.want) {
		return fmt.Errorf("%s should have shown %q, but replied %.500q", c.tool, c.want, reply)
	}
	l.answered.Add(1)
	if strings.Contains(reply, "cannot be undone") {
		l.withoutCheckpoint.Add(1)
	}
	return nil
}

// disconnectKind is how a client leaves.
type disconnectKind int

const (
	closeCleanly      disconnectKind = iota // disconnects cleanly, with no call running
	dropIdle                                // drops the connection, with no call running
	dropDuringEdits                         // drops it within milliseconds of sending edits
	dropDuringCommand                       // drops it while its command runs
	cancelCommand                           // cancels its running command, and then disconnects cleanly
)

var disconnectKinds = []disconnectKind{closeCleanly, dropIdle, dropDuringEdits, dropDuringCommand, cancelCommand}

// callsPerClient is how many calls a client has under way, so that replies can also
// cross within one connection.
const callsPerClient = 2

// runSession connects, makes calls and disconnects. All of those calls must be answered before
// the disconnect begins, or it could hide a lost reply.
func (l *load) runSession(ctx context.Context, via transport, random *rand.Rand, end disconnectKind) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("over %s: %w", via.name, err)
		}
	}()
	connCtx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	handshake := time.AfterFunc(rig.Patience, disconnect)
	conn, err := via.open(connCtx, l.agent)
	if handshake.Stop(); err != nil {
		return err
	}
	defer conn.close()
	defer l.sessions.Add(1)

	work, workCtx := errgroup.WithContext(ctx)
	for range callsPerClient {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		work.Go(func() error {
			for {
				if err := l.work(workCtx, conn, random); err != nil || random.IntN(4) == 0 || time.Now().After(l.deadline) {
					return err
				}
			}
		})
	}
	if err := work.Wait(); err != nil {
		return err
	}

	calls, cancel := context.WithCancel(ctx)
	defer cancel()
	var last errgroup.Group
	switch end {
	case closeCleanly:
		return nil
	case dropIdle:
	case dropDuringEdits:
		for range callsPerClient {
			last.Go(func() error { return l.appendToEditLog(calls, conn) })
		}
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
	case dropDuringCommand, cancelCommand:
		if err := l.startLongCommand(calls, conn, &last); err != nil {
			return err
		}
	}
	if end == cancelCommand {
		cancel()
	} else {
		disconnect()
	}
	if err := last.Wait(); !errors.Is(err, errUnanswered) {
		return err
	}
	l.interrupted.Add(1)
	return nil
}

// work takes a file of its own from creation to deletion. Each call must see
// what the acknowledged ones before it did.
func (l *load) work(ctx context.Context, conn connection, random *rand.Rand) error {
	name := l.tag()
	path, word := "notes/"+name+".txt", l.tag()
	filler := strings.Repeat("a line of filler\n", 1<<random.IntN(14)) // up to 136 KiB
	if err := l.expect(ctx, conn, call{"write_file", rig.Args{"path": path, "content": word + "\n" + filler}, path}); err != nil {
		return err
	}
	for range 1 + random.IntN(8) {
		var err error
		switch next := l.tag(); random.IntN(8) {
		case 0, 1:
			err = l.expect(ctx, conn, call{"read_multiple_files", rig.Args{"paths": []string{path}}, word + "\n"})
		case 2:
			err = l.expect(ctx, conn, call{"edit_file", replace(path, word, next), "-" + word + "\n+" + next})
			word = next
		case 3, 4:
			err = l.appendToEditLog(ctx, conn)
		case 5:
			err = l.expect(ctx, conn, call{"search_content", rig.Args{"pattern": `^` + word + `\b`}, path + ":1:" + word})
		case 6:
			err = l.expect(ctx, conn, call{"search_files", rig.Args{"path": ".", "pattern": name}, path})
		case 7:
			command := fmt.Sprintf("head -n 1 %[1]s && sed -i s/%[2]s/%[3]s/ %[1]s && echo %[3]s", path, word, next)
			err = l.expect(ctx, conn, call{"shell_exec", shell(command), `"stdout":"` + word + `\n` + next + `\n"`})
			word = next
		}
		if err != nil {
			return err
		}
	}
	if err := l.expect(ctx, conn, call{"read_multiple_files", rig.Args{"paths": []string{path}, "limit": 1}, word + "\n"}); err != nil {
		return err
	}
	return l.expect(ctx, conn, call{"delete_multiple_files", rig.Args{"paths": []string{path}}, path + ": deleted"})
}

func (l *load) appendToEditLog(ctx context.Context, conn connection) error {
	tag := l.tag()
	err := l.expect(ctx, conn, call{"edit_file", replace(editLogFile, editLogEnd, tag+"\n"+editLogEnd), "+" + tag})
	l.editLog.record(tag, err == nil)
	return err
}

// startLongCommand starts a command that runs until the agent ends it, and returns once it is
// running.
func (l *load) startLongCommand(ctx context.Context, conn connection, calls *errgroup.Group) error {
	started := "notes/" + l.tag()
	ended := make(chan error, 1)
	calls.Go(func() error {
		err := l.expect(ctx, conn, call{"shell_exec", shell(": >" + started + "; sleep 600"), `"endedBy":"cancelled"`})
		ended <- err
		return err
	})
	for os.Remove(filepath.Join(l.agent.Workspace, started)) != nil {
		select {
		case err := <-ended:
			return errors.Join(errors.New("a command ended before its client left"), err)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

func replace(path, old, with string) rig.Args {
	return rig.Args{"path": path, "edits": []rig.Args{{"oldText": old, "newText": with}}}
}

func shell(command string) rig.Args { return rig.Args{"command": command, "timeout": 300_000} }
