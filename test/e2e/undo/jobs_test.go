package undo

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func manyFiles() map[string]string {
	files := map[string]string{}
	for i := range 500 {
		files[fmt.Sprint("d/", i)] = fmt.Sprint(i)
	}
	return files
}

func startJob(t *testing.T, s *rig.Session, line string) (id string) {
	t.Helper()
	return rig.JSON[struct{ JobID string }](t, s.OK(t, "shell_exec", rig.Args{"command": line, "background": true}).Text).JobID
}

// finishJob gives a job that is reading its input the end of it, and returns the job's notices.
func finishJob(t *testing.T, s *rig.Session, id string) string {
	t.Helper()
	s.OK(t, "job_input", rig.Args{"jobId": id, "close": true})
	return strings.Join(s.OK(t, "job_output", rig.Args{"jobId": id, "waitFor": "exit", "waitMs": 60000}).Notices, "\n")
}

func (w workspace) awaitFile(name string) {
	rig.Wait(w.t, name, func() error {
		_, err := os.Stat(w.root + "/" + name)
		return err
	})
}

func TestWhatACommandLeavesRunningLosesNoFile(t *testing.T) {
	const remove = "for f in d/*; do rm $f; done"
	for name, line := range map[string]string{
		"a subshell":          "(" + remove + ") &",
		"an untraced process": "env -i setsid sh -c '(" + remove + ") &' </dev/null >/dev/null 2>&1",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t, manyFiles())
			s, start := w.agent(), w.picture()
			shell(t, s, line)
			rig.Until(t, "the job has ended", func() bool { return !strings.Contains(s.OK(t, "job_output", nil).Text, `"running"`) })
			w.sh("rmdir d; mkdir d")
			s.OK(t, "restore_checkpoint", rig.Args{"id": 1})
			w.want(start)
		})
	}
}

func TestAJobThatOutlivesItsAgentIsStillRecorded(t *testing.T) {
	w := newWorkspace(t, map[string]string{"early": "1", "late": "2"})
	gate, agent, start := t.TempDir()+"/gate", w.command("stdio", "--shell"), w.picture()
	s := rig.Stdio(t, agent)
	startJob(t, s, "rm early; touch began; for i in $(seq 6000); do [ -e "+gate+" ] && break; sleep 0.02; done; rm late; touch ended")
	w.awaitFile("began")
	rig.Must(t, agent.Process.Kill())
	rig.Until(t, "the step is listed", func() bool { return strings.Contains(w.undo("--list"), "[interrupted]") })
	rig.Must(t, os.WriteFile(gate, nil, 0o600))
	w.awaitFile("ended")
	w.undo("1")
	w.want(start)
}

func TestAnIDThatWasListedKeepsItsMeaning(t *testing.T) {
	w := newWorkspace(t, nil)
	s := w.agent()
	job := startJob(t, s, "touch lock; cat; rm lock")
	w.awaitFile("lock")
	shell(t, s, "true")
	listed := checkpoints(t, s)
	finishJob(t, s, job)
	write(t, s, "a", "1")
	if now := checkpoints(t, s); len(listed) != 1 || !slices.Contains(now, listed[0]) || now[0].ID != "3" {
		t.Errorf("the list was %+v and is %+v", listed, now)
	}
}

func TestAFileThatMayBeThePersonsIsNamedAsSuch(t *testing.T) {
	w := newWorkspace(t, nil)
	s := w.agent()
	job := startJob(t, s, "cat")
	w.sh("echo mine > notes")
	rig.Contains(t, finishJob(t, s, job), "the user")
	for _, shown := range []string{w.undo("--list"), w.undo("--diff"), s.OK(t, "list_checkpoints", nil).Text} {
		rig.Contains(t, shown, "may include edits that somebody else made")
	}
	rig.Contains(t, w.undo("1", "--dry-run"), "may hold somebody else's edits", "(1):\n  notes")
	rig.Contains(t, s.OK(t, "restore_checkpoint", rig.Args{"id": 1}).Text, "may have held somebody else's edits")
}

func TestARestoreOfSomePathsNamesOnlyTheStepsThatChangedThem(t *testing.T) {
	w := newWorkspace(t, nil)
	s := w.agent()
	for _, name := range []string{"a", "b", "c", "d"} {
		write(t, s, name, "1")
	}
	rig.Contains(t, s.OK(t, "restore_checkpoint", rig.Args{"id": 1, "paths": []string{"a", "c"}}).Text, "Undid checkpoints 1, 3.")
	rig.Contains(t, s.OK(t, "restore_checkpoint", rig.Args{"id": 1, "paths": []string{"b"}}).Text, "Undid checkpoint 2 ")
	rig.Contains(t, checkpoints(t, s)[0].Summary, "undid checkpoint 2 (deleted b)")
}
