package undo

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/test/rig"
)

const commit = "git add -A; git -c user.name=test -c user.email=test@example.invalid commit -qm files"

func project(t *testing.T) workspace {
	w := newWorkspace(t, map[string]string{
		".gitignore": "*.log\n.env\n", ".gitattributes": "* text=auto\n", "src/main.go": "package main\n", "src/.env": "KEY=1\n",
		"crlf.txt": "\xef\xbb\xbfone\r\ntwo\r\n", "latin1.txt": "caf\xe9", "image.bin": "\x00\x01\x02", "debug.log": "ignored\n",
		"run.sh": "#!/bin/sh\n", "empty": "", "with space/-dash": "x", "new\nline \xff": "x",
	})
	w.sh("chmod 755 run.sh; chmod 400 latin1.txt; mkdir -m 700 private; ln -s src/main.go link; ln -s /nowhere dangling; ln -s src folder")
	return w
}

func TestRmRfIsUndoneByteForByteInAPlainFolder(t *testing.T) {
	w := project(t)
	s, before := w.agent(), w.picture()
	rig.Contains(t, shell(t, s, "rm -rf *"), "Changed 13 files (13 deleted)", "id 1")
	if left := w.picture(); len(left) != 2 {
		t.Fatalf("the command left %q", left)
	}
	rig.Contains(t, s.OK(t, "restore_checkpoint", nil).Text, "Undid checkpoint 1 shell_exec: rm -rf *", "src/main.go")
	w.want(before)
}

func TestRmRfIsUndoneByteForByteInARepositoryThatIsNeverWritten(t *testing.T) {
	rig.Apt(t, "git", "git")
	w := project(t)
	w.sh("git init -q; " + commit + "; echo unstaged >> src/main.go; echo untracked > notes; echo staged > staged; git add staged")
	before := w.picture()
	s := w.agent()
	shell(t, s, "rm -rf *")
	s.OK(t, "restore_checkpoint", nil)
	w.want(before)
}

func TestADeletedGitDirectoryIsNamed(t *testing.T) {
	rig.Apt(t, "git", "git")
	w := project(t)
	w.sh("git init -q; " + commit + "; echo node_modules >> .gitignore; mkdir node_modules; git init -q nested; echo x > nested/a")
	w.sh("head -c 200000 /dev/zero > video")
	want := w.picture()
	maps.DeleteFunc(want, func(name, _ string) bool {
		return strings.Contains(name+"/", ".git/") || name == "node_modules" || name == "video"
	})
	s := w.agent("--max-file-size=100KiB")
	lost := []string{"git's directory, git's directory in nested", "git: true", "node_modules/ (deleted; ignored folder)", "video (deleted; too large)"}
	rig.Contains(t, shell(t, s, "rm -rf * .[a-z]*"), lost...)
	rig.Contains(t, s.OK(t, "restore_checkpoint", nil).Text, lost...)
	w.want(want)
}

func TestAPersonsEditIsNeverOverwrittenWithoutForce(t *testing.T) {
	w := project(t)
	s, start := w.agent(), w.picture()
	shell(t, s, "rm -rf *")
	w.sh("echo mine > run.sh")
	mine := w.picture()
	s.Refused(t, "restore_checkpoint", nil, "CONFLICT", "run.sh (changed since)", "force")
	s.Refused(t, "restore_checkpoint", rig.Args{"paths": []string{"run.sh"}}, "CONFLICT")
	s.Refused(t, "restore_checkpoint", rig.Args{"paths": []string{}, "force": true}, "paths is empty")
	s.Refused(t, "restore_checkpoint", rig.Args{"paths": []string{"../x"}}, "OUTSIDE_ROOTS")
	rig.Contains(t, s.OK(t, "restore_checkpoint", rig.Args{"dryRun": true, "force": true}).Text, "Dry run", "run.sh")
	w.want(mine)
	s.OK(t, "restore_checkpoint", rig.Args{"id": 1, "force": true})
	w.want(start)
	s.OK(t, "restore_checkpoint", rig.Args{"id": "2"})
	w.want(mine)
}

