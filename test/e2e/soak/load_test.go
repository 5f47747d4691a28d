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
	ledger   ledger
	deadline time.Time

	tags, answered, uncovered, visits, interrupted atomic.Int64
}

// tag is a word that no other call has, and that is no part of another.
func (l *load) tag() string { return fmt.Sprintf("t%07d", l.tags.Add(1)) }

// call is a tool call, and what only its own reply can show.
type call struct {
	tool string
	args rig.Args
	want string
}

var errUnanswered = errors.New("got no reply")

func (l *load) make(ctx context.Context, over link, c call) error {
	ctx, cancel := context.WithTimeout(ctx, rig.Patience)
	defer cancel()
	reply, err := over.call(ctx, c.tool, c.args)
	if err != nil {
		return fmt.Errorf("%s for %q %w: %w", c.tool, c.want, errUnanswered, err)
	}
	if !strings.Contains(reply, c.want) {
		return fmt.Errorf("%s should have shown %q, but replied %.500q", c.tool, c.want, reply)
	}
	l.answered.Add(1)
	if strings.Contains(reply, "cannot be undone") {
		l.uncovered.Add(1)
	}
	return nil
}

// ending is how a client leaves.
type ending int

const (
	closes         ending = iota // with no call running, and a goodbye
	vanishes                     // with no call running
	breaksEdits                  // within milliseconds of sending edits
	breaksCommand                // while its command runs
	cancelsCommand               // the same, but it cancels and says goodbye
)

var endings = []ending{closes, vanishes, breaksEdits, breaksCommand, cancelsCommand}

// lanes is how many calls a client has under way, so that replies can also
// cross within one connection.
const lanes = 2

// visit connects, works and leaves. All of the work must be answered before
// the ending begins, or a hang-up could hide a lost reply.
func (l *load) visit(ctx context.Context, way transport, random *rand.Rand, end ending) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("over %s: %w", way.name, err)
		}
	}()
	wire, cut := context.WithCancel(ctx)
	defer cut()
	handshake := time.AfterFunc(rig.Patience, cut)
	over, err := way.open(wire, l.agent)
	if handshake.Stop(); err != nil {
		return err
	}
	defer over.close()
	defer l.visits.Add(1)

	work, workCtx := errgroup.WithContext(ctx)
	for range lanes {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		work.Go(func() error {
			for {
				if err := l.work(workCtx, over, random); err != nil || random.IntN(4) == 0 || time.Now().After(l.deadline) {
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
	case closes:
		return nil
	case vanishes:
	case breaksEdits:
		for range lanes {
			last.Go(func() error { return l.editLedger(calls, over) })
		}
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
	case breaksCommand, cancelsCommand:
		if err := l.hold(calls, over, &last); err != nil {
			return err
		}
	}
	if end == cancelsCommand {
		cancel()
	} else {
		cut()
	}
	if err := last.Wait(); !errors.Is(err, errUnanswered) {
		return err
	}
	l.interrupted.Add(1)
	return nil
}

// work takes a file of its own from creation to deletion. Each call must see
// what the acknowledged ones before it did.
func (l *load) work(ctx context.Context, over link, random *rand.Rand) error {
	name := l.tag()
	path, word := "notes/"+name+".txt", l.tag()
	filler := strings.Repeat("a line of filler\n", 1<<random.IntN(14)) // up to 136 KiB
	if err := l.make(ctx, over, call{"write_file", rig.Args{"path": path, "content": word + "\n" + filler}, path}); err != nil {
		return err
	}
	for range 1 + random.IntN(8) {
		var err error
		switch next := l.tag(); random.IntN(8) {
		case 0, 1:
			err = l.make(ctx, over, call{"read_multiple_files", rig.Args{"paths": []string{path}}, word + "\n"})
		case 2:
			err = l.make(ctx, over, call{"edit_file", replace(path, word, next), "-" + word + "\n+" + next})
			word = next
		case 3, 4:
			err = l.editLedger(ctx, over)
		case 5:
			err = l.make(ctx, over, call{"search_content", rig.Args{"pattern": `^` + word + `\b`}, path + ":1:" + word})
		case 6:
			err = l.make(ctx, over, call{"search_files", rig.Args{"path": ".", "pattern": name}, path})
		case 7:
			command := fmt.Sprintf("head -n 1 %[1]s && sed -i s/%[2]s/%[3]s/ %[1]s && echo %[3]s", path, word, next)
			err = l.make(ctx, over, call{"shell_exec", shell(command), `"stdout":"` + word + `\n` + next + `\n"`})
			word = next
		}
		if err != nil {
			return err
		}
	}
	if err := l.make(ctx, over, call{"read_multiple_files", rig.Args{"paths": []string{path}, "limit": 1}, word + "\n"}); err != nil {
		return err
	}
	return l.make(ctx, over, call{"delete_multiple_files", rig.Args{"paths": []string{path}}, path + ": deleted"})
}

func (l *load) editLedger(ctx context.Context, over link) error {
	tag := l.tag()
	err := l.make(ctx, over, call{"edit_file", replace(ledgerFile, ledgerEnd, tag+"\n"+ledgerEnd), "+" + tag})
	l.ledger.note(tag, err == nil)
	return err
}

// hold returns once a command runs that outlasts the test's patience, unless
// the agent ends it.
func (l *load) hold(ctx context.Context, over link, calls *errgroup.Group) error {
	started := "notes/" + l.tag()
	ended := make(chan error, 1)
	calls.Go(func() error {
		err := l.make(ctx, over, call{"shell_exec", shell(": >" + started + "; sleep 600"), `"endedBy":"cancelled"`})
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
