package contextscan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/agent/internal/fs/contextscan"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
)

func TestSourceThatGitDoesNotTrackIsSparedWhereItShows(t *testing.T) {
	for name, c := range map[string]struct {
		tree  rootstest.Tree
		globs string
	}{
		"only programs":         {rootstest.Tree{"bin/app": "\x7fELF"}, "**/bin/"},
		"a script":              {rootstest.Tree{"bin/app": "\x7fELF", "bin/setup": "#!/bin/sh\n"}, ""},
		"saved on Windows":      {rootstest.Tree{"bin/setup": "\uFEFF#!/bin/sh\r\n", "build/Make.PS1": "x", "env/dev.sh": "x"}, ""},
		"an ignored namesake":   {rootstest.Tree{"bin/setup": "#!/bin/sh\n", ".gitignore": "bin\n"}, "**/bin/"},
		"a virtual environment": {rootstest.Tree{"env/bin/pip": "#!/env/bin/python\n", "env/pyvenv.cfg": "x"}, "**/env/"},
		"scripts and output":    {rootstest.Tree{"bin/setup": "#!/bin/sh\n", "app/bin/app": "\x7fELF"}, "app/bin/"},
		"a project called dist": {rootstest.Tree{"dist/.git/": "", "dist/main.c": "x", "web/dist/app.js": "x"}, "web/dist/"},
	} {
		scanner := contextscan.Scanner{Roots: rootstest.New(t, roots.Policy{}, c.tree).Set, MaxEntries: 100, MaxTime: time.Hour}
		report, err := scanner.Scan(t.Context(), contextscan.Query{Path: ".", LargeFile: 1 << 20, LargeLog: 1 << 20, MaxDepth: 9, IncludeIgnored: true})
		var globs []string
		for _, f := range report.Findings {
			globs = append(globs, f.Glob)
		}
		if err != nil || !slices.Equal(globs, strings.Fields(c.globs)) {
			t.Errorf("%s: the globs are %q (%v), want %q", name, globs, err, c.globs)
		}
	}
}