func TestEveryFileToolIsAStep(t *testing.T) {
	w := project(t)
	s := rig.Stdio(t, w.command("stdio", "--recursive-delete"))
	var pictures []picture
	for i, call := range []struct {
		tool string
		args rig.Args
	}{
		{"write_file", rig.Args{"path": "a/b/new.txt", "content": "new\n"}},
		{"edit_file", rig.Args{"path": "crlf.txt", "edits": []rig.Args{{"oldText": "two", "newText": "2"}}}},
		{"create_directory", rig.Args{"path": "d", "children": []string{"e", "f/g"}}},
		{"move_file", rig.Args{"source": "src", "destination": "d/src"}},
		{"delete_multiple_files", rig.Args{"paths": []string{"a", "link", "run.sh"}, "recursive": true}},
		{"write", rig.Args{"path": "debug.log", "content": "more\n", "mode": "append"}},
		{"move", rig.Args{"source": "empty", "destination": "image.bin"}},
		{"new-dir", rig.Args{"path": "h"}},
	} {
		pictures = append(pictures, w.picture())
		s.OK(t, call.tool, call.args)
		newest := checkpoints(t, s)[0]
		if _, err := time.Parse(time.RFC3339, newest.Time); err != nil || newest.ID != strconv.Itoa(i+1) || newest.Tool != call.tool {
			t.Fatalf("after %s the newest checkpoint is %+v", call.tool, newest)
		}
	}
	rig.Contains(t, s.OK(t, "list_checkpoints", rig.Args{"id": "2"}).Text, "-two\r\n+2")
	for id := len(pictures); id > 0; id-- {
		s.OK(t, "restore_checkpoint", rig.Args{"id": id})
		w.want(pictures[id-1])
	}
}

func TestACommandThatTouchesWhatRunsOnTheHostIsWarnedOfOnce(t *testing.T) {
	w := newWorkspace(t, map[string]string{".git/config": "", ".git/hooks/x": "", "sub/.git/config": "", ".vscode/tasks.json": "{}", "sub/.mcp.json": "{}"})
	s := w.agent()
	for file, named := range map[string]string{
		".vscode/tasks.json": ".vscode/tasks.json", "sub/.mcp.json": "sub/.mcp.json", ".devcontainer.json": ".devcontainer.json",
		".git/config": ".git/", ".git/hooks/pre-commit": ".git/", "sub/.git/config": "sub/.git/",
	} {
		if notices := shell(t, s, "echo x >> "+file); strings.Count(notices, named) != 1 || !strings.Contains(notices, "Protected") {
			t.Errorf("for %s the notices are: %s", file, notices)
		}
	}
	if notices := shell(t, s, "echo x > plain"); strings.Contains(notices, "Protected") {
		t.Errorf("for a plain file the notices are: %s", notices)
	}
}

func TestABackgroundJobIsAStepOfItsOwn(t *testing.T) {
	w := newWorkspace(t, map[string]string{"a": "0", "b": "0"})
	s := w.agent()
	job := rig.JSON[struct{ JobID string }](t, s.OK(t, "shell_exec", rig.Args{"command": "read go; rm a", "background": true}).Text).JobID
	write(t, s, "b", "1")
	edited := w.picture()
	s.OK(t, "job_input", rig.Args{"jobId": job, "text": "go\n"})
	rig.Until(t, "the job's count of files", func() bool {
		return strings.Contains(s.OK(t, "job_output", rig.Args{"jobId": job, "waitMs": 1000}).String(), "Changed 1 file (1 deleted)")
	})
	s.OK(t, "restore_checkpoint", nil)
	w.want(edited)
}

func TestAJobThatEndsWithItsAgentIsRecorded(t *testing.T) {
	w := newWorkspace(t, map[string]string{"a": "0"})
	s, before := w.agent(), w.picture()
	s.OK(t, "shell_exec", rig.Args{"command": "rm a; sleep 600", "background": true})
	rig.Until(t, "the job to delete the file", func() bool {
		_, err := os.Lstat(w.root + "/a")
		return err != nil
	})
	rig.Must(t, s.Close())
	if list := w.undo("--list"); !strings.Contains(list, "(deleted a)") || strings.Contains(list, "interrupted") {
		t.Errorf("the list is:\n%s", list)
	}
	w.undo()
	w.want(before)
}

