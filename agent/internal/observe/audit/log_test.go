package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/resources"
)

func open(t testing.TB, dir string) *Log {
	log := New(Options{Dir: dir, Workspace: "/work"})
	t.Cleanup(log.Close)
	return log
}

func record(log *Log, tools ...string) {
	for _, tool := range tools {
		log.Call(time.Now(), 0, Call{Transport: "stdio", Tool: tool, Outcome: "ok"})
	}
}

func toolsFrom(t *testing.T, dir string, from Cursor) (tools []string, next Cursor, skipped int) {
	t.Helper()
	next, skipped, err := Read(dir, from, func(entry Entry, _ []byte) { tools = append(tools, entry.Tool) })
	rootstest.Must(t, err)
	return tools, next, skipped
}

func appendRaw(t *testing.T, dir, text string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(dir, entryFiles.current), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	rootstest.Must(t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	rootstest.Must(t, err)
}

func TestTheFormatOfALineIsFixed(t *testing.T) {
	dir := t.TempDir()
	log, at := open(t, dir), time.Date(2030, 1, 2, 3, 4, 5, 678_900_000, time.UTC)
	log.Guard(memguard.Event{
		Time: at, Action: memguard.Paused, Command: "job-1", Process: memguard.ProcessMemory{PID: 7, Name: "cc1", Size: 5}, Memory: resources.Memory{Used: 8, Limit: 9},
	})
	log.Call(at, 1500*time.Microsecond, Call{
		Client: "editor", Transport: "http", Tool: "shell_exec", Arguments: json.RawMessage(`{ "command": "a && b >c" }`),
		Outcome: "ok", Checkpoint: "3", CommandEnd: CommandEnd{ExitCode: new(0), EndedBy: "exit"},
	})
	const head = `{"v":1,"time":"2030-01-02T03:04:05.678Z","workspace":"/work",`
	want := head + `"guard":{"action":"paused","job":"job-1","process":"cc1","pid":7,"processBytes":5,"usedBytes":8,"limitBytes":9}}` + "\n" +
		head + `"client":"editor","transport":"http","tool":"shell_exec","arguments":{"command":"a && b >c"},"outcome":"ok","durationMs":1.5,` +
		`"checkpoint":"3","exitCode":0,"endedBy":"exit"}` + "\n"
	if got, _ := os.ReadFile(filepath.Join(dir, entryFiles.current)); string(got) != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestATornLineCostsOnlyItself(t *testing.T) {
	dir := t.TempDir()
	appendRaw(t, dir, `{"v":1,"time":"20`)
	log := open(t, dir)
	record(log, "a")
	appendRaw(t, dir, `{"v":2,"tool":"newer"}`+"\n"+`{"v":1}`+"\n\x00\x00") // while it is open, too
	record(log, "b")
	if tools, _, skipped := toolsFrom(t, dir, Cursor{}); !slices.Equal(tools, []string{"a", "b"}) || skipped != 4 {
		t.Errorf("read %q and skipped %d", tools, skipped)
	}
}

func TestALineThatIsBeingWrittenIsReadOnceItEnds(t *testing.T) {
	dir := t.TempDir()
	appendRaw(t, dir, `{"v":1,"tool":`)
	early, cursor, skipped := toolsFrom(t, dir, Cursor{})
	appendRaw(t, dir, `"late"}`+"\n")
	if tools, _, _ := toolsFrom(t, dir, cursor); len(early)+skipped > 0 || !slices.Equal(tools, []string{"late"}) {
		t.Errorf("read %q, skipped %d, then read %q", early, skipped, tools)
	}
}

func TestAFollowerMissesNothingAcrossRotations(t *testing.T) {
	dir := t.TempDir()
	logs := []*Log{open(t, dir), open(t, dir)}
	logs[0].entries.rotateAt, logs[1].entries.rotateAt = 1000, 1000
	var want, got []string
	var cursor Cursor
	for i := range 100 {
		want = append(want, strconv.Itoa(i))
		record(logs[i/3%2], want[i])
		if i%4 == 3 {
			var tools []string
			tools, cursor, _ = toolsFrom(t, dir, cursor)
			got = append(got, tools...)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("followed %q", got)
	}

	kept, _, _ := toolsFrom(t, dir, Cursor{})
	if len(kept) > 20 || !slices.Equal(kept, want[len(want)-len(kept):]) {
		t.Fatalf("kept %q", kept)
	}
	for n := range len(kept) + 2 {
		from, err := Tail(dir, n)
		rootstest.Must(t, err)
		if tools, _, _ := toolsFrom(t, dir, from); !slices.Equal(tools, kept[max(0, len(kept)-n):]) {
			t.Errorf("the last %d are %q", n, tools)
		}
	}
}

func TestWritersShareTheLogWithinItsSize(t *testing.T) {
	dir := t.TempDir()
	arguments := json.RawMessage(`{"command":"` + strings.Repeat("x", maxArguments) + `"}`)
	var writers sync.WaitGroup
	for w := range 4 {
		log := open(t, dir)
		writers.Go(func() {
			for i := range 300 {
				log.Call(time.Now(), 0, Call{Client: strconv.Itoa(w), Tool: strconv.Itoa(i), Arguments: arguments})
			}
		})
	}
	writers.Wait()

	size, last := 0, map[string]int{}
	_, skipped, err := Read(dir, Cursor{}, func(entry Entry, line []byte) {
		size += len(line)
		i, _ := strconv.Atoi(entry.Tool)
		if before, seen := last[entry.Client]; seen && i != before+1 {
			t.Errorf("writer %s went from %d to %d", entry.Client, before, i)
		}
		last[entry.Client] = i
	})
	if files, _ := os.ReadDir(dir); err != nil || skipped > 0 || len(files) != 2 || size > MaxSize || size < MaxSize/2-rotationMargin {
		t.Errorf("%d files hold %d bytes, and %d torn lines: %v", len(files), size, skipped, err)
	}
}

func TestALogThatCannotBeWrittenSaysSoOnceAndRecovers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	var warnings bytes.Buffer
	log := New(Options{Dir: dir, Log: slog.New(slog.NewTextHandler(&warnings, nil))})
	defer log.Close()
	record(log, "lost", "lost")
	if log.WriteError() == nil || strings.Count(warnings.String(), "\n") != 1 {
		t.Errorf("the trouble is %v, and the warnings: %s", log.WriteError(), &warnings)
	}

	rootstest.Must(t, os.Mkdir(dir, 0o700))
	record(log, "deleted")
	rootstest.Must(t, os.Remove(filepath.Join(dir, entryFiles.current)))
	record(log, "kept")
	if tools, _, _ := toolsFrom(t, dir, Cursor{}); log.WriteError() != nil || !slices.Equal(tools, []string{"kept"}) {
		t.Errorf("read %q, with trouble %v", tools, log.WriteError())
	}
}

func TestTheGuardDoesNotWaitForAStalledWrite(t *testing.T) {
	dir := t.TempDir()
	log := open(t, dir)
	log.mu.Lock() // A write holds this while it waits for the disk.
	queued := make(chan struct{})
	go func() {
		defer close(queued)
		for pid := range 3 {
			log.Guard(memguard.Event{Action: memguard.Paused, Process: memguard.ProcessMemory{PID: pid}})
		}
	}()
	select {
	case <-queued:
	case <-time.After(time.Minute):
		t.Error("the guard is waiting for the write")
	}
	log.mu.Unlock()
	<-queued
	log.Close()

	var pids []int
	_, _, err := Read(dir, Cursor{}, func(entry Entry, _ []byte) { pids = append(pids, entry.Guard.PID) })
	if err != nil || !slices.Equal(pids, []int{0, 1, 2}) {
		t.Errorf("read %v, %v", pids, err)
	}
}

func TestAnEntryPrintsAsOneLineWithoutControlCharacters(t *testing.T) {
	const hostile = "a\x1b]0;title\a\r\n\u009b2J\u202e\U000e0041é"
	const want = `a\u001b]0;title\u0007\u000d\u000a\u009b2J\u202e\udb40\udc41é`
	for _, entry := range []Entry{{Call: &Call{Tool: hostile}}, {Call: &Call{Client: hostile}}, {Guard: &GuardAction{Process: hostile}}} {
		if line := entry.String(); !strings.Contains(line, want) {
			t.Errorf("printed %q", line)
		}
	}
}

func TestTheCauseOfAnEndingIsPrintedAndCanBeSearchedFor(t *testing.T) {
	entry := Entry{Guard: &GuardAction{Action: "ended", Process: "sleep", Cause: `"indexer" (pid 9, 1.0 GiB)`}}
	if line := entry.String(); !strings.HasSuffix(line, " in use, to make room for "+entry.Guard.Cause) {
		t.Errorf("printed %q", line)
	}
	if text := entry.SearchText(); !strings.Contains(text, "indexer") {
		t.Errorf("the text to search is %q", text)
	}
}

func BenchmarkCall(b *testing.B) {
	line := `\tfmt.Println(\"one line of a file, with some escapes\")\n`
	for _, c := range []struct{ name, arguments string }{
		{"read", `{"paths":["/workspaces/project/src/main.go"]}`},
		{"command", `{"command":"go test ./... 2>&1 | tail -20","timeout":60000}`},
		{"write-1MiB", fmt.Sprintf(`{"path":"main.go","content":"%s"}`, strings.Repeat(line, 1<<20/len(line)))},
	} {
		b.Run(c.name, func(b *testing.B) {
			log, call := open(b, b.TempDir()), Call{Client: "claude-code", Transport: "stdio", Tool: c.name, Arguments: []byte(c.arguments), Outcome: "ok"}
			for b.Loop() {
				log.Call(time.Now(), 0, call)
			}
		})
	}
}
