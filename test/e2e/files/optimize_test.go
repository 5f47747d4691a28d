package files_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

type advice struct {
	Scan struct {
		Truncated bool
		Patterns  int `json:"ignore_patterns_loaded"`
	}
	Summary struct {
		Findings int
		Omitted  int   `json:"findings_omitted"`
		Tokens   int64 `json:"estimated_tokens_saved"`
	}
	Findings []struct {
		Path, Kind string
		Files      int  `json:"file_count"`
		Ignored    bool `json:"already_ignored"`
	}
	Globs    []string `json:"exclude_globs"`
	Guidance string
}

func optimize(t *testing.T, s *rig.Session, args rig.Args) advice {
	t.Helper()
	return rig.JSON[advice](t, s.OK(t, "optimize_workspace_context", args).Text)
}

func (a advice) paths(ignored bool) string {
	var found []string
	for _, f := range a.Findings {
		if f.Ignored == ignored {
			found = append(found, f.Path)
		}
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func kib(n int) string { return strings.Repeat("x", n<<10) }

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(rig.Apt(t, "git", "git"), append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, rig.Environment(t)
	return rig.Output(t, cmd)
}

func TestOptimizerRanksAllSixKinds(t *testing.T) {
	s, _ := serve(t, tree{
		"data/dump.sql": kib(5120), "logs/app.log.1": kib(1024), "web/node_modules/a/i.js": kib(400), "web/node_modules/b/big.zip": kib(400),
		"model.onnx": kib(256), "yarn.lock": kib(200), "web/app.min.js": kib(100),
		"small.zip": kib(255), "small.log": kib(1023), "Cargo.lock": kib(199), "main.go": kib(1),
	})
	a := optimize(t, s, rig.Args{})
	same(t, fmt.Sprint(a.Findings), "[{data/dump.sql large_file 1 false} {logs/app.log.1 large_log 1 false} {web/node_modules/ bloat_directory 2 false} "+
		"{model.onnx binary_artifact 1 false} {yarn.lock lockfile 1 false} {web/app.min.js generated_bundle 1 false}]")
	same(t, fmt.Sprint(a.Globs, a.Summary.Tokens), "[data/dump.sql logs/app.log.1 **/node_modules/ /model.onnx /yarn.lock web/app.min.js] 1920000")
	same(t, optimize(t, s, rig.Args{"max_depth": 0, "large_log_mb": 0.5}).paths(false), "model.onnx small.log yarn.lock")
}

func TestOptimizerReadsEachIgnoreFileByItsOwnRules(t *testing.T) {
	s, _ := serve(t, tree{
		".gitignore": "dist/\n", ".cursorignore": "\uFEFFbuild\r\n", ".codeiumignore": "out\n!a/out\n", ".aiignore": "**/obj/\n", ".dockerignore": "# note\ntarget\nweb\n!web/app\n",
		"a/dist/f": "x", "a/build/f": "x", "out/f": "x", "a/out/f": "x", "a/obj/f": "x", "target/f": "x", "a/target/f": "x", "web/app/bin/f": "x", "web/bin/f": "x",
	})
	a := optimize(t, s, rig.Args{"include_already_ignored": true})
	same(t, fmt.Sprint(a.paths(true), "; ", a.Scan.Patterns), "a/build/ a/dist/ a/obj/ out/ target/ web/bin/; 8")
	same(t, fmt.Sprint(optimize(t, s, rig.Args{}).Findings), "[{a/out/ bloat_directory 1 false} {a/target/ bloat_directory 1 false} {web/app/bin/ bloat_directory 1 false}]")
}

func TestOptimizerNeverAdvisesHidingTrackedSource(t *testing.T) {
	s, root := serve(t, tree{"bin/run": "x", "env/prod.ts": "x", "tools/build/make.go": "x", "sqlite3.c": kib(6000), "audit.log.ts": kib(1024), "test/want.log": "x"})
	git(t, root, "init", "-q")
	git(t, root, "add", ".")
	git(t, root, "commit", "-qm", "Start")
	for name, content := range (tree{"build/app": "x", "bin/__pycache__/a": "x", "run [1].log": kib(1024)}) {
		s.OK(t, "write_file", write(name, content))
	}
	a := optimize(t, s, rig.Args{})
	same(t, a.paths(false), ".git/ bin/__pycache__/ build/ run [1].log")
	rig.Must(t, os.WriteFile(root+"/.git/info/exclude", []byte(strings.Join(a.Globs, "\n")), 0o644))
	same(t, git(t, root, "ls-files", "--cached", "--ignored", "--exclude-standard")+git(t, root, "status", "--porcelain"), "")
	rig.Must(t, os.Remove(root+"/.git/info/exclude"))

	// The repository's top may be above the root, or its index elsewhere.
	same(t, optimize(t, rig.Local(t, root+"/tools"), rig.Args{}).paths(false), "")
	linked := t.TempDir() + "/linked"
	git(t, root, "worktree", "add", "-q", linked)
	same(t, optimize(t, rig.Local(t, linked), rig.Args{}).paths(false), "")

	git(t, root, "update-index", "--split-index")
	a = optimize(t, s, rig.Args{})
	same(t, a.paths(false), ".git/ bin/__pycache__/ run [1].log")
	rig.Contains(t, a.Guidance, "index could not be read")
}

func TestOptimizerKeepsToItsBudgetsAndItsRoots(t *testing.T) {
	files := tree{"other/f": ""}
	for i := range 300 {
		files[fmt.Sprintf("app/p%d/dist/f", i)] = "x"
	}
	root := rig.Tree(t, files)
	with := func(variable string) *rig.Session {
		cmd := rig.Command(t, root, "stdio", "--max-reply", "4KiB")
		cmd.Env = append(cmd.Env, variable)
		return rig.Stdio(t, cmd)
	}
	for _, budget := range []string{"CONTEXT_GUARD_MAX_FILES=50", "CONTEXT_GUARD_MAX_SCAN_SECONDS=0.000001"} {
		if a := optimize(t, with(budget), rig.Args{}); !a.Scan.Truncated || a.Summary.Findings == 300 {
			t.Errorf("with %s: %+v", budget, a.Summary)
		}
	}
	s := with("CONTEXT_GUARD_ALLOWED_ROOTS=" + root + "/app:" + t.TempDir())
	if a := optimize(t, s, rig.Args{"workspace_path": "app"}); a.Scan.Truncated || len(a.Findings) == 0 || len(a.Findings)+a.Summary.Omitted != 300 {
		t.Errorf("listed %d with %+v", len(a.Findings), a.Summary)
	}
	for path, code := range (tree{"other": "WORKSPACE_NOT_ALLOWED", "..": "WORKSPACE_NOT_ALLOWED", "app/gone": "INVALID_WORKSPACE", "app/p1/dist/f": "INVALID_WORKSPACE"}) {
		s.Refused(t, "optimize_workspace_context", rig.Args{"workspace_path": path}, `{"status":"error","error":{"code":"`+code)
	}
	s.Refused(t, "optimize_workspace_context", rig.Args{"workspace_path": "app", "large_file_mb": -1}, `"code":"INVALID_ARGUMENT"`)
}