func TestACommandThatTimesOutIsStillAStep(t *testing.T) {
	w := newWorkspace(t, map[string]string{"a": "0"})
	s, before := w.agent(), w.picture()
	rig.Contains(t, s.OK(t, "shell_exec", rig.Args{"command": "rm a; sleep 600", "timeout": 2000}).String(), "timeout", "Changed 1 file")
	s.OK(t, "restore_checkpoint", nil)
	w.want(before)
}

func TestPlanModeListsButDoesNotRestore(t *testing.T) {
	s := newWorkspace(t, nil).agent()
	write(t, s, "a", "1")
	s.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
	s.Refused(t, "restore_checkpoint", nil, "mcpPlan")
	if list := checkpoints(t, s); len(list) != 1 {
		t.Errorf("the list is %v", list)
	}
}

func TestWithCheckpointsOffNothingIsStoredOrPromised(t *testing.T) {
	w := newWorkspace(t, map[string]string{"a": "0"})
	s := w.agent("--checkpoints=false")
	write(t, s, "b", "1")
	if told := shell(t, s, "rm a") + s.InitializeResult().Instructions; strings.Contains(told, "checkpoint") {
		t.Errorf("the model is told: %s", told)
	}
	for _, tool := range []string{"list_checkpoints", "restore_checkpoint"} {
		s.Refused(t, tool, nil, "TOOL_DISABLED", "--checkpoints=false")
	}
	w.sh(`test ! -e "$BULKHEAD_STATE_DIR/checkpoints"`)
}

func TestLongListsAndReportsFitTheReply(t *testing.T) {
	s := newWorkspace(t, nil).agent("--max-reply=2KiB")
	for i := range 205 {
		write(t, s, fmt.Sprintf("a long enough name %d", i), "x")
	}
	next := 205
	for args := (rig.Args{}); ; {
		page := rig.JSON[struct {
			Checkpoints []checkpoint
			Omitted     int
		}](t, s.OK(t, "list_checkpoints", args).Text)
		for _, c := range page.Checkpoints {
			if c.ID != strconv.Itoa(next) {
				t.Fatalf("checkpoint %s comes in the place of %d", c.ID, next)
			}
			args["before"], next = c.ID, next-1
		}
		if page.Omitted == 0 {
			break
		}
	}
	if next != 0 {
		t.Fatalf("the oldest checkpoint is %d, and all should be kept", next+1)
	}
	rig.Contains(t, s.OK(t, "restore_checkpoint", rig.Args{"id": 6}).Text, "Removed (200)", " more\n", "This restore is checkpoint 206")
}

func TestTwoAgentsShareOneHistory(t *testing.T) {
	const rounds = 15
	w := project(t)
	start, agents := w.picture(), []*rig.Session{w.agent(), w.agent()}
	var workers sync.WaitGroup
	for i := range 4 {
		workers.Go(func() {
			for round := range rounds {
				for tool, args := range map[string]rig.Args{
					"write_file": {"path": "shared.txt", "content": fmt.Sprintln(i, round), "mode": "append"},
					"shell_exec": script(fmt.Sprintf("echo %d >> worker%d", round, i)),
				} {
					if reply, err := agents[i%2].Try(t.Context(), tool, args); err != nil || reply.IsError || strings.Contains(reply.String(), "cannot be undone") {
						t.Errorf("%s: %v %v", tool, err, reply)
					}
				}
			}
		})
	}
	workers.Wait()
	end, list := w.picture(), checkpoints(t, agents[0])
	writes := 0
	for i, c := range list {
		if c.ID != strconv.Itoa(len(list)-i) || c.Tool != "write_file" && strings.Contains(c.Summary, "shared.txt") {
			t.Errorf("out of place: %+v", c)
		}
		if c.Tool == "write_file" {
			writes++
		}
	}
	if writes != 4*rounds {
		t.Errorf("%d of %d writes have a checkpoint", writes, 4*rounds)
	}
	agents[1].OK(t, "restore_checkpoint", rig.Args{"id": 1})
	w.want(start)
	agents[0].OK(t, "restore_checkpoint", nil)
	w.want(end)
}
