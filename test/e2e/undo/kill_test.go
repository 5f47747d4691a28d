package undo

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"bulkhead/test/rig"
)

var kills = flag.Int("kills", 60, "how often the agent is killed, half in snapshots and half in restores")

// victim is a workspace whose agent is killed again and again, with one state
// directory throughout.
type victim struct {
	workspace
	random *rand.Rand
	// usual is how long the call takes. It follows the machine's load: longer
	// after a kill that came in time, and shorter after one that came too late.
	usual time.Duration
	// overshot is set by the first late kill. Until then, usual grows quickly.
	overshot bool
}

func newVictim(t *testing.T) *victim {
	t.Parallel()
	return &victim{newWorkspace(t, nil), rand.New(rand.NewPCG(1, 2)), 30 * time.Millisecond, false}
}

// rewrite gives every file a content that the store has yet to see.
func (v *victim) rewrite(round int) {
	for i := range 24 {
		name := filepath.Join(v.root, "tree", fmt.Sprint(i%4), fmt.Sprint(i))
		rig.Must(v.t, os.MkdirAll(filepath.Dir(name), 0o755))
		rig.Must(v.t, os.WriteFile(name, []byte(strings.Repeat(fmt.Sprintln("file", i, "round", round), 1+i*i*4)), 0o644))
	}
}

// strike starts an agent, prepares, and kills the agent at a random point of a
// call. It reports whether the call was still unanswered.
func (v *victim) strike(prepare func(*rig.Session) (tool string, args rig.Args)) (inTime bool) {
	cmd := v.command("stdio", "--shell")
	cmd.Env = append(cmd.Env, "SHELL=/bin/sh") // It logs in sooner.
	s := rig.Stdio(v.t, cmd)
	tool, args := prepare(s)
	killed := make(chan error)
	time.AfterFunc(time.Duration(v.random.Int64N(int64(v.usual))), func() { killed <- cmd.Process.Kill() })
	reply, err := s.Try(v.t.Context(), tool, args)
	rig.Must(v.t, <-killed)
	_ = s.Close() // It reports the kill.
	switch inTime = err != nil; {
	case inTime && v.overshot:
		v.usual += v.usual / 30
	case inTime:
		v.usual += v.usual / 2
	case reply.IsError:
		v.t.Fatalf("%s failed: %s", tool, reply)
	default:
		v.usual, v.overshot = v.usual-v.usual/5, true
	}
	rig.Until(v.t, "the killed agent's commands to end", func() bool { return v.killOrphans() == 0 })
	return inTime
}

// killOrphans does what the daemon's supervisor would. Only the agent's
// children work in this test's folder.
func (v *victim) killOrphans() (found int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		var pid int
		if dir, _ := os.Readlink(link); dir == v.root {
			_, err := fmt.Sscanf(link, "/proc/%d/cwd", &pid)
			rig.Must(v.t, err)
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended by itself.
			found++
		}
	}
	return found
}

func TestAKillInASnapshotLosesNothing(t *testing.T) {
	v := newVictim(t)
	beforeCommand, afterCommand := 0, 0
	for round := 0; beforeCommand+afterCommand < *kills/2; round++ {
		var before picture
		var id string
		inTime := v.strike(func(s *rig.Session) (string, rig.Args) {
			// The first command waits for the login shell, where a kill would be wasted.
			shell(t, s, fmt.Sprintf("echo %d > round", round))
			last, err := strconv.Atoi(checkpoints(t, s)[0].ID)
			rig.Must(t, err)
			v.rewrite(round)
			before, id = v.picture(), strconv.Itoa(last+1)
			return "shell_exec", script("exec sed -i s/file/changed/ tree/[012]/*")
		})
		ran := !maps.Equal(before, v.picture())
		if ran {
			v.undo(id)
		}
		v.want(before)
		if inTime && ran {
			afterCommand++
		} else if inTime {
			beforeCommand++
		}
	}
	t.Logf("%d kills came before the command had changed a file, and %d after", beforeCommand, afterCommand)
	if beforeCommand == 0 || afterCommand == 0 {
		t.Error("the kills missed one of the two scans")
	}
}

func TestAKillInARestoreLeavesWholeFilesAndItCanBeFinished(t *testing.T) {
	v := newVictim(t)
	struck, midway := 0, 0
	for round := 0; struck < *kills/2; round++ {
		v.rewrite(round)
		before := v.picture()
		var after picture
		var id string
		if v.strike(func(s *rig.Session) (string, rig.Args) {
			shell(t, s, "sed -i s/file/changed/ tree/[01]/*; mv tree/2 moved; ln -sf 7 tree/3/3")
			after, id = v.picture(), checkpoints(t, s)[0].ID
			return "restore_checkpoint", nil
		}) {
			struck++
		}
		now := v.picture()
		maps.DeleteFunc(now, func(name, _ string) bool { return strings.Contains(name, ".bulkhead-") })
		for _, side := range []picture{before, after, now} {
			for name := range side {
				if now[name] != before[name] && now[name] != after[name] {
					t.Fatalf("in round %d, %s is neither old nor new: %.60q", round, name, now[name])
				}
			}
		}
		if !maps.Equal(now, before) && !maps.Equal(now, after) {
			midway++
		}
		v.undo(id)
		v.want(before)
	}
	t.Logf("%d of %d kills left a restore half done", midway, struck)
	if midway == 0 {
		t.Error("no kill came while files were being restored")
	}
}
